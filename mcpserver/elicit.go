package mcpserver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// Elicit asks the user of the MCP client to fill in a form, from within a tool's
// handler. The form's fields are those of the struct T, with the tags of
// toolcrib.Func; each must be a string, number, boolean or list of choices, and
// none may be secret.
//
// At first it returns a question, which the handler must return as its result.
// The handler then runs again from its start, and Elicit returns the validated
// answer. So ask before changing anything. A handler may ask several questions,
// each with its own message.
//
// The error is for the model: the user declined, or nobody can be asked.
func Elicit[T any](ctx context.Context, message string) (answer T, question *toolcrib.Result, err error) {
	call := toolcrib.CallFrom(ctx)
	if call == nil || !takesForms(mcpwire.ClientOf(&call.Peer)) {
		return answer, nil, toolcrib.Errorf(toolcrib.PermissionDenied,
			"The tool must ask the user %q, and this client cannot ask.", message)
	}
	shown, fields, err := formOf(reflect.TypeFor[T]())
	if err != nil {
		return answer, nil, fmt.Errorf("the form of %T: %w", answer, err)
	}

	key := fmt.Sprintf("form_%.8x", sha256.Sum256(append([]byte(message), shown...)))
	replies := repliesSoFar(call)
	reply := gjson.GetBytes(replies, key)
	if !reply.Exists() {
		state := mcpwire.Object{}.String("asked", key).Raw("answers", replies).Close()
		return answer, new(elicitation(key, form(message, shown), string(state))), nil
	}
	if reply.Get("action").Str != actionAccept {
		return answer, nil, toolcrib.Errorf(toolcrib.PermissionDenied, "The user chose not to answer %q.", message)
	}
	content, err := fields.Prepare([]byte(reply.Get("content").Raw))
	if err == nil {
		err = json.Unmarshal(fields.WithDefaults(content).Bytes(), &answer)
	}
	if err != nil {
		return answer, nil, toolcrib.Errorf(toolcrib.TransientFailure,
			"The user's answer to %q does not fit the form: %w", message, err)
	}
	return answer, nil, nil
}

// repliesSoFar returns an object of the user's replies to a call's forms, by key.
// The call's state has the earlier ones under "answers", and under "asked" the key
// of the last form, whose reply is in call.Answers.
func repliesSoFar(call *toolcrib.Call) json.RawMessage {
	state := gjson.Parse(call.State)
	var replies mcpwire.Object
	for key, reply := range state.Get("answers").ForEach {
		replies = replies.Literal(key.Str, reply.Raw)
	}
	if asked := state.Get("asked").Str; asked != "" {
		if reply := gjson.GetBytes(call.Answers.In(mcpwire.Protocol), asked); reply.IsObject() {
			replies = replies.Literal(asked, reply.Raw)
		}
	}
	return replies.Close()
}

// formOf returns the schema that the client is shown, and the one that validates its answer.
func formOf(t reflect.Type) (shown []byte, fields *schema.Schema, err error) {
	inferred, err := schema.Infer(t)
	if err != nil {
		return nil, nil, err
	}
	fields, err = schema.Compile(inferred)
	if err != nil {
		return nil, nil, err
	}
	root := fields.Normal().Clone()
	root.Delete("additionalProperties")
	for _, field := range root.Get("properties").Fields() {
		// The type of a pointer is [T, "null"], and a form has no use for null.
		if types := field.Value.Get("type").Elems(); len(types) == 2 {
			field.Value.Set("type", types[0])
		}
		if schema.IsSecret(field.Value) {
			return nil, nil, fmt.Errorf("%s is a secret, which the protocol forbids a form to ask for", field.Key)
		}
		if !fitsForm(field.Value) {
			return nil, nil, fmt.Errorf("%s is not a string, number, boolean or list of choices", field.Key)
		}
	}
	return root.Bytes(), fields, nil
}

// fitsForm reports whether a form can have a field with that schema.
func fitsForm(field *jsontree.Value) bool {
	switch field.Get("type").Str() {
	case "string", "integer", "number", "boolean":
		return true
	case "array":
		return field.Get("items").Get("enum").Is(jsontree.Array)
	}
	return false
}
