// Package elicit lets a plain reply answer a tool's question. Tools ask in the
// form of MCP's elicitation, whichever door their call came through.
package elicit

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// Protocol is that of questions and answers.
const Protocol = "mcp"

// FormClient describes a client that can fill in forms, and do nothing else.
const FormClient = `{"protocolVersion":"2026-07-28","capabilities":{"elicitation":{"form":{}}}}`

// A Form is one question for the user.
type Form struct {
	Key     string // under which its answer goes back
	Message string
	Schema  json.RawMessage // of an object with the form's fields
}

// First returns the first form among a tool's requests. A tool that made several
// requests asks again for those that were not answered.
func First(requests []byte) (Form, bool) {
	for key, request := range gjson.ParseBytes(requests).ForEach {
		fields := request.Get("params.requestedSchema")
		if request.Get("method").Str == "elicitation/create" && fields.IsObject() {
			return Form{Key: key.Str, Message: request.Get("params.message").Str, Schema: json.RawMessage(fields.Raw)}, true
		}
	}
	return Form{}, false
}

// Accept returns the answers that fill in the form. reply is a JSON object of its
// fields or, if it has at most one, that field's value as text.
func (f Form) Accept(reply string) (json.RawMessage, error) {
	fields, err := schema.Adapt(f.Schema)
	if err != nil {
		return nil, fmt.Errorf("the form cannot be used: %w", err)
	}
	content := []byte(reply)
	if isObject := strings.HasPrefix(strings.TrimSpace(reply), "{") && json.Valid(content); !isObject {
		properties := fields.Normal().Get("properties").Fields()
		if len(properties) > 1 {
			return nil, errors.New("the form has several fields, so its answer is a JSON object")
		}
		object := jsontree.NewObject()
		for _, only := range properties {
			object.Set(only.Key, jsontree.NewString(reply)) // repair makes a number or boolean of it
		}
		content = object.Bytes()
	}
	valid, err := fields.Prepare(content)
	if err != nil {
		return nil, fmt.Errorf("the answer does not fit the form:\n%w", err)
	}
	return f.answer(jsontree.NewObject().Set("action", jsontree.NewString("accept")).Set("content", valid)), nil
}

// Decline returns the answers of a user who will not fill in the form.
func (f Form) Decline() json.RawMessage {
	return f.answer(jsontree.NewObject().Set("action", jsontree.NewString("decline")))
}

func (f Form) answer(result *jsontree.Value) json.RawMessage {
	return jsontree.NewObject().Set(f.Key, result).Bytes()
}
