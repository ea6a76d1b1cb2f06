package toolcrib

import (
	"bytes"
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
	t.Handler = func(ctx context.Context, call *Call) (Result, error) {
		var in In
		dec := json.NewDecoder(bytes.NewReader(call.Input))
		dec.UseNumber()
		if err := dec.Decode(&in); err != nil {
			return Result{}, Errorf(InvalidInput, "The input does not fit the tool: %w", err)
		}
		out, err := fn(ctx, in)
		if err != nil {
			return Result{}, err
		}
		return resultOf(out)
	}
	return t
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
