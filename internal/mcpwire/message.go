package mcpwire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A Message is one JSON-RPC message. Its members point into the bytes that were read,
// so that what is relayed is not altered. One that is absent is nil.
type Message struct {
	JSONRPC string
	Method  string
	ID      json.RawMessage
	Params  json.RawMessage
	Result  json.RawMessage
	Error   json.RawMessage
}

// ErrNotMessage reports a text that is not one JSON-RPC message.
var ErrNotMessage = errors.New("it is not JSON-RPC")

// ParseMessage validates one JSON object and splits it, in a single pass. A repeated
// key inside a member is left for that member's reader to refuse.
func ParseMessage(data []byte) (Message, error) {
	dec := jsontree.NewDecoder(data, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	defer dec.Release()
	if tok, err := dec.ReadToken(); err != nil || tok.Kind() != '{' {
		return Message{}, ErrNotMessage
	}
	var m Message
	for dec.PeekKind() == '"' {
		tok, err := dec.ReadToken()
		if err != nil {
			return Message{}, err
		}
		key := tok.String()
		value, err := dec.ReadValue()
		if err != nil {
			return Message{}, err
		}
		end := int(dec.InputOffset())
		if value.Kind() != 'n' || key == "result" { // some peers write null for an absent member
			m.set(key, data[end-len(value):end:end])
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return Message{}, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return Message{}, ErrNotMessage
	}
	return m, nil
}

func (m *Message) set(key string, value json.RawMessage) {
	switch key {
	case "jsonrpc":
		m.JSONRPC = unquote(value)
	case "method":
		m.Method = unquote(value)
	case "id":
		m.ID = value
	case "params":
		m.Params = value
	case "result":
		m.Result = value
	case "error":
		m.Error = value
	}
}

// IsResponse reports whether the message answers a request.
func (m *Message) IsResponse() bool { return m.Method == "" && (m.Result != nil || m.Error != nil) }

// RPCError returns the error of a response. It takes one that is only a string, too.
func (m *Message) RPCError() *RPCError {
	v := gjson.ParseBytes(m.Error)
	e := &RPCError{Code: v.Get("code").Int(), Message: v.Get("message").String()}
	if !v.IsObject() {
		e.Message = v.String()
	}
	if data := v.Get("data"); data.Exists() {
		e.Data = json.RawMessage(data.Raw)
	}
	return e
}

// Envelope starts a message, with room for members of that size.
func Envelope(size int) Object {
	const overhead = 96
	return append(make(Object, 0, overhead+size), `{"jsonrpc":"2.0"`...)
}

// OneLine returns JSON without the line breaks that would end a message on stdio or
// in an event stream. In valid JSON they are never inside a string.
func OneLine(data []byte) []byte {
	for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
		if bytes.Contains(data, lineBreak) {
			data = bytes.ReplaceAll(data, lineBreak, nil)
		}
	}
	return data
}
