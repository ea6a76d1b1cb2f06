package schema

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	location = "schema:///input"
	// stepFormat is a format that every value has. It marks references, so that
	// following one can be counted: the library has no limit of its own.
	stepFormat = "toolcrib-step"
	// A call may follow baseSteps references, and stepsPerByte more for each byte of input.
	baseSteps    = 100_000
	stepsPerByte = 2
)

// An overrun unwinds a validation that costs too much. It is the fault's message.
type overrun string

// A validator is a compiled schema.
type validator struct {
	root *jsonschema.Schema
	// Only references let the work outgrow schema times input, so only a schema
	// that has them is metered, one call at a time.
	metered bool
	mu      sync.Mutex
	steps   int
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.New("other documents are never loaded") }

// newValidator compiles a normal schema. Formats are asserted only in the user's
// own: nothing says which of them another owner enforces, or how strictly.
func newValidator(normal *jsontree.Value, formats bool) (*validator, error) {
	doc := normal.Clone()
	refs := resolve(doc)
	refs.relink(doc, nil)
	var marked []*jsontree.Value
	Walk(doc, func(_ string, s *jsontree.Value) {
		if isSecret(s) {
			s.Set("writeOnly", jsontree.NewBool(true))
		}
		if !formats {
			s.Delete("format")
		}
		s.Delete("$schema")
		s.Delete("$vocabulary")
		for _, m := range s.Members {
			if shapeOf(m.Key) == count {
				n, _ := strconv.ParseFloat(m.Value.Text, 64)
				m.Value.Text = strconv.Itoa(int(min(n, math.MaxInt32))) // the library holds counts in an int
			}
		}
		if refs[s] != nil {
			marked = append(marked, s)
		}
	})
	for _, s := range marked {
		if format := s.Get("format"); format != nil {
			conjoin(s, jsontree.NewObject().Set("format", format))
		}
		s.Set("format", jsontree.NewString(stepFormat))
	}

	c := jsonschema.NewCompiler()
	v := &validator{metered: len(marked) > 0}
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(noLoader{})
	c.UseRegexpEngine(compilePattern)
	c.AssertFormat()
	c.RegisterFormat(&jsonschema.Format{Name: stepFormat, Validate: func(any) error { v.step(); return nil }})
	err := c.AddResource(location, doc.Any())
	if err == nil {
		v.root, err = c.Compile(location)
	}
	if err != nil {
		return nil, fmt.Errorf("compiling the input schema: %w", err)
	}
	return v, nil
}

func (v *validator) step() {
	if v.steps--; v.steps < 0 {
		panic(overrun("the input is too intricate to check against this schema; nest it less deeply"))
	}
}

// run calls work with the allowance for an input of the given size.
func (v *validator) run(size int, work func()) Faults {
	if v.metered {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.steps = baseSteps + stepsPerByte*size
	}
	return guard(work)
}

// guard calls work, and returns an overrun as a fault.
func guard(work func()) (faults Faults) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case overrun:
			faults = Faults{{"", string(r)}}
		default:
			panic(r)
		}
	}()
	work()
	return nil
}

// follow returns the target of the reference in s, or nil.
func (v *validator) follow(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Ref != nil {
		v.step()
	}
	return s.Ref
}

// conjuncts returns the subschemas that a value of s must also fit.
func (v *validator) conjuncts(s *jsonschema.Schema) []*jsonschema.Schema {
	if target := v.follow(s); target != nil {
		return append([]*jsonschema.Schema{target}, s.AllOf...)
	}
	return s.AllOf
}

func accepts(s *jsonschema.Schema, value *jsontree.Value) bool { return s.Validate(value.Any()) == nil }

// childSchemas returns the subschemas that s itself has for a member, or for the
// item at index if that is not negative.
func childSchemas(s *jsonschema.Schema, key string, index int) []*jsonschema.Schema {
	var subs []*jsonschema.Schema
	switch {
	case index >= len(s.PrefixItems) && s.Items2020 != nil:
		subs = append(subs, s.Items2020)
	case index >= 0 && index < len(s.PrefixItems):
		subs = append(subs, s.PrefixItems[index])
	case index < 0:
		if sub := s.Properties[key]; sub != nil {
			subs = append(subs, sub)
		}
		for re, sub := range s.PatternProperties {
			if re.MatchString(key) {
				subs = append(subs, sub)
			}
		}
		if extra, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && subs == nil {
			subs = append(subs, extra)
		}
	}
	return subs
}
