package mcpserver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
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
		return answer, nil, toolcrib.Errorf(toolcrib.PermissionDenied, "The tool must ask the user %q, and this client cannot ask.", message)
	}
	shown, fields, err := formOf(reflect.TypeFor[T]())
	if err != nil {
		return answer, nil, fmt.Errorf("the form of %T: %w", answer, err)
	}

	// The state holds the earlier answers, and the key of the one that was asked for last.
	state := gjson.Parse(call.State)
	answers := mcpwire.Object{}
	key := fmt.Sprintf("form_%.8x", sha256.Sum256(append([]byte(message), shown...)))
	var reply gjson.Result
	keep := func(k string, value gjson.Result) {
		if answers = answers.Literal(k, value.Raw); k == key {
			reply = value
		}
	}
	for k, value := range state.Get("answers").ForEach {
		keep(k.Str, value)
	}
	if asked := state.Get("asked").Str; asked != "" {
		if value := gjson.GetBytes(call.Answers.In(mcpwire.Protocol), asked); value.IsObject() {
			keep(asked, value)
		}
	}

	if !reply.Exists() {
		next := mcpwire.Object{}.String("asked", key).Raw("answers", answers.Close()).Close()
		return answer, new(elicitation(key, form(message, shown), string(next))), nil
	}
	if reply.Get("action").Str != "accept" {
		return answer, nil, toolcrib.Errorf(toolcrib.PermissionDenied, "The user chose not to answer %q.", message)
	}
	content, err := fields.Prepare([]byte(reply.Get("content").Raw))
	if err == nil {
		err = json.Unmarshal(fields.WithDefaults(content).Bytes(), &answer)
	}
	if err != nil {
		return answer, nil, toolcrib.Errorf(toolcrib.TransientFailure, "The user's answer to %q does not fit the form: %w", message, err)
	}
	return answer, nil, nil
}

// formOf returns the schema that the client is shown, and the one that judges its answer.
func formOf(t reflect.Type) (shown []byte, fields *schema.Schema, err error) {
	inferred, err := schema.Infer(t)
	if err == nil {
		fields, err = schema.Compile(inferred)
	}
	if err != nil {
		return nil, nil, err
	}
	root := fields.Normal().Clone()
	root.Delete("additionalProperties")
	for _, field := range root.Get("properties").Fields() {
		s := field.Value
		if types := s.Get("type").Elems(); len(types) == 2 { // a pointer, whose null a form has no use for
			s.Set("type", types[0])
		}
		switch kind := s.Get("type").Str(); {
		case s.Get("writeOnly").True(), s.Get("format").Str() == "password":
			return nil, nil, fmt.Errorf("%s is a secret, which the protocol forbids a form to ask for", field.Key)
		case kind == "string", kind == "integer", kind == "number", kind == "boolean":
		case kind == "array" && s.Get("items").Get("enum").Is(jsontree.Array):
		default:
			return nil, nil, fmt.Errorf("%s is not a string, number, boolean or list of choices", field.Key)
		}
	}
	return root.Bytes(), fields, nil
}

// Log sends a message from a tool's handler to the MCP client that waits for the
// call, if there is one and it wants messages of that level.
func Log(ctx context.Context, level slog.Level, message string) {
	call := toolcrib.CallFrom(ctx)
	if call == nil || call.OnLog == nil {
		return
	}
	name := "debug"
	switch {
	case level >= slog.LevelError:
		name = "error"
	case level >= slog.LevelWarn:
		name = "warning"
	case level >= slog.LevelInfo:
		name = "info"
	}
	call.OnLog(mcpwire.Wire(mcpwire.Object{}.String("level", name).String("logger", call.Tool).String("data", message).Close()))
}
