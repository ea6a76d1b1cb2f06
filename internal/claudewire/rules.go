package claudewire

// A Rule is one kind of claude.Finding.
type Rule struct {
	Name    string
	Summary string
	Tools   bool // it can concern tool definitions or tool_choice
}

// Rules lists every rule that package claude's Check, CheckTools and Repair can name.
func Rules() []Rule {
	return []Rule{
		{"invalid-json", "The body is one JSON value, with no repeated key.", true},
		{"invalid-unicode", "Text has no half of a surrogate pair and no invalid UTF-8.", true},
		{"request-too-large", "The body is at most 32 MB.", false},
		{"missing-field", "Required fields are there.", true},
		{"wrong-type", "Each field has its JSON type; tools is left out rather than null.", true},
		{"invalid-value", "A field with fixed values has one of them.", true},
		{"unknown-field", "Requests, tools and blocks have no fields of other APIs, such as MCP's annotations.", true},
		{"unknown-type", "The type of a tool or block is a known one.", true},
		{"foreign-shape", "A tool or image is not in OpenAI's or MCP's shape.", true},
		{"beta-missing", "A beta feature has its beta header.", false},
		{"max-tokens", "max_tokens is within what the model writes.", false},
		{"context-window", "The prompt, by a rough count, fits the model.", false},
		{"sampling", "temperature, top_p and top_k suit the API version.", false},
		{"thinking-type", "The model has that type of thinking.", false},
		{"thinking-budget", "A thinking budget is at least 1,024 and below max_tokens.", false},
		{"effort", "The model has that effort level.", false},
		{"context-edit", "The edit that clears thinking comes first, and compaction starts at 50,000 tokens or more.", false},
		{"compaction", "A request for a summary has nothing that shapes a reply, and a signed summary comes first.", false},
		{"thread", "A request that continues a thread has no system prompt or tools.", false},
		{"skills", "A request has at most 20 skills, and code execution with them.", false},

		{"tool-name", "A name is 1 to 128 letters, digits, underscores or hyphens; a dated tool has its fixed name.", true},
		{"duplicate-tool", "No two tools share a name.", true},
		{"input-schema", "A schema is valid draft 2020-12 with an object at its root, plain keys there, no top-level oneOf, allOf or anyOf, and references that resolve.", true},
		{"schema-keyword", "On the 5.6 models a schema has only JSON Schema's keywords.", true},
		{"input-example", "Each of input_examples matches the schema.", true},
		{"strict-schema", "A strict schema closes every object and has only the keywords and patterns that strict mode supports.", true},
		{"strict-limit", "A request has at most 20 strict tools, with 24 optional and 16 union-typed parameters in all.", true},
		{"tool-type", "The model supports the tool's dated type and its callers.", true},
		{"toolset", "A computer or browser toolset is declared once, with real members and no rival tool.", true},
		{"web-tool", "A web tool has one list of bare domains, and callers and code execution that suit its version.", true},
		{"programmatic-tool", "A tool that code may call is neither strict nor recursive, and parallel calls stay on.", true},
		{"all-deferred", "At least one tool, and the search tool, is not deferred.", true},
		{"too-many-tools", "At most 10,000 tools are deferred, and 10,000 defined mid-conversation; their text is at most 4 MB.", true},
		{"tool-reference", "A reference names a defined tool.", false},
		{"mcp-server", "Each MCP server has a name of its own, an https URL and one toolset.", false},
		{"forced-choice", "The model and its thinking allow a forced tool_choice.", true},
		{"choice-tool", "tool_choice names a declared tool that can be called directly.", true},

		{"cache-count", "A request has at most four cache breakpoints.", true},
		{"cache-ttl", "Breakpoints of 1h come before those of 5m, and the top-level one agrees with the last block's.", true},
		{"cache-place", "No breakpoint is on a deferred tool, a thinking block or empty text.", true},

		{"message-count", "A request has 1 to 100,000 messages.", false},
		{"empty-message", "A message has content.", false},
		{"empty-text", "A text block is not empty or only whitespace.", false},
		{"block-place", "A block stands where its type may.", false},
		{"system-message", "A system message follows a user turn and precedes an assistant turn, on a model that takes one.", false},
		{"prefill", "From the 4.6 models on, the last message is not a partial assistant turn.", false},
		{"thinking-signature", "A thinking block has its signature.", false},
		{"thinking-prefix", "Nothing before a thinking block has changed. Only a repair can know that it has.", false},
		{"call-id", "A call's id has the API's form.", false},
		{"call-input", "A call's input is an object.", false},
		{"duplicate-call", "No two calls share an id.", false},
		{"missing-result", "Each call has a result in the next user turn.", false},
		{"orphan-result", "Each result answers a call in the turn before.", false},
		{"duplicate-result", "A call has one result.", false},
		{"results-first", "Results come before all else in their turn.", false},
		{"results-split", "The results of one turn's calls are in one message.", false},
		{"result-content", "A result is a string or blocks, and references and search results stand alone.", false},
		{"error-result", "An error result has content, all of it text.", false},
		{"toolset-result", "A toolset's result names the toolset and holds only what its members return.", false},
		{"server-call-pending", "While a server call has no result, its tool stays declared and the user sends only results.", false},
		{"programmatic-reply", "A reply to calls from code has the container's id and only text.", false},
		{"async-result", "A running or late result has the wait tool, a direct call and no is_error.", false},
		{"image-format", "An image is the JPEG, PNG, GIF or WebP that its label says.", false},
		{"image-size", "An image is at most 10 MB of base64 and 8000 pixels a side, 2000 among more than 20, and from a toolset what the model reads unscaled.", false},
		{"document-format", "A document is an unencrypted PDF file, plain text or blocks.", false},
		{"media-count", "A request has at most 600 images or PDF pages, or 100 on a 200k-context model.", false},
	}
}
