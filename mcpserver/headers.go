package mcpserver

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// headersAgree reports whether a request's headers say what its body does. A proxy
// may have judged it by them alone.
func headersAgree(h http.Header, version string, req *request) bool {
	if !req.modern {
		return req.client.Version == "" && (version == "" || version < mcpwire.Modern && slices.Contains(mcpwire.Versions, version))
	}
	return says(h[versionHeader], req.client.Version) && says(h[methodHeader], req.method) && says(h[nameHeader], req.name)
}

func says(header []string, want string) bool {
	if len(header) != 1 {
		return false
	}
	got, ok := mcpwire.DecodeHeader(header[0])
	return ok && got == want
}

func (b *backend) checkParamHeaders(h http.Header, req *request) *mcpwire.RPCError {
	for _, param := range b.headerParams(req.name) {
		header := h.Values(param.Header)
		if value, present := param.Value([]byte(req.arguments.Raw)); present && !says(header, value) || !present && len(header) > 0 {
			return rpcErrorf(mcpwire.CodeHeaderMismatch, "The header %s is missing or does not match the arguments.", param.Header)
		}
	}
	return nil
}

// headerParams returns the marks of the definition as it is listed.
func (b *backend) headerParams(name string) []mcpwire.HeaderParam {
	e := b.view.Tool(name)
	if e == nil || !bytes.Contains(e.InputSchema, []byte("x-mcp-header")) {
		return nil
	}
	return b.listed(e, mcpwire.Modern).headerParams()
}
