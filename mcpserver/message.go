package mcpserver

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

func isRequest(m *mcpwire.Message) bool {
	return m.JSONRPC == "2.0" && m.Method != "" && isID(gjson.ParseBytes(m.ID))
}

func isNotification(m *mcpwire.Message) bool {
	return m.JSONRPC == "2.0" && m.Method != "" && m.ID == nil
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

// pieces are a message that is sent without being joined, since a result may be large.
type pieces [][]byte

func (p pieces) size() (size int64) {
	for _, piece := range p {
		size += int64(len(piece))
	}
	return size
}

func encodeResult(id gjson.Result, result []byte) pieces {
	start := mcpwire.Envelope(len(id.Raw)).Literal("id", id.Raw).Key("result")
	return pieces{start, mcpwire.OneLine(result), []byte("}")}
}

// encodeError uses the id null in place of a value that is not an id.
func encodeError(id gjson.Result, failure *mcpwire.RPCError) []byte {
	rawID := "null"
	if isID(id) {
		rawID = id.Raw
	}
	data, _ := jsontree.Marshal(failure) // its Data is valid JSON, and nothing else can fail
	return mcpwire.OneLine(mcpwire.Envelope(len(data)).Literal("id", rawID).Raw("error", data).Close())
}

func encodeRequest(id, method string, params []byte) []byte {
	return mcpwire.OneLine(mcpwire.Envelope(len(params)).String("id", id).String("method", method).Raw("params", params).Close())
}

func encodeNotification(method string, params []byte) []byte {
	return mcpwire.OneLine(mcpwire.Envelope(len(params)).String("method", method).Raw("params", params).Close())
}

func rpcErrorf(code int64, format string, args ...any) *mcpwire.RPCError {
	return &mcpwire.RPCError{Code: code, Message: fmt.Sprintf(format, args...)}
}
