package toolcrib

import (
	"encoding/json"
	"hash/maphash"
	"slices"
)

// A Protocol names a wire format that this package does not know.
type Protocol string

// Wire is a value in one protocol's own form. A door that speaks the protocol
// uses it in place of the neutral fields beside it, so that nothing is lost.
type Wire struct {
	Protocol Protocol        `json:"protocol"`
	JSON     json.RawMessage `json:"json"`

	// standsFor is a hash of the neutral fields that say the same, or zero if not known.
	standsFor uint64
}

// In returns the JSON if it is in protocol p, and otherwise nil.
func (w Wire) In(p Protocol) json.RawMessage {
	if w.Protocol != p {
		return nil
	}
	return w.JSON
}

// WithWire returns the result with w as its form in a protocol. A source calls it
// last. If anyone changes the result afterwards, Dispatch drops w.
func (r Result) WithWire(w Wire) Result {
	r.Wire = w
	r.Wire.standsFor = 0
	return r.bindWires()
}

// WithWire is like [Result.WithWire] for one block.
func (b Block) WithWire(w Wire) Block {
	b.Wire = w
	b.Wire.standsFor = b.hash()
	return b
}

// bindWires ties each wire form that is not yet tied to what now stands beside it.
func (r Result) bindWires() Result {
	unbound := func(b Block) bool { return len(b.Wire.JSON) > 0 && b.Wire.standsFor == 0 }
	if slices.ContainsFunc(r.Content, unbound) {
		r.Content = slices.Clone(r.Content)
		for i, b := range r.Content {
			if unbound(b) {
				r.Content[i] = b.WithWire(b.Wire)
			}
		}
	}
	if len(r.Wire.JSON) > 0 && r.Wire.standsFor == 0 {
		r.Wire.standsFor = r.hash()
	}
	return r
}

// withoutStaleWires drops each wire form that no longer says what the neutral
// fields say. Otherwise a client would get the original of a redacted text.
func (r Result) withoutStaleWires() Result {
	if len(r.Wire.JSON) > 0 && r.Wire.standsFor == r.hash() {
		return r
	}
	r.Wire = Wire{}
	stale := func(b Block) bool { return len(b.Wire.JSON) > 0 && b.Wire.standsFor != b.hash() }
	if !slices.ContainsFunc(r.Content, stale) {
		return r
	}
	r.Content = slices.Clone(r.Content)
	for i, b := range r.Content {
		if stale(b) {
			r.Content[i] = b.withoutWire()
		}
	}
	return r
}

// withoutWire returns a block in its neutral form, which for an opaque one is a text.
func (b Block) withoutWire() Block {
	if b.Type == OpaqueBlock {
		return Text(b.String())
	}
	b.Wire = Wire{}
	return b
}

var wireSeed = maphash.MakeSeed()

// hash covers all that a result says, apart from its own wire form.
func (r Result) hash() uint64 {
	type fields struct {
		blocks     uint64
		structured uint64
		kind       Kind
		message    string
		question   uint64
	}
	f := fields{structured: maphash.Bytes(wireSeed, r.Structured)}
	for _, b := range r.Content {
		f.blocks = maphash.Comparable(wireSeed, [3]uint64{f.blocks, b.hash(), uint64(len(b.Wire.JSON))})
	}
	if r.Err != nil {
		f.kind = r.Err.Kind
		f.message = r.Err.Message
	}
	if r.Question != nil {
		f.question = maphash.Bytes(wireSeed, r.Question.Requests.JSON)
	}
	return nonzero(maphash.Comparable(wireSeed, f))
}

// hash covers all that a block says, apart from its wire form.
func (b Block) hash() uint64 {
	type fields struct {
		texts     [5]string
		data      uint64
		assistant bool
	}
	return nonzero(maphash.Comparable(wireSeed, fields{
		texts:     [5]string{string(b.Type), b.Text, b.MIMEType, b.Title, b.URI},
		data:      maphash.Bytes(wireSeed, b.Data),
		assistant: b.Assistant,
	}))
}

func nonzero(hash uint64) uint64 { return max(hash, 1) }
