package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// Ask is like [Agent.Send], and has the model answer with a T, a struct tagged as
// for [toolcrib.Func]. If the run pauses first, the error is [ErrNoAnswer]; call
// [Answer] on the run once it is resumed.
func Ask[T any](ctx context.Context, a *Agent, id, text string) (T, *Run, error) {
	var none T
	inferred, err := schema.Infer(reflect.TypeFor[T]())
	if err != nil {
		return none, nil, fmt.Errorf("the type of the answer: %w", err)
	}
	run, err := a.SendMessage(ctx, id, &Message{Text: text, AnswerSchema: inferred})
	if err != nil {
		return none, run, err
	}
	answer, err := Answer[T](run)
	return answer, run, err
}

// ErrNoAnswer reports that a run has not ended in an answer.
var ErrNoAnswer = errors.New("the run has no answer")

// Answer decodes the final answer to a message that had an AnswerSchema, after checking
// it against the whole schema, of which the API enforces only part.
func Answer[T any](run *Run) (T, error) {
	var answer T
	if run.Status != Done {
		return answer, fmt.Errorf("%w: it is %s", ErrNoAnswer, run.Status)
	}
	value, err := run.checkedAnswer()
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(value, &answer)
	return answer, err
}

// CheckAnswer checks the answer as [Answer] does, if the message had an AnswerSchema.
func (r *Run) CheckAnswer() error {
	if r.schema == nil {
		return nil
	}
	_, err := r.checkedAnswer()
	return err
}

// checkedAnswer returns the run's text, with the schema's defaults, if it fits the schema.
func (r *Run) checkedAnswer() ([]byte, error) {
	compiled, err := schema.Compile(r.schema)
	if err != nil {
		return nil, err
	}
	if !json.Valid([]byte(r.Text)) {
		return nil, errors.New("the answer is not JSON")
	}
	value, err := compiled.Prepare([]byte(r.Text))
	if err != nil {
		return nil, fmt.Errorf("the answer does not fit its schema: %w", err)
	}
	return compiled.WithDefaults(value).Bytes(), nil
}

// answerFormat returns the form of a schema that the API can enforce.
func answerFormat(raw json.RawMessage) (json.RawMessage, error) {
	if kind := wire.Type(wire.Tree(raw)); kind != "" && kind != "object" {
		return nil, fmt.Errorf("the schema of the answer has the type %q; make that a property of an object", kind)
	}
	compiled, err := schema.Compile(raw)
	if err != nil {
		return nil, fmt.Errorf("the schema of the answer: %w", err)
	}
	strict, _, err := schema.Strict(compiled.Offered())
	if err != nil {
		return nil, fmt.Errorf("the schema of the answer: %w", err)
	}
	return strict, nil
}
