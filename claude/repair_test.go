package claude_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func TestRepairKeepsMeaning(t *testing.T) {
	bound := chatOf("u"+hi, "a"+thought+","+callA, "u"+hi, "a"+thought+","+hi, "u"+hi)
	for name, c := range map[string]struct{ fields, query, want string }{
		"a late result goes to its call": {
			chatOf("u"+hi, "a"+callA, "u"+hi, "a"+hi, "u"+resultA+","+hi), "messages.2.content.0.content", "1",
		},
		"calls that share an id keep their own results": {
			chatOf("u"+hi, "a"+callA+","+callA, "u"+resultA+","+strings.Replace(resultA, "'1'", "'2'", 1)),
			`[messages.1.content.1.id,messages.2.content.#(content=="2").tool_use_id]`, `["a_2","a_2"]`,
		},
		"input encoded twice is decoded, with every digit": {
			chatOf("u"+hi, `a{'type':'tool_use','id':'a','name':'t','input':'{\'n\':9007199254740993}'}`, "u"+resultA),
			"messages.1.content.0.input", `{"n":9007199254740993}`,
		},
		"uses follow a renamed tool": {
			"'tools':[{'name':'t.x'," + plain + "}],'tool_choice':{'type':'tool','name':'t.x'}," + chatOf("u"+hi, "a"+strings.Replace(callA, "'t'", "'t.x'", 1), "u"+resultA),
			"[tools.0.name,tool_choice.name,messages.1.content.0.name]", `["t_x","t_x","t_x"]`,
		},
		"thinking after a change goes where it is bound": {
			"'model':'claude-opus-5-6'," + bound, "messages.#.content.0.type", `["text","thinking","tool_result","text","text"]`,
		},
		"thinking stays where it is not": {
			bound, "messages.#.content.0.type", `["text","thinking","tool_result","thinking","text"]`,
		},
		"thinking outlives a cache marker": {
			"'model':'claude-opus-5-6'," + chatOf("u"+repeated(5, marked), "a"+thought+","+hi, "u"+hi), "messages.1.content.0.type", "thinking",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := gjson.GetBytes(mended(t, ruleCase{fields: c.fields}.body(), nil), c.query).String(); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestRepairReportsWhatRemains(t *testing.T) {
	fixed, changes, err := claude.Repair(ruleCase{fields: "'top_k':5," + chatOf("u"+hi, "a"+hi)}.body(), nil)
	if len(changes) != 1 || bytes.Contains(fixed, []byte("top_k")) || err == nil || !strings.Contains(err.Error(), "prefill") {
		t.Errorf("got %s, %v, %v", fixed, changes, err)
	}
}

// Any jumble of calls, results and text can be mended, and no words are lost.
func TestRepairJumbledHistories(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 800 {
		var messages, words []string
		word := func() string {
			words = append(words, fmt.Sprintf("<%d>", len(words)))
			return words[len(words)-1]
		}
		for range random.IntN(7) {
			role := pick("u", "u", "u", "a", "a", "a", "s")
			var blocks []string
			for range random.IntN(4) {
				id := pick("a", "b", "c.d")
				switch n := random.IntN(6); {
				case n == 0:
					blocks = append(blocks, pick("{'type':'text','text':''}", "{'type':'text','text':' '}", marked))
				case n == 1 || role == "s":
					blocks = append(blocks, "{'type':'text','text':'"+word()+"'}")
				case role == "u":
					blocks = append(blocks, "{'type':'tool_result','tool_use_id':'"+id+"','content':"+fmt.Sprintf(pick(
						"'%s'", "{'k':'%s'}", "[{'type':'text','text':'%s'},{'type':'tool_reference','tool_name':'t'}]",
						"[{'type':'text','text':'%s'},"+pngBlock("image/gif", 1)+"],'is_error':true"), word())+"}")
				case n == 2:
					blocks = append(blocks, pick(thought, "{'type':'thinking','thinking':'x'}", lookup, found))
				default:
					blocks = append(blocks, "{'type':'tool_use','id':'"+id+"','name':'t','input':"+pick("{}", "null", "{'x':1}")+"}")
				}
			}
			messages = append(messages, role+strings.Join(blocks, ","))
		}
		body := ruleCase{fields: "'model':'claude-opus-5-6','tools':[" + toolT + "]," + chatOf(append(messages, "u"+hi)...)}.body()
		fixed, err := settles(t, body)
		if err != nil {
			t.Fatalf("%v\n%s\n%s", err, body, fixed)
		}
		for _, word := range words {
			if bytes.Count(fixed, []byte(word)) != 1 {
				t.Fatalf("%s is lost or doubled\n%s\n%s", word, body, fixed)
			}
		}
	}
}

// Swapping parts of requests for one another reaches shapes that mutating bytes rarely does.
func TestRepairSplicedRequests(t *testing.T) {
	var bodies, parts []*jsontree.Value
	var collect func(v *jsontree.Value, into *[]*jsontree.Value)
	collect = func(v *jsontree.Value, into *[]*jsontree.Value) {
		*into = append(*into, v)
		for _, item := range v.Items {
			collect(item, into)
		}
		for _, m := range v.Members {
			collect(m.Value, into)
		}
	}
	for _, c := range ruleCases() {
		if len(c.fields) < 1000 {
			body, _ := jsontree.Parse(c.body())
			bodies = append(bodies, body)
			collect(body, &parts)
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 4000 {
		body := bodies[random.IntN(len(bodies))].Clone()
		for range 1 + random.IntN(3) {
			var places []*jsontree.Value
			collect(body, &places)
			place, part := places[random.IntN(len(places))], parts[random.IntN(len(parts))].Clone()
			switch {
			case place.Is(jsontree.Array) && random.IntN(2) == 0:
				place.Items = append(place.Items, part)
			case len(place.Members) > 0 && len(part.Members) > 0:
				m := part.Members[random.IntN(len(part.Members))]
				place.Set(m.Key, m.Value)
			default:
				*place = *part
			}
		}
		_, _ = settles(t, body.Bytes())
	}
}

func BenchmarkRepair(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		calls, results := repeated(n, "{'type':'tool_use','id':'a','name':'t','input':{'n':#}}"), repeated(n, "{'type':'tool_result','tool_use_id':'r#','content':'x'}")
		turns := strings.Split(strings.Repeat("u"+hi+"|a"+thought+","+callA+"|", n)+"u"+hi, "|")
		for name, chat := range map[string]string{"wide": chatOf("u"+hi, "a"+calls, "u"+results), "long": chatOf(turns...)} {
			body := ruleCase{fields: "'model':'claude-opus-5-6'," + chat}.body()
			b.Run(fmt.Sprint(name, n), func(b *testing.B) {
				for b.Loop() {
					if _, _, err := claude.Repair(body, nil); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func ExampleCheck() {
	findings := claude.Check([]byte(`{"model": "claude-opus-5-6", "max_tokens": 1024,
		"tools": [{"name": "orders.get", "input_schema": {"type": "object"}}],
		"messages": [{"role": "user", "content": "Where is ord_1?"}]}`), nil)
	fmt.Println(findings.Err())
	// Output: tools.0.name: tool "orders.get": a name must be 1 to 128 letters, digits, '_' or '-' (tool-name)
}

func ExampleRepair() {
	_, changes, err := claude.Repair([]byte(`{"model": "claude-opus-5-6", "max_tokens": 1024, "messages": [
		{"role": "user", "content": "Where is ord_1?"},
		{"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_1", "name": "get_order", "input": {}}]},
		{"role": "user", "content": "Never mind."}]}`), nil)
	fmt.Println(changes[0].Message, err)
	// Output: the call "toolu_1" has no tool_result in the next message; added an error result that says so <nil>
}

func TestBodyOfTooManyValuesIsRefused(t *testing.T) {
	body := []byte(`{"messages":[` + strings.Repeat("0,", 1_000_000) + `0]}`)
	findings := claude.Check(body, nil)
	if len(findings) != 1 || findings[0].Rule != "request-too-large" {
		t.Errorf("got %d findings; want only request-too-large", len(findings))
	}
	if fixed, _, err := claude.Repair(body, nil); fixed != nil || err == nil {
		t.Errorf("Repair returned %d bytes and %v", len(fixed), err)
	}
}
