package claude

import (
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// codeCaller is the version of code execution that can call tools.
const codeCaller = "code_execution_20260120"

// A ServerTool is an entry of the tools array for a tool that runs at Anthropic.
// Convert its JSON for one that has no function here.
type ServerTool json.RawMessage

// WebOptions limit a web tool. Domains have no scheme; set one list at most.
type WebOptions struct {
	MaxUses        int      `json:"max_uses,omitempty"` // in one request
	AllowedDomains []string `json:"allowed_domains,omitempty"`
	BlockedDomains []string `json:"blocked_domains,omitempty"`
}

// WebSearch declares web search. opts may be nil.
func WebSearch(opts *WebOptions) ServerTool { return webTool("web_search", opts) }

// WebFetch declares the fetching of pages and PDFs. opts may be nil.
func WebFetch(opts *WebOptions) ServerTool { return webTool("web_fetch", opts) }

func webTool(name string, opts *WebOptions) ServerTool {
	entry, _ := jsontree.Marshal(struct { // numbers and strings always encode
		Type string `json:"type"`
		Name string `json:"name"`
		*WebOptions
	}{name + "_20260318", name, opts})
	return entry
}

// CodeExecution declares a container in which Claude runs code.
func CodeExecution() ServerTool {
	return ServerTool(`{"type":"` + codeCaller + `","name":"code_execution"}`)
}

// A Skill is one that the API hosts. It needs code execution.
type Skill struct {
	Type    string `json:"type"` // "anthropic" or "custom"
	ID      string `json:"skill_id"`
	Version string `json:"version,omitempty"`
}

// A Connector is a public MCP server that the API calls itself. Its calls run at
// Anthropic, so nobody can approve one.
type Connector struct {
	Name  string
	URL   string
	Token string // sent with each request, and never stored
	// Include, if not nil, lists the only tools that are enabled. Exclude disables tools.
	Include, Exclude []string
	// DeferLoading leaves its tools out of context until the API's own search finds them.
	DeferLoading bool
}

// A ServerResult is the outcome of a call that ran at Anthropic.
type ServerResult struct {
	// ErrorCode is set if the tool failed. It is "error" for a connector's tool.
	ErrorCode  string `json:"error_code,omitempty"`
	Stdout     string `json:"stdout,omitempty"`
	Stderr     string `json:"stderr,omitempty"`
	ReturnCode *int   `json:"return_code,omitempty"`
	// URLs are those found or fetched, and Files the ids of files that code wrote.
	URLs  []string `json:"urls,omitempty"`
	Files []string `json:"files,omitempty"`
	// Content is the whole content of the result block.
	Content json.RawMessage `json:"content,omitempty"`
}

func serverResultOf(block *jsontree.Value) *ServerResult {
	content := block.Get("content")
	r := &ServerResult{
		ErrorCode: content.Get("error_code").Str(),
		Stdout:    content.Get("stdout").Str(),
		Stderr:    content.Get("stderr").Str(),
		Content:   content.Bytes(),
	}
	if block.Get("is_error").True() {
		r.ErrorCode = "error"
	}
	if code := content.Get("return_code"); code.Is(jsontree.Number) {
		_ = json.Unmarshal(code.Bytes(), &r.ReturnCode) // Content still has one that is no integer
	}
	for _, part := range slices.Concat([]*jsontree.Value{content}, content.Elems(), content.Get("content").Elems()) {
		if url := part.Get("url").Str(); url != "" {
			r.URLs = append(r.URLs, url)
		}
		if file := part.Get("file_id").Str(); file != "" {
			r.Files = append(r.Files, file)
		}
	}
	return r
}
