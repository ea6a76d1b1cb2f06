package claude_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A ruleCase overrides fields of a sound request. Its quotes are written as '.
type ruleCase struct {
	want   string // "severity rule path", with " mended" if Repair can; or "" if the request is sound
	fields string
	betas  []string
}

func (c ruleCase) body() []byte {
	body, _ := jsontree.Parse([]byte(`{"model":"claude-opus-4-8","max_tokens":2048,"messages":[{"role":"user","content":"Hi"}]}`))
	fields, err := jsontree.Parse([]byte("{" + strings.ReplaceAll(c.fields, "'", `"`) + "}"))
	if err != nil {
		panic(fmt.Sprint(c.fields, err))
	}
	for _, m := range fields.Members {
		body.Set(m.Key, m.Value)
	}
	return body.Bytes()
}

// chatOf returns messages from the content of each, which starts with its role's initial.
func chatOf(messages ...string) string {
	list := make([]string, len(messages))
	for i, m := range messages {
		role := map[byte]string{'u': "user", 'a': "assistant", 's': "system"}[m[0]]
		list[i] = "{'role':'" + role + "','content':[" + m[1:] + "]}"
	}
	return "'messages':[" + strings.Join(list, ",") + "]"
}

func repeated(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func pngBlock(label string, width int) string {
	var buf bytes.Buffer
	_ = png.Encode(&buf, image.NewGray(image.Rect(0, 0, width, 2)))
	return "{'type':'image','source':{'type':'base64','media_type':'" + label + "','data':'" + base64.StdEncoding.EncodeToString(buf.Bytes()) + "'}}"
}

const (
	hi      = "{'type':'text','text':'Hi'}"
	callA   = "{'type':'tool_use','id':'a','name':'t','input':{}}"
	resultA = "{'type':'tool_result','tool_use_id':'a','content':'1'}"
	thought = "{'type':'thinking','thinking':'','signature':'sig'}"
	lookup  = "{'type':'server_tool_use','id':'srvtoolu_1','name':'web_search','input':{}}"
	found   = "{'type':'web_search_tool_result','tool_use_id':'srvtoolu_1','content':[]}"
	marked  = "{'type':'text','text':'x','cache_control':{'type':'ephemeral'}}"
	plain   = "'input_schema':{'type':'object'}"
	closed  = "'strict':true,'input_schema':{'type':'object','additionalProperties':false"
	toolT   = "{'name':'t'," + plain + "}"
	coded   = "'allowed_callers':['code_execution_20260120']"
)

func ruleCases() []ruleCase {
	tools := func(list string) string { return "'tools':[" + list + "]" }
	answer := func(fields string) string {
		return chatOf("u"+hi, "a"+callA, "u{'type':'tool_result','tool_use_id':'a',"+fields+"}")
	}
	async := chatOf("u"+hi, "a"+callA, "u{'type':'tool_result','tool_use_id':'a','status':'running'}", "a"+hi, "u"+resultA)
	fromCode := tools("{'name':'t',"+plain+","+coded+"}") + "," + chatOf("u"+hi,
		"a{'type':'server_tool_use','id':'srvtoolu_1','name':'code_execution','input':{}},{'type':'tool_use','id':'a','name':'t','input':{},'caller':{'type':'code_execution_20260120','tool_id':'srvtoolu_1'}}", "u"+resultA)
	server := "'mcp_servers':[{'type':'url','name':'s','url':'https://example.com'}]"
	mcp := []string{"mcp-client-2026-11-21"}
	compact, summary := []string{"compact-2026-09-04"}, "{'type':'compaction','content':'x','signature':'s'}"
	browsed := func(blocks string) string {
		return chatOf("u"+hi, "a{'type':'tool_use','id':'a','name':'zoom','toolset_name':'browser','input':{}}", "u{'type':'tool_result','tool_use_id':'a','toolset_name':'browser','content':["+blocks+"]}")
	}
	return []ruleCase{
		{"", "'model':'claude-opus-9','tool_choice':{'type':'tool','name':'t'},'thinking':{'type':'novel'}," + tools(toolT), nil},
		{"error missing-field messages.0.role", "'messages':[{'content':'x'}]", nil},
		{"error wrong-type tools mended", "'tools':null", nil},
		{"error invalid-value messages.0.role", "'messages':[{'role':'tool','content':'x'}]", nil},
		{"error unknown-field tools.0.annotations mended", tools("{'name':'t'," + plain + ",'annotations':{}}"), nil},
		{"error unknown-field tool_choice.strict mended", "'tool_choice':{'type':'auto','strict':true}", nil},
		{"error unknown-field tool_choice.disable_parallel_tool_use mended", "'tool_choice':{'type':'none','disable_parallel_tool_use':true}", nil},
		{"error unknown-field novel", "'novel':1", nil},
		{"warning unknown-field novel", "'novel':1", []string{"novelty-2027-03-01"}},
		{"error unknown-field output_format", "'output_format':{}", nil},
		{"", "'output_format':{}", []string{"structured-outputs-2025-11-13"}},
		{"warning unknown-type tools.0.type", tools("{'type':'novel_20270301','x':1}"), nil},
		{"warning unknown-type messages.0.content.0.type", chatOf("u{'type':'novel'}"), nil},
		{"error foreign-shape tools.0.function mended", tools("{'type':'function','function':{'name':'t','parameters':{'type':'object'}}}"), nil},
		{"error foreign-shape tools.0.parameters mended", tools("{'type':'function','name':'t','parameters':{}}"), nil},
		{"warning beta-missing context_management", "'context_management':{}", nil},
		{"error max-tokens max_tokens", "'model':'claude-opus-5-6','max_tokens':128001", nil},
		{"warning context-window messages", "'model':'claude-haiku-4-5','system':'" + strings.Repeat("word ", 200_000) + "'", nil},
		{"error sampling temperature mended", "'temperature':0", nil},
		{"error thinking-type thinking.type", "'thinking':{'type':'enabled','budget_tokens':1024}", nil},
		{"error thinking-budget thinking.budget_tokens", "'model':'claude-opus-4-5','thinking':{'type':'enabled','budget_tokens':2048}", nil},
		{"error effort output_config.effort", "'model':'claude-opus-5','thinking':{'type':'disabled'},'output_config':{'effort':'max'}", nil},
		{"error invalid-value server_timeout_minutes", "'server_timeout_minutes':5", nil},
		{"error context-edit context_management.edits.1", "'context_management':{'edits':[{'type':'clear_tool_uses_20250919'},{'type':'clear_thinking_20251015'}]}", compact},
		{"error context-edit context_management.edits.0.trigger.value", "'context_management':{'edits':[{'type':'compact_20260112','trigger':{'value':49999}}]}", compact},
		{"error compaction stop_sequences", "'compaction':{'type':'summarize'},'stop_sequences':['x']", compact},
		{"error compaction messages.1.content.0", chatOf("u"+hi, "a"+summary, "u"+hi), compact},
		{"", chatOf("a"+summary, "u"+hi), compact},
		{"error thread system", "'thread':{'type':'continue'},'system':'x'", []string{"message-threads-2026-08-12"}},
		{"error skills container.skills", "'container':{'skills':[{'type':'anthropic','skill_id':'pptx'}]}", nil},
		{"error unknown-field tools.0.input_examples mended", tools("{'type':'tool_search_tool_bm25','name':'tool_search_tool_bm25','input_examples':[]}"), nil},
		{"warning strict-schema tools.0.input_schema.properties.a.pattern", tools("{'name':'t'," + closed + ",'properties':{'a':{'type':'string','pattern':'^a{1,2000}$'}}}}"), nil},
		{"", tools("{'name':'t'," + closed + ",'properties':{'a':{'type':'string','pattern':'^[{999}]a{1,100}$'}}}}"), nil},
		{"warning input-schema tools.0.input_schema", tools("{'name':'t','input_schema':{'type':'object','properties':{" + repeated(20_000, "'p#':{}") + "}}}"), nil},
		{"warning input-example tools.0.input_examples.0", tools("{'name':'t','input_schema':{'type':'object','properties':{'a':{'allOf':[{'$ref':'#'},{'$ref':'#'}]}}},'input_examples':[" + strings.Repeat("{'a':", 20) + "{}" + strings.Repeat("}", 20) + "],'description':'" + strings.Repeat("Too costly to splice or fuzz. ", 70) + "'}"), nil},
		{"warning too-many-tools tools", tools(toolT + ",{'name':'u','defer_loading':true,'description':'" + strings.Repeat("x", 4<<20) + "'," + plain + "}"), nil},
		{"warning mcp-server mcp_servers", server + "," + tools("{'type':'mcp_toolset','mcp_server_name':'s'}"), append(mcp, "mcp-client-2025-11-20")},
		{"error image-size messages.2.content.0.content.0.source mended", browsed(pngBlock("image/png", 2577)), nil},
		{"", browsed(pngBlock("image/png", 2576) + ",{'type':'browser_state','tabs':[{'tab_id':'1','active':true}]}"), nil},
		{"error toolset-result messages.2.content.0.content.0.tabs", browsed("{'type':'browser_state','tabs':[{'tab_id':'1'}]}"), nil},

		{"error tool-name tools.0.name mended", tools("{'name':'a.b'," + plain + "},{'name':'a_b'," + plain + "}"), nil},
		{"", tools("{'name':'" + strings.Repeat("n", 128) + "'," + plain + "}"), nil},
		{"error tool-name tools.0.name", tools("{'type':'bash_20250124','name':'shell'}"), nil},
		{"error duplicate-tool tools.1.name mended", tools(toolT + "," + toolT), nil},
		{"error duplicate-tool tools.1.name", tools("{'type':'bash_20250124','name':'bash'},{'name':'bash'," + plain + "}"), nil},
		{"error input-schema tools.0.input_schema.properties.a/b mended", tools("{'name':'t','input_schema':{'type':'object','properties':{'a/b':{}}}}"), nil},
		{"error input-schema tools.0.input_schema mended", tools("{'name':'t'}"), nil},
		{"error schema-keyword tools.0.input_schema.properties.a.nullable mended", "'model':'claude-opus-5-6'," + tools("{'name':'t','input_schema':{'type':'object','properties':{'a':{'type':'string','nullable':true}}}}"), nil},
		{"error input-example tools.0.input_examples.1 mended", tools("{'name':'t','input_schema':{'type':'object','properties':{'a':{'type':'integer'}}},'input_examples':[{'a':1.0},{'a':'1'}]}"), nil},
		{"", tools("{'name':'t','input_schema':{'type':'object','properties':{'a':{'type':'integer','default':1}}},'input_examples':[{}]}"), nil},
		{"error strict-schema tools.0.input_schema.additionalProperties mended", tools("{'name':'t','strict':true," + plain + "}"), nil},
		{"error strict-limit tools.20.strict mended", tools(repeated(21, "{'name':'t#',"+closed+"}}")), nil},
		{"warning strict-limit tools.21.strict", tools(toolT + "," + repeated(21, "{'name':'t#','defer_loading':true,"+closed+"}}")), nil},
		{"error tool-type tools.0.type", "'model':'claude-opus-4-7'," + tools("{'type':'computer_toolset_20260801'}"), nil},
		{"", tools("{'type':'browser_toolset_20260801','configs':{'read_console':{'enabled':true}}},{'type':'tool_search_tool_bm25','name':'tool_search_tool_bm25'}"), nil},
		{"error toolset tools.0.configs.fly", tools("{'type':'browser_toolset_20260801','configs':{'fly':{}}}"), nil},
		{"error toolset tools.0.configs", tools("{'type':'computer_toolset_20260801','configs':{'zoom':{'defer_loading':true}}}"), nil},
		{"error toolset tools.1.name", tools("{'type':'browser_toolset_20260801'},{'name':'browser'," + plain + "}"), nil},
		{"error web-tool tools.0.allowed_domains.1", tools("{'type':'web_fetch_20260318','name':'web_fetch','allowed_domains':['a.example/*','https://b.example']}"), nil},
		{"error web-tool tools.0 mended", "'model':'claude-haiku-4-5'," + tools("{'type':'web_search_20260209','name':'web_search'}"), nil},
		{"error web-tool tools.1.type", tools("{'type':'web_search_20260209','name':'web_search'},{'type':'code_execution_20250825','name':'code_execution'}"), nil},
		{"error programmatic-tool tools.0.input_schema.properties.a.$ref", tools("{'name':'t'," + coded + ",'input_schema':{'type':'object','properties':{'a':{'$ref':'#'}}}}"), nil},
		{"error all-deferred tools", tools("{'name':'t','defer_loading':true," + plain + "}"), nil},
		{"error too-many-tools tools", tools(toolT + "," + repeated(10_001, "{'name':'t#','defer_loading':true,"+plain+"}")), nil},
		{"error tool-reference messages.2.content.0.content.0.tool_name mended", answer("'content':[{'type':'tool_reference','tool_name':'gone'}]"), nil},
		{"error mcp-server mcp_servers.0", server, mcp},
		{"", server + "," + tools("{'type':'mcp_toolset','mcp_server_name':'s'}"), mcp},
		{"", server, []string{"mcp-client-2025-04-04"}},
		{"error forced-choice tool_choice", "'model':'claude-opus-5-6','tool_choice':{'type':'any'}," + tools(toolT), nil},
		{"warning forced-choice tool_choice", "'model':'claude-sonnet-5-6','tool_choice':{'type':'any'}," + tools(toolT), nil},
		{"error choice-tool tool_choice.name", "'tool_choice':{'type':'tool','name':'u'}," + tools(toolT), nil},

		{"error cache-count system.0.cache_control mended", "'cache_control':{'type':'ephemeral'},'system':[" + repeated(4, marked) + "]", nil},
		{"", "'cache_control':{'type':'ephemeral'}," + chatOf("u"+repeated(4, marked)), nil},
		{"error cache-ttl cache_control.ttl mended", "'cache_control':{'type':'ephemeral','ttl':'1h'},'system':[" + marked + "]", nil},
		{"error cache-place tools.1.cache_control mended", tools(toolT + ",{'name':'u','defer_loading':true,'cache_control':{'type':'ephemeral'}," + plain + "}"), nil},

		{"error message-count messages", "'messages':[]", nil},
		{"", "'thread':{'type':'continue','previous_message_id':'m'}," + chatOf("u"+resultA), []string{"message-threads-2026-08-12"}},
		{"error empty-message messages.2.content mended", chatOf("u"+hi, "a"+hi, "u"), nil},
		{"error empty-text messages.0.content.0 mended", chatOf("u{'type':'text','text':' '}," + hi), nil},
		{"", chatOf("u"+hi, "a{'type':'text','text':' '},"+hi, "u"+hi), nil},
		{"error block-place messages.2.content.0.content.0 mended", answer("'content':[{'type':'audio','data':'x'}]"), nil},
		{"error system-message messages.0 mended", chatOf("s"+hi, "u"+hi), nil},
		{"error system-message messages.2 mended", chatOf("u"+hi, "a"+callA, "s"+hi, "u"+resultA), nil},
		{"error system-message messages.1 mended", "'model':'claude-sonnet-5'," + chatOf("u"+hi, "s"+hi), nil},
		{"error prefill messages.1", chatOf("u"+hi, "a"+hi), nil},
		{"", tools("{'type':'web_search_20250305','name':'web_search'}") + "," + chatOf("u"+hi, "a"+lookup), nil},
		{"error thinking-signature messages.1.content.0 mended", chatOf("u"+hi, "a{'type':'thinking','thinking':'x'}", "u"+hi), nil},
		{"error call-id messages.1.content.0.id mended", strings.ReplaceAll(chatOf("u"+hi, "a"+callA, "u"+resultA), "'a'", "'functions.t:0'"), nil},
		{"error call-input messages.1.content.0.input mended", chatOf("u"+hi, "a{'type':'tool_use','id':'a','name':'t','input':'{'}", "u"+resultA), nil},
		{"warning duplicate-call messages.3.content.0.id mended", chatOf("u"+hi, "a"+callA, "u"+resultA, "a"+callA, "u"+resultA), nil},
		{"error missing-result messages.1.content.0 mended", chatOf("u"+hi, "a"+callA), nil},
		{"error orphan-result messages.1.content.0 mended", chatOf("u"+hi, "a"+found+","+hi, "u"+hi), nil},
		{"error duplicate-result messages.2.content.1 mended", chatOf("u"+hi, "a"+callA, "u"+resultA+","+resultA), nil},
		{"error results-first messages.3.content.0 mended", chatOf("u"+hi, "a"+callA, "u"+hi, "u"+resultA), nil},
		{"warning results-split messages.3.content.0 mended", chatOf("u"+hi, "a"+callA+","+strings.Replace(callA, "'a'", "'b'", 1), "u"+resultA, "u"+strings.Replace(resultA, "'a'", "'b'", 1)), nil},
		{"error result-content messages.2.content.0.content mended", answer("'content':{'n':1}"), nil},
		{"error result-content messages.2.content.0.content.0 mended", tools(toolT) + "," + answer("'content':["+hi+",{'type':'tool_reference','tool_name':'t'}]"), nil},
		{"error error-result messages.2.content.0.content mended", answer("'is_error':true"), nil},
		{"error error-result messages.2.content.0.content.0 mended", answer("'is_error':true,'content':[" + pngBlock("image/png", 2) + "]"), nil},
		{"error toolset-result messages.2.content.0.toolset_name mended", chatOf("u"+hi, "a{'type':'tool_use','id':'a','name':'zoom','toolset_name':'computer','input':{}}", "u"+resultA), nil},
		{"error server-call-pending messages.1.content.0 mended", chatOf("u"+hi, "a"+lookup+","+callA, "u"+resultA), nil},
		{"", chatOf("u"+hi, "a"+lookup+","+callA, "u"+resultA, "a"+found+","+hi, "u"+hi), nil},
		{"error programmatic-reply container", fromCode, nil},
		{"", "'container':'c'," + fromCode, nil},
		{"", tools(toolT+",{'type':'wait_20261101','name':'wait'}") + "," + async, nil},
		{"error async-result messages.2.content.0", async, nil},
		{"error async-result messages.2.content.0.is_error mended", answer("'status':'failed','is_error':true,'content':'x'"), nil},
		{"error image-format messages.0.content.0.source.media_type mended", chatOf("u" + pngBlock("image/jpeg", 2)), nil},
		{"error image-size messages.0.content.0.source mended", chatOf("u" + pngBlock("image/png", 8001)), nil},
		{"error image-size messages.0.content.0.source mended", chatOf("u" + repeated(21, pngBlock("image/png", 2001))), nil},
		{"", chatOf("u" + repeated(20, pngBlock("image/png", 2001))), nil},
		{"error document-format messages.0.content.0.source mended", chatOf("u{'type':'document','source':{'type':'base64','media_type':'text/csv','data':'YSxi'}}"), nil},
		{"error media-count messages", "'model':'claude-haiku-4-5'," + chatOf("u"+repeated(101, pngBlock("image/png", 2))), nil},
	}
}

func TestCheckRules(t *testing.T) {
	// These have tests of their own.
	covered := map[string]bool{"invalid-json": true, "invalid-unicode": true, "request-too-large": true, "thinking-prefix": true}
	for _, c := range ruleCases() {
		t.Run(c.want, func(t *testing.T) {
			body, opts := c.body(), &claude.CheckOptions{Betas: c.betas}
			findings, got := claude.Check(body, opts), ""
			if len(findings) > 0 {
				got = fmt.Sprint(findings[0].Severity, " ", findings[0].Rule, " ", findings[0].Path)
				covered[findings[0].Rule] = true
			}
			if fixed, _, _ := claude.Repair(body, opts); !bytes.Equal(fixed, body) {
				got += " mended"
				mended(t, body, opts)
			}
			if got != c.want {
				t.Errorf("got %q from %v\n%.600s", got, findings, body)
			}
		})
	}
	manual := string(fileBytes(t, "../docs/reference/check.md"))
	for _, rule := range claudewire.Rules() {
		if !covered[rule.Name] {
			t.Errorf("no case shows %s", rule.Name)
		}
		delete(covered, rule.Name)
		if !strings.Contains(manual, "| `"+rule.Name+"` | "+rule.Summary+" |") {
			t.Errorf("docs/reference/check.md lacks the row of %s", rule.Name)
		}
	}
	if len(covered) > 0 {
		t.Errorf("Rules lacks %v", covered)
	}
}

func TestCheckUnreadableBodies(t *testing.T) {
	for body, rule := range map[string]string{
		"":              "invalid-json",
		`{"a":1,"a":2}`: "invalid-json",
		`[]`:            "wrong-type",
		strings.Repeat(" ", claudewire.MaxRequestBytes+1): "request-too-large",
	} {
		if got := claude.Check([]byte(body), nil); len(got) != 1 || got[0].Rule != rule {
			t.Errorf("%.20q: got %v, want %s", body, got, rule)
		}
	}
}

func TestFindingsAreBounded(t *testing.T) {
	body := ruleCase{fields: "'top_k':1,'messages':[" + repeated(120_000, "0") + "]"}.body()
	fixed, changes, err := claude.Repair(body, nil)
	if !bytes.Equal(fixed, body) || changes != nil || !strings.Contains(fmt.Sprint(err), "has 120002 errors") {
		t.Errorf("got %d changes, %.200v", len(changes), err)
	}
}

func TestCheckToolsNamesTheTool(t *testing.T) {
	got := claude.CheckTools([]byte(`[{"name":"ok","input_schema":{"type":"object"}},{"name":"bad","input_schema":{"type":"array"}}]`), "")
	if len(got) != 1 || got[0].Tool != "bad" || got[0].Path != "tools.1.input_schema.type" {
		t.Errorf("got %v", got)
	}
}

func TestLookupModel(t *testing.T) {
	for id, want := range map[string]string{
		"claude-opus-5": "claude-opus-5", "claude-opus-5-6": "claude-opus-5-6", "claude-opus-5-7": "", "gpt": "", "claude-": "",
		"claude-haiku-4-5-20251001":                  "claude-haiku-4-5",
		"us.anthropic.claude-opus-4-5-20251101-v1:0": "claude-opus-4-5",
		"global.anthropic.claude-opus-4-6-v1":        "claude-opus-4-6",
		"claude-opus-4-5@20251101":                   "claude-opus-4-5",
	} {
		if m, ok := claude.LookupModel(id); m.ID != want || ok != (want != "") {
			t.Errorf("%s is %q, want %q", id, m.ID, want)
		}
	}
	if m, _ := claude.LookupModel("claude-haiku-5-5"); m.PriceAt(100_001).Output != 2.5 || m.PriceAt(100_000) != m.Price || !slices.Contains(m.Thinking, "disabled") {
		t.Errorf("got %+v", m)
	}
}
