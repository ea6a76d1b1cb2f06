package toolcrib

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// Func makes a tool of a typed function. The input schema is inferred from the
// struct In as encoding/json would decode it, with these field tags:
//
//	desc:"Order id, e.g. ord_8a31."  enum:"damaged,late"  format:"date"  pattern:"^ord_"
//	min:"1"  max:"100"  default:"10"  example:"ord_8a31"  required:"false"  secret:"true"
//
// A field is required unless it is a pointer, has a default, or is tagged
// omitempty or omitzero. A secret field is masked in the audit trail.
//
// A string result is sent as text, and a [Result], [Block] or []Block as it is.
// Anything else is encoded as JSON. [New] reports a mistake in In. To write the
// schema yourself, use [Raw].
func Func[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) Tool {
	t := Tool{Name: name, Description: description}
	t.InputSchema, t.err = schema.Infer(reflect.TypeFor[In]())
	if fn == nil {
		return t
	}
	t.tryDecoding = func(input []byte) *Error {
		_, invalid := decodeInput[In](input)
		return invalid
	}
	t.Handler = func(ctx context.Context, call *Call) (Result, error) {
		in, invalid := decodeInput[In](call.Input)
		if invalid != nil {
			return Result{}, invalid
		}
		out, err := fn(ctx, in)
		if err != nil {
			return Result{}, err
		}
		return resultOf(out)
	}
	return t
}

func decodeInput[In any](input []byte) (In, *Error) {
	var in In
	if err := schema.Decode(input, &in); err != nil {
		return in, failure(InvalidInput, "The input does not fit the tool: %w", err)
	}
	return in, nil
}

// Raw makes a tool of a JSON Schema and a handler that takes the input as
// bytes. To have the schema inferred, use [Func].
func Raw(name, description, inputSchema string, handler Handler) Tool {
	return Tool{Name: name, Description: description, InputSchema: json.RawMessage(inputSchema), Handler: handler}
}

func resultOf(out any) (Result, error) {
	switch out := out.(type) {
	case Result:
		return out, nil
	case *Result:
		if out == nil {
			return Result{}, nil
		}
		return *out, nil
	case Block:
		return Result{Content: []Block{out}}, nil
	case []Block:
		return Result{Content: out}, nil
	case string:
		return TextResult(out), nil
	}
	data, err := jsontree.Marshal(out)
	if err != nil {
		return Result{}, fmt.Errorf("encoding the result: %w", err)
	}
	return Result{Structured: data}, nil
}
