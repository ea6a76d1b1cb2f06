package schema

import (
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	maxBytes = 4 << 20
	// maxDepth leaves room for the request around a schema, within jsontree.MaxDepth.
	maxDepth = 128
	// maxPath bounds the keys that lead to one place, which each walk spells out.
	maxPath = 8 << 10
	// maxExpansion bounds the subschemas of a schema, and those that apply to one value
	// once references are followed. Forty definitions that each use the next one twice make a trillion.
	maxExpansion = 20_000
	// MaxValues bounds an input, of which each value may be a fault.
	MaxValues = 250_000
)

// Oversized says why s is too large to be judged or used, or returns nil.
func Oversized(s *jsontree.Value) Faults {
	switch {
	case s.Deeper(maxDepth):
		return Faults{{"", fmt.Sprintf("the schema is nested more than %d levels deep", maxDepth)}}
	case longerPath(s, maxPath):
		return Faults{{"", fmt.Sprintf("the keys that lead to one place in the schema have more than %d bytes", maxPath)}}
	case subschemas(s) > maxExpansion:
		return Faults{{"", fmt.Sprintf("the schema has more than %d subschemas", maxExpansion)}}
	}
	return nil
}

func longerPath(v *jsontree.Value, room int) bool {
	return room < 0 ||
		slices.ContainsFunc(v.Elems(), func(item *jsontree.Value) bool { return longerPath(item, room) }) ||
		slices.ContainsFunc(v.Fields(), func(m jsontree.Member) bool { return longerPath(m.Value, room-len(m.Key)) })
}

func subschemas(s *jsontree.Value) int {
	n := 1
	for _, m := range s.Fields() {
		eachSubschema(m, func(_ string, sub *jsontree.Value) { n += subschemas(sub) })
	}
	return n
}

// An overrun is the panic that stops work which costs too much, since the validator
// has no other way to be stopped. Its text is the fault's message.
type overrun string

// catchOverrun calls work, and returns an overrun as a fault.
func catchOverrun(work func()) (faults Faults) {
	defer func() {
		r := recover()
		if message, ok := r.(overrun); ok {
			faults = Faults{{"", string(message)}}
		} else if r != nil {
			panic(r)
		}
	}()
	work()
	return nil
}

// An Overrun is the error of an input that would cost too much to judge, and so may well be valid.
type Overrun struct{ Faults }

// Unwrap returns the fault, which is written for the model.
func (o Overrun) Unwrap() error { return o.Faults }
