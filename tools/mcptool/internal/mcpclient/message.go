package mcpclient

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// A message is one JSON-RPC message. Its members point into the bytes that were read.
type message struct {
	method                  string
	id, params, result, err json.RawMessage
}

var errNotRPC = errors.New("it is not JSON-RPC")

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// parseMessage validates and splits a message in one pass.
func parseMessage(data []byte) (m message, err error) {
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if tok, err := dec.ReadToken(); err != nil || tok.Kind() != '{' {
		return m, errNotRPC
	}
	for dec.PeekKind() == '"' {
		tok, err := dec.ReadToken()
		if err != nil {
			return m, err
		}
		key := tok.String()
		value, err := dec.ReadValue()
		if err != nil {
			return m, err
		}
		end := int(dec.InputOffset())
		raw := data[end-len(value) : end : end]
		if value.Kind() == 'n' && key != "result" { // some servers write null for an absent member
			continue
		}
		switch key {
		case "method":
			m.method = gjson.ParseBytes(raw).Str
		case "id":
			m.id = raw
		case "params":
			m.params = raw
		case "result":
			m.result = raw
		case "error":
			m.err = raw
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return m, err
	}
	empty := m.method == "" && m.result == nil && m.err == nil
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) || empty {
		return m, errNotRPC
	}
	return m, nil
}

func (m message) rpcError() *mcpwire.RPCError {
	v := gjson.ParseBytes(m.err)
	e := &mcpwire.RPCError{Code: v.Get("code").Int(), Message: v.Get("message").String()}
	if !v.IsObject() {
		e.Message = v.String()
	}
	if data := v.Get("data"); data.Exists() {
		e.Data = json.RawMessage(data.Raw)
	}
	return e
}

// envelope starts a message.
func envelope(size int) mcpwire.Object {
	return append(make(mcpwire.Object, 0, size+96), `{"jsonrpc":"2.0"`...)
}

// oneLine turns the line breaks of JSON, which can only be spacing, into spaces.
func oneLine(data []byte) []byte {
	for _, brk := range []byte{'\n', '\r'} {
		for rest := data; ; {
			i := bytes.IndexByte(rest, brk)
			if i < 0 {
				break
			}
			rest[i] = ' '
			rest = rest[i+1:]
		}
	}
	return data
}

// responseID finds the id of a response that cannot be read whole, from its ends.
func responseID(head, tail []byte) int64 {
	isObject := bytes.HasPrefix(head, []byte("{"))
	isRPC := gjson.GetBytes(head, "jsonrpc").Exists() || bytes.Contains(tail, []byte(`"jsonrpc"`))
	if !isObject || !isRPC || gjson.GetBytes(head, "method").Exists() {
		return 0
	}
	return gjson.ParseBytes((&mcpwire.LineTooLongError{Head: head, Tail: tail}).ID()).Int()
}
