package mcpwire

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzReader compares the reader with encoding/json. On anything else than JSON it must only end.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		`"plain"`, `""`, `"\\"`, `"\\\"\\\\"`, `"a\"b\n\t\r\b\f\/"`, `"\n\u00e9\ud83d\ude00\ud83d"`, "\"\\n\xff\"", `"é\\u0041"`,
		`-1.5e+30`, `7`, `null`, `[]`, ` { "a]" : [ 1 , true , { "}" : "\"" } ] , "b":{}} `,
		`"open`, `"\`, `[[1`, `}`, `]`, `,`, `{"a"}`, ``,
	} {
		f.Add([]byte(seed))
		f.Add([]byte(strings.Replace(seed, `"`, `"`+strings.Repeat("prose ", 50), 1)))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		result, err := ParseCallResult([]byte(`{"structuredContent":[` + string(value) + `],"content":[{"x":` + string(value) +
			`,"text":` + string(value) + `,"type":"text"}],"isError":false}`))
		if !json.Valid(value) {
			return
		}
		if err != nil || string(result.Structured) != "["+string(value)+"]" || len(result.Content) != 1 || result.Err != nil {
			t.Fatalf("got %+v, %v", result, err)
		}
		var want string
		if json.Unmarshal(value, &want) == nil && result.Content[0].Text != want {
			t.Errorf("got %q, want %q", result.Content[0].Text, want)
		}
	})
}

// FuzzRelay checks that whatever a server answers or lists goes to every client as JSON.
func FuzzRelay(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"content":[{"type":"audio","data":"YQ=="},{"type":"resource","resource":{"blob":"?"}},7],"isError":true,"structuredContent":[1]}`,
		`{"resultType":"complete","ttlMs":1,"_meta":{"io.modelcontextprotocol/serverInfo":{}},"contents":[{"text":"a"},null]}`,
		`{"resultType":"input_required","inputRequests":{},"requestState":"s"}`, `{"messages":[{"role":"assistant"},{"content":{"type":"resource_link"}}]}`,
		`{"name":"a","uri":"a://b","arguments":[{}],"annotations":[],"title":null}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if !json.Valid(raw) {
			return
		}
		sound := func(out []byte) {
			if !json.Valid(out) || out[0] != '{' {
				t.Fatalf("%s became %s", raw, out)
			}
		}
		for _, version := range Versions {
			if r, err := ParseCallResult(raw); err == nil {
				sound(CallResult(&r, version))
			}
			if r, err := ParseReadResult(raw); err == nil {
				sound(ReadResult(&r, version))
			}
			if r, err := ParsePromptResult(raw); err == nil {
				sound(PromptResult(&r, version))
			}
		}
		if r, err := ParseResource(raw); err == nil {
			sound(ResourceDefinition(r))
		}
		if p, err := ParsePrompt(raw); err == nil {
			sound(PromptDefinition(p))
		}
	})
}

func TestMembers(t *testing.T) {
	for object, want := range map[string]string{
		`{ "a" : [1, {"b":"}"}] , "\u0062":null,"c":"\"" }`: `a=[1, {"b":"}"}] b=null c="\"" `,
		`{}`: "", `[{"a":1}]`: "", `"a"`: "", ``: "",
	} {
		var got string
		for key, value := range Members([]byte(object)) {
			got += key + "=" + string(value) + " "
		}
		if got != want {
			t.Errorf("%s has the members %s, want %s", object, got, want)
		}
		for range Members([]byte(object)) {
			break // the runtime panics if another member follows
		}
	}
}
