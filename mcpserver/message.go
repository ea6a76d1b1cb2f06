package mcpserver

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// The methods of an [exchange].
const (
	methodCall   = "tools/call"
	methodRead   = "resources/read"
	methodPrompt = "prompts/get"
)

const (
	methodInitialize = "initialize"
	methodListen     = "subscriptions/listen"
	methodCancelled  = "notifications/cancelled"
	methodElicit     = "elicitation/create"
)

// A message is one JSON-RPC message from a client, read only as far as routing needs.
type message struct {
	version, method string
	id, params      gjson.Result
	result, failure gjson.Result
}

// parseJSON checks data once, so that all later reads can be quick. A repeated key
// in a call's arguments is left for Dispatch to refuse.
func parseJSON(data []byte) (gjson.Result, bool) {
	if !jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return gjson.Result{}, false
	}
	return gjson.ParseBytes(data), true
}

// maxBatch is small because all the answers to a batch are held until the last.
const maxBatch = 100

// overfull returns the refusal of a batch that has too many messages, or nil.
func overfull(body gjson.Result) *mcpwire.RPCError {
	if !body.IsArray() || !body.Get(strconv.Itoa(maxBatch)).Exists() {
		return nil
	}
	return rpcErrorf(mcpwire.CodeInvalidRequest, "A batch may hold at most %d messages.", maxBatch)
}

func messageOf(object gjson.Result) (m message) {
	if !object.IsObject() {
		return m
	}
	for key, value := range object.ForEach {
		switch key.Str {
		case "jsonrpc":
			m.version = value.Str
		case "method":
			m.method = value.Str
		case "id":
			m.id = value
		case "params":
			m.params = value
		case "result":
			m.result = value
		case "error":
			m.failure = value
		}
	}
	return m
}

func (m *message) hasID() bool { return m.id.Type == gjson.String || m.id.Type == gjson.Number }

// idKey is the same for every spelling of one id.
func idKey(id gjson.Result) string {
	if id.Type == gjson.String {
		return `"` + id.Str
	}
	return id.Raw
}

// A request is the params of an [exchange].
type request struct {
	method, name       string // a URI is the name of a resource
	arguments          gjson.Result
	state, answers     gjson.Result
	progressToken      string // as JSON
	client             mcpwire.Client
	modern, wellFormed bool
	// leaving, if set, ends when nobody is left to answer a question or to wait for an approval.
	leaving context.Context
}

// requestOf returns nil unless m asks for a tool, a resource or a prompt.
func requestOf(m *message) *request {
	if m.version != "2.0" || !m.hasID() || !m.params.IsObject() || m.method != methodCall && m.method != methodRead && m.method != methodPrompt {
		return nil
	}
	return parseRequest(m.method, m.params)
}

func parseRequest(method string, params gjson.Result) *request {
	r := &request{method: method}
	nameKey := "name"
	if method == methodRead {
		nameKey = "uri"
	}
	for key, value := range params.ForEach {
		switch key.Str {
		case nameKey:
			r.name = strings.Clone(value.Str) // a record that keeps it must not keep the whole message
		case "arguments":
			r.arguments = value
		case "requestState":
			r.state = value
		case "inputResponses":
			r.answers = value
		case "_meta":
			r.readMeta(value)
		}
	}
	version := r.client.Version
	r.modern = version >= mcpwire.Modern
	r.wellFormed = (version == "" || slices.Contains(mcpwire.Versions, version)) && (!r.modern || r.client.Capabilities != nil)
	return r
}

func (r *request) readMeta(meta gjson.Result) {
	var others mcpwire.Object
	for key, value := range meta.ForEach {
		switch key.Str {
		case mcpwire.MetaVersion:
			r.client.Version = value.Str
		case mcpwire.MetaCapabilities:
			r.client.Capabilities = relayable(value)
		case mcpwire.MetaClientInfo:
			if value.IsObject() {
				r.client.Info = []byte(value.Raw)
			}
		case mcpwire.MetaLogLevel:
			r.client.LogLevel = value.Str
		case "progressToken":
			if value.Type == gjson.String || value.Type == gjson.Number {
				r.progressToken = value.Raw
			}
		default:
			if key.Str != "" && !strings.HasPrefix(key.Str, mcpwire.MetaPrefix) {
				others = others.Literal(key.Str, value.Raw)
			}
		}
	}
	if others != nil {
		r.client.Meta = others.Close()
	}
}

// relayable returns those of a client's capabilities that a question can use, or
// nil if they are not an object.
func relayable(capabilities gjson.Result) []byte {
	if !capabilities.IsObject() {
		return nil
	}
	var o mcpwire.Object
	for key, value := range capabilities.ForEach {
		switch {
		case !value.IsObject():
		case key.Str == "elicitation", key.Str == "sampling":
			o = o.Literal(key.Str, value.Raw)
		case key.Str == "roots":
			o = o.Literal(key.Str, "{}") // news of changed roots is not relayed
		}
	}
	return o.Close()
}

func rpcErrorf(code int64, format string, args ...any) *mcpwire.RPCError {
	return &mcpwire.RPCError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// A frame is a message in pieces, so that a large result is not copied to be sent.
type frame [][]byte

func envelope() mcpwire.Object { return append(make(mcpwire.Object, 0, 64), `{"jsonrpc":"2.0"`...) }

// response returns the answer to the request with that id, which is JSON.
func response(id string, result []byte, failure *mcpwire.RPCError) frame {
	o := envelope().Literal("id", id)
	if failure != nil {
		data, _ := jsontree.Marshal(failure) // its data has been parsed before
		return frame{o.Raw("error", data).Close()}
	}
	return frame{o.Key("result"), oneLine(result), []byte("}")}
}

func notification(method string, params []byte) frame {
	return frame{oneLine(envelope().String("method", method).Raw("params", params).Close())}
}

// oneLine returns JSON without the line breaks that would end a message on stdio or
// in an event stream. In valid JSON they are never inside a string.
func oneLine(data []byte) []byte {
	for _, c := range []byte("\n\r") {
		if bytes.IndexByte(data, c) >= 0 {
			data = bytes.ReplaceAll(data, []byte{c}, nil)
		}
	}
	return data
}
