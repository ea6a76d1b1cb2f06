package claude

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	commonToolFields = "type:s name:s! cache_control:o defer_loading:b strict:b allowed_callers:a "
	webToolFields    = commonToolFields + "max_uses:n allowed_domains:a blocked_domains:a response_inclusion:s "
	commonBlock      = "type:s cache_control:o "
)

// fieldLists gives the fields of each kind of object as name:kinds. The kinds are
// string, number, boolean, array and object; none means that a rule of its own
// judges the value. "!" marks a required field.
var fieldLists = map[string]string{
	"request": "model:s messages:a! max_tokens:n system:sa tools: tool_choice:o thinking:o output_config:o stream:b " +
		"metadata:o stop_sequences:a temperature:n top_p:n top_k:n cache_control:o container:so service_tier:s speed:s " +
		"inference_geo:s diagnostics:o mcp_servers:a context_management:o compaction:o thread:o fallbacks: output_format:o " +
		"fallback_credit_token: billing_policy:o resumption:o server_timeout_minutes:n anthropic_version:s anthropic_beta:a",
	"message":        "role:s! content:",
	"system message": "role:s! content: clear_at: output_config:o",
	"skill":          "type:s! skill_id:s! version:s",
	"cache_control":  "type:s! ttl:s",
	"MCP server":     "type:s name:s! url:s! authorization_token:s tool_configuration:o",

	"auto choice": "type:s disable_parallel_tool_use:b",
	"any choice":  "type:s disable_parallel_tool_use:b",
	"tool choice": "type:s name:s! disable_parallel_tool_use:b",
	"none choice": "type:s",

	"adaptive thinking":      "type:s display:s block_binding:o",
	"enabled thinking":       "type:s budget_tokens:n! display:s block_binding:o",
	"disabled thinking":      "type:s",
	"between_tools thinking": "type:s",

	"custom tool":                 commonToolFields + "description:s input_schema: input_examples:a eager_input_streaming:b",
	"bash tool":                   commonToolFields + "input_examples:a",
	"memory tool":                 commonToolFields + "input_examples:a",
	"text_editor tool":            commonToolFields + "input_examples:a max_characters:n",
	"computer tool":               commonToolFields + "input_examples:a display_width_px:n! display_height_px:n! display_number:n enable_zoom:b",
	"web_search tool":             webToolFields + "user_location:o",
	"web_fetch tool":              webToolFields + "citations:o max_content_tokens:n use_cache:b url_sources:",
	"code_execution tool":         commonToolFields,
	"tool_search_tool_regex tool": commonToolFields,
	"tool_search_tool_bm25 tool":  commonToolFields,
	"advisor tool":                commonToolFields + "model:s! max_tokens:n max_uses:n caching:",
	"wait tool":                   "type:s name:s! cache_control:o max_wait_seconds:n",
	"computer_toolset tool":       "type:s cache_control:o configs:o allowed_callers:a",
	"browser_toolset tool":        "type:s cache_control:o configs:o allowed_callers:a",
	"mcp_toolset tool":            "type:s cache_control:o configs:o default_config:o mcp_server_name:s! tools:a",

	"text block":              commonBlock + "text:s! citations:a",
	"image block":             commonBlock + "source:o! transformations:o",
	"document block":          commonBlock + "source:o! title:s context:s citations:o",
	"search_result block":     commonBlock + "source:s! title:s! content:a! citations:o",
	"container_upload block":  commonBlock + "file_id:s!",
	"thinking block":          commonBlock + "thinking:s! signature:s",
	"redacted_thinking block": commonBlock + "data:s",
	"tool_use block":          commonBlock + "id: name:s! input: caller:o toolset_name:s",
	"server_tool_use block":   commonBlock + "id:s! name:s! input: caller:o",
	"mcp_tool_use block":      commonBlock + "id:s! name:s! input: server_name:s!",
	"tool_result block":       commonBlock + "tool_use_id:s! content: is_error:b status:s toolset_name:s",
	"tool_reference block":    commonBlock + "tool_name:s!",
	"browser_state block":     commonBlock + "tabs:a! state_changes:a",
	"tool_addition block":     commonBlock + "tool:o!",
	"tool_removal block":      commonBlock + "tool:o!",
}

