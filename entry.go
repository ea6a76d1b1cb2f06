package toolcrib

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/facts"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// An Entry is a tool as a [Crib] holds it: as its author wrote it, except that
// Name is valid and unique and Effect and AllowedCallers are set. Do not change one.
type Entry struct {
	Tool
	// OriginalName is the name that the source gave.
	OriginalName string
	// Offer is the definition as a model sees it.
	Offer Offer
	// Content is set if the entry is no tool, and stands for reading resources or prompts.
	Content *Content

	schema *schema.Schema
	digest func() string
	finder func() *facts.Finder
	exempt bool // from policy
	// punctual says that the handler is sure to return when its context ends.
	punctual bool
	// declared says that a client brought the tool, so no other process knows it.
	declared bool
	// handedOver says that the entry stands in for a tool during one [Door.Admit].
	handedOver bool
}

// An Offer is a definition in the form that a model's provider accepts.
type Offer struct {
	Description   string
	InputSchema   json.RawMessage
	InputExamples []json.RawMessage
}

// Digest identifies the definition. Approvals and grants are bound to it.
func (e *Entry) Digest() string { return e.digest() }

// MayNamePlaces reports whether a call to the tool can have the facts paths or hosts.
func (e *Entry) MayNamePlaces() bool { return e.Inspect != nil || e.finder() != nil }

// NormalSchema returns the input schema as JSON Schema 2020-12, with the
// author's keys: the schema of the input that policy and the handler see.
func (e *Entry) NormalSchema() json.RawMessage { return e.schema.Normal().Bytes() }

// newEntry checks one tool. Its errors name the tool.
func newEntry(t Tool, nameLimit int) (*Entry, error) {
	e := &Entry{Tool: t, OriginalName: t.Name}
	e.Effect = cmp.Or(t.Effect, Write)
	e.AllowedCallers = cmp.Or(t.AllowedCallers, Direct)
	if err := e.check(nameLimit); err != nil {
		return nil, &DefinitionError{Tool: t.Name, Err: err}
	}
	if err := e.compile(); err != nil {
		return nil, &DefinitionError{Tool: t.Name, Err: err}
	}
	e.finder = sync.OnceValue(func() *facts.Finder { return facts.NewFinder(e.schema.Normal(), t.PathFields, t.HostFields) })
	e.digest = sync.OnceValue(func() string {
		return digestOf(t.Service, t.Name, t.Description, string(e.Effect), t.Revision, string(e.schema.Normal().Canonical()))
	})
	return e, nil
}

// A DefinitionError is a mistake in a tool's definition.
type DefinitionError struct {
	Tool string
	Err  error
}

func (e *DefinitionError) Error() string { return fmt.Sprintf("tool %q: %v", e.Tool, e.Err) }

func (e *DefinitionError) Unwrap() error { return e.Err }

func (e *Entry) check(nameLimit int) error {
	switch {
	case e.err != nil:
		return e.err
	case e.Name == "":
		return errors.New("it has no name")
	case !e.Foreign && validName(e.Name, nameLimit) != e.Name:
		return fmt.Errorf("a name has at most %d letters, digits, _ and -, such as %q", nameLimit, validName(e.Name, nameLimit))
	case e.Handler == nil:
		return errors.New("it has no handler")
	case !slices.Contains([]Effect{Read, Write, Destructive}, e.Effect):
		return fmt.Errorf("effect %q is not read, write or destructive", e.Effect)
	case !slices.Contains([]Action{"", Allow, Ask, Deny}, e.Default):
		return fmt.Errorf("default %q is not allow, ask or deny", e.Default)
	case !slices.Contains([]Reach{Direct, FromCode, DirectOrCode}, e.AllowedCallers):
		return fmt.Errorf("allowed callers %q is not direct, code or both", e.AllowedCallers)
	case e.Timeout < 0, e.MaxDeferral < 0:
		return errors.New("its timeout is negative")
	case !e.Foreign && len(e.OutputSchema) > 0 && !json.Valid(e.OutputSchema):
		return errors.New("its output schema is not JSON")
	}
	return nil
}

func (e *Entry) compile() (err error) {
	compile := schema.Compile
	if e.Foreign {
		compile = schema.Adapt
	}
	e.schema, err = compile(e.InputSchema)
	if err != nil {
		return fmt.Errorf("input schema: %w", err)
	}
	if err := facts.CheckFields(e.schema.Normal(), slices.Concat(e.PathFields, e.HostFields)); err != nil {
		return err
	}
	e.Offer = Offer{Description: e.Description, InputSchema: e.schema.Offered()}
	if len(e.InputSchema) == 0 {
		e.InputSchema = e.Offer.InputSchema
	}
	if note := e.schema.Note(); note != "" {
		e.Offer.Description = strings.TrimSpace(e.Description + "\n\n" + note)
	}
	for i, example := range e.InputExamples {
		input, err := e.schema.Prepare(example)
		if err == nil {
			e.Offer.InputExamples = append(e.Offer.InputExamples, e.schema.OfferInput(input).Bytes())
		} else if !e.Foreign { // another author's bad example costs only itself
			return fmt.Errorf("input_examples[%d]: %w", i, err)
		}
	}
	return nil
}

// marksSecrets reports whether the input schema marks a field as secret.
func (e *Entry) marksSecrets() (found bool) {
	schema.Walk(e.schema.Normal(), func(_ string, s *jsontree.Value) {
		found = found || schema.IsSecret(s)
	})
	return found
}

// digestOf hashes a list of strings.
func digestOf(parts ...string) string {
	var joined []byte
	for _, part := range parts {
		joined = fmt.Appendf(joined, "%d:%s", len(part), part)
	}
	return shortHash(joined)
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func (e *Entry) offersSameAs(other *Entry) bool {
	return e.Name == other.Name &&
		e.Digest() == other.Digest() &&
		slices.Equal(e.Wire.JSON, other.Wire.JSON) &&
		slices.Equal(e.OnlyFor, other.OnlyFor)
}
