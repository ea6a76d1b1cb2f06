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
