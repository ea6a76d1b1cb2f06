// Package schema does all that toolcrib does with a tool's JSON Schema: it infers
// one from a Go type, adapts it to what the Messages API accepts, makes it
// strict, and repairs and validates input against it.
package schema

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A Fault is one thing wrong with a schema or an input. Path is a JSON pointer
// into a schema, or for an input a path like items[2].id; it is empty for the whole.
type Fault struct{ Path, Message string }

// Faults is an error that lists all that is wrong.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.Message
		if f.Path != "" {
			lines[i] = f.Path + ": " + f.Message
		}
	}
	return strings.Join(lines, "; ")
}

func (fs *Faults) addf(path, format string, args ...any) {
	*fs = append(*fs, Fault{path, fmt.Sprintf(format, args...)})
}

// A Schema is a tool's input schema in its two forms: the original, which judges
// calls, and the one offered to the model. It is safe for concurrent use.
type Schema struct {
	normal   *jsontree.Value
	offered  []byte
	note     string
	keys     renames
	secrets  bool
	defaults bool
	// validator compiles on first use: most tools of a large set are never called.
	validator func() (*validator, error)
}

// Compile reads the user's own schema. A mistake is a [Faults] error; only what is
// valid JSON Schema yet refused by the API is rewritten. No bytes mean no arguments.
func Compile(raw []byte) (*Schema, error) { return build(raw, true) }

// Adapt reads someone else's schema, and mends what can be mended with its meaning
// kept. The error, a [Faults], means that the schema is hopeless.
func Adapt(raw []byte) (*Schema, error) { return build(raw, false) }

func build(raw []byte, own bool) (*Schema, error) {
	root, faults := read(raw, own)
	if faults != nil {
		return nil, faults
	}
	faults = normalize(root, own)
	if faults != nil {
		return nil, faults
	}
	s := &Schema{normal: root}
	faults = Oversized(root)
	if faults != nil { // mending may have made definitions of what lay under unknown keywords
		return nil, faults
	}
	if own {
		faults = checkRequiredNames(root)
		if faults != nil {
			return nil, faults
		}
	}
	Walk(root, func(_ string, sub *jsontree.Value) {
		s.secrets = s.secrets || IsSecret(sub)
		s.defaults = s.defaults || sub.Get("default") != nil
	})
	s.validator = sync.OnceValues(func() (*validator, error) { return newValidator(root, own) })
	faults = s.offer()
	if faults != nil {
		return nil, faults
	}
	if own && s.defaults {
		faults = s.checkDefaults()
		if faults != nil {
			return nil, faults
		}
	}
	return s, nil
}

func read(raw []byte, own bool) (*jsontree.Value, Faults) {
	if len(raw) > maxBytes {
		return nil, Faults{{"", fmt.Sprintf("the schema is larger than %d MiB", maxBytes>>20)}}
	}
	raw = bytes.TrimSpace(raw)
	if len(raw) == 0 || string(raw) == "null" || !own && string(raw) == "true" {
		raw = []byte(`{"type":"object","properties":{}}`)
	}
	root, err := jsontree.Parse(raw)
	switch {
	case err != nil:
		return nil, Faults{{"", "the schema is not JSON: " + err.Error()}}
	case !own && root.Is(jsontree.String):
		return read([]byte(root.Text), own) // encoded twice
	case !root.Is(jsontree.Object):
		return nil, Faults{{"", "the schema must be a JSON object, not " + article(root.Kind.String())}}
	}
	return root, Oversized(root)
}

// Offered returns the schema that the model sees, as compact JSON. A sound schema
// keeps its keys, their order and its digits. The caller must not change the bytes.
func (s *Schema) Offered() []byte { return s.offered }

// Note returns what the offered schema could not express, as text for the end of
// the tool's description, or "".
func (s *Schema) Note() string { return s.note }

// Normal returns the original as valid draft 2020-12, with its own keys. The
// caller must not change it.
func (s *Schema) Normal() *jsontree.Value { return s.normal }
