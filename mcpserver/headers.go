package mcpserver

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// The protocol's headers, in the form that http.Header keeps.
const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	methodHeader  = "Mcp-Method"
	nameHeader    = "Mcp-Name"
)

// statedVersion returns the revision of a legacy request that has had no handshake.
func statedVersion(h http.Header) string {
	const lastWithoutHeader = "2025-03-26"
	return cmp.Or(h.Get(versionHeader), lastWithoutHeader)
}

// checkHeaders refuses a request whose headers do not say what its body does. A
// proxy may have judged it by them alone.
func (b *backend) checkHeaders(h http.Header, r *request) *mcpwire.RPCError {
	version := r.meta.client.Version
	if version == "" {
		if h.Get(versionHeader) >= mcpwire.Modern {
			return badMeta(mcpwire.MetaVersion)
		}
		return nil
	}
	if !headerIs(h, versionHeader, version) {
		return headerMismatch(versionHeader)
	}
	if !r.modern() {
		return nil
	}
	if !headerIs(h, methodHeader, r.method) {
		return headerMismatch(methodHeader)
	}
	hasName := r.method == methodCall || r.method == methodRead || r.method == methodPrompt || isTaskMethod(r.method)
	if hasName && !headerIs(h, nameHeader, r.name) {
		return headerMismatch(nameHeader)
	}
	if r.method == methodCall {
		return b.checkParamHeaders(h, r)
	}
	return nil
}

// checkParamHeaders checks the headers that mirror a call's arguments.
func (b *backend) checkParamHeaders(h http.Header, r *request) *mcpwire.RPCError {
	tool := b.view.Tool(r.name)
	if tool == nil || !bytes.Contains(tool.InputSchema, []byte("x-mcp-header")) {
		return nil
	}
	for _, param := range b.listed(tool, mcpwire.Modern).headerParams() {
		value, present := param.Value(r.arguments)
		if present && !headerIs(h, param.Header, value) {
			return headerMismatch(param.Header)
		}
		if !present && len(h.Values(param.Header)) > 0 {
			return headerMismatch(param.Header)
		}
	}
	return nil
}

// headerIs reports whether the header occurs once, and with that value.
func headerIs(h http.Header, name, want string) bool {
	values := h.Values(name)
	if len(values) != 1 {
		return false
	}
	got, ok := mcpwire.DecodeHeader(values[0])
	return ok && got == want
}

func headerMismatch(name string) *mcpwire.RPCError {
	return rpcErrorf(mcpwire.CodeHeaderMismatch, "The header %s is missing or does not match the body.", name)
}