// knownBetas add no field beyond those above. Any other beta may.
const knownBetas = "advisor-tool code-execution compact computer-use context-1m context-management files-api " +
	"fine-grained-tool-streaming inline-tools interleaved-thinking mcp-client message-threads mid-conversation-tool-changes " +
	"output-128k output-300k prompt-caching resumption server-side-fallback structured-outputs thinking-binding-controls"

type fieldRule struct {
	name     string
	kinds    []jsontree.Kind
	required bool
}

var fieldRules = sync.OnceValue(func() map[string][]fieldRule {
	kinds := map[rune]jsontree.Kind{
		's': jsontree.String,
		'n': jsontree.Number,
		'b': jsontree.Bool,
		'a': jsontree.Array,
		'o': jsontree.Object,
	}
	rules := map[string][]fieldRule{}
	for what, list := range fieldLists {
		for entry := range strings.FieldsSeq(list) {
			entry, required := strings.CutSuffix(entry, "!")
			name, letters, _ := strings.Cut(entry, ":")
			rule := fieldRule{name: name, required: required}
			for _, letter := range letters {
				rule.kinds = append(rule.kinds, kinds[letter])
			}
			rules[what] = append(rules[what], rule)
		}
	}
	return rules
})

// is reports whether a value is of one of the kinds, and records a finding if not.
func (c *checker) is(s *node, kinds ...jsontree.Kind) bool {
	if slices.Contains(kinds, s.Type()) {
		return true
	}
	c.wrongType(s, kinds...)
	return false
}

func (c *checker) wrongType(s *node, kinds ...jsontree.Kind) *violation {
	if s.Value == nil {
		return c.fail(s, "missing-field", "this field is required")
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.String()
	}
	return c.fail(s, "wrong-type", "want %s, got %s", strings.Join(names, " or "), s.Type())
}

// oneOf records a finding for a string that is none of the values, and then returns false.
func (c *checker) oneOf(s *node, values ...string) bool {
	ok := !s.Is(jsontree.String) || slices.Contains(values, s.Text)
	if !ok {
		c.fail(s, "invalid-value", "%s is not one of %s", excerpt(s.Text), strings.Join(values, ", "))
	}
	return ok
}

// fields judges an object's fields, and reports whether those it knows are in order.
func (c *checker) fields(s *node, what string) bool {
	rules := fieldRules()[what]
	knownFieldsOK := true
	for _, rule := range rules {
		v := s.Get(rule.name)
		absent := v == nil || v.Is(jsontree.Null)
		if rule.kinds != nil && (rule.required || !absent) && !slices.Contains(rule.kinds, v.Type()) {
			c.wrongType(s.at(rule.name), rule.kinds...)
			knownFieldsOK = false
		}
	}
	for _, m := range s.Fields() {
		if rules == nil || slices.ContainsFunc(rules, func(rule fieldRule) bool { return rule.name == m.Key }) {
			continue
		}
		certain := !slices.ContainsFunc(c.opts.Betas, func(beta string) bool {
			return !slices.Contains(strings.Fields(knownBetas), undatedBeta(beta))
		})
		b := c.report(certain, &node{Value: m.Value, parent: s, key: m.Key}, "unknown-field",
			"%s has no field %s%s", withArticle(what), excerpt(m.Key), fieldHint(m.Key))
		// A stray field may be a needed one misspelt, or hold a part of the conversation.
		holdsCalls := m.Key == "tool_calls" && len(m.Value.Items) > 0
		if certain && knownFieldsOK && what != "request" && !holdsCalls {
			b.remove()
		}
	}
	return knownFieldsOK
}

func fieldHint(key string) string {
	switch key {
	case "strict":
		return "; strict belongs on a tool's definition"
	case "annotations", "_meta", "outputSchema", "mimeType":
		return "; that is MCP's"
	case "tool_calls", "tool_call_id", "response_format", "max_completion_tokens", "parallel_tool_calls", "functions":
		return "; that is OpenAI's"
	}
	return ""
}

func withArticle(noun string) string {
	if strings.ContainsAny(noun[:1], "aeiouM") {
		return "an " + noun
	}
	return "a " + noun
}
