package mcpserver

import (
	"bytes"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// A message is one JSON-RPC message from a client. Its parts stay the client's own
// bytes, so that what is relayed is not altered.
type message struct {
	jsonrpc string
	method  string
	id      gjson.Result
	params  gjson.Result
	result  gjson.Result
	failure gjson.Result
}

// parseJSON validates data, which gjson does not. A repeated key in a call's
// arguments is left for Dispatch to refuse.
func parseJSON(data []byte) (gjson.Result, bool) {
	if !jsontree.Valid(data) {
		return gjson.Result{}, false
	}
	return gjson.ParseBytes(data), true
}

// messageOf returns the zero message for a value that is not an object.
func messageOf(value gjson.Result) *message {
	m := &message{}
	if !value.IsObject() {
		return m
	}
	for key, member := range value.ForEach {
		switch key.Str {
		case "jsonrpc":
			m.jsonrpc = member.Str
		case "method":
			m.method = member.Str
		case "id":
			m.id = member
		case "params":
			m.params = member
		case "result":
			m.result = member
		case "error":
			m.failure = member
		}
	}
	return m
}

func (m *message) isRequest() bool {
	return m.jsonrpc == "2.0" && m.method != "" && isID(m.id)
}

func (m *message) isNotification() bool {
	return m.jsonrpc == "2.0" && m.method != "" && m.id.Type == gjson.Null
}

func (m *message) isResponse() bool {
	return m.method == "" && (m.result.Exists() || m.failure.Exists())
}

// isID reports whether a value can be the id of a request, or a progress token.
func isID(value gjson.Result) bool {
	return value.Type == gjson.String || value.Type == gjson.Number
}

// idKey is the same for every spelling of one id.
func idKey(id gjson.Result) string {
	if id.Type == gjson.String {
		return `"` + id.Str
	}
	return id.Raw
}

// envelope starts a message, with room for members of that size.
func envelope(size int) mcpwire.Object {
	const overhead = 64
	return make(mcpwire.Object, 0, overhead+size).String("jsonrpc", "2.0")
}

func encodeResult(id gjson.Result, result []byte) []byte {
	return oneLine(envelope(len(id.Raw)+len(result)).Literal("id", id.Raw).Raw("result", result).Close())
}

// encodeError uses the id null in place of a value that is not an id.
func encodeError(id gjson.Result, failure *mcpwire.RPCError) []byte {
	rawID := "null"
	if isID(id) {
		rawID = id.Raw
	}
	data, _ := jsontree.Marshal(failure) // its Data is valid JSON, and nothing else can fail
	return oneLine(envelope(len(data)).Literal("id", rawID).Raw("error", data).Close())
}

func encodeRequest(id, method string, params []byte) []byte {
	return oneLine(envelope(len(params)).String("id", id).String("method", method).Raw("params", params).Close())
}

func encodeNotification(method string, params []byte) []byte {
	return oneLine(envelope(len(params)).String("method", method).Raw("params", params).Close())
}

// oneLine returns JSON without the line breaks that would end a message on stdio or
// in an event stream. In valid JSON they are never inside a string.
func oneLine(data []byte) []byte {
	for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
		if bytes.Contains(data, lineBreak) {
			data = bytes.ReplaceAll(data, lineBreak, nil)
		}
	}
	return data
}

func rpcErrorf(code int64, format string, args ...any) *mcpwire.RPCError {
	return &mcpwire.RPCError{Code: code, Message: fmt.Sprintf(format, args...)}
}
