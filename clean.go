package toolcrib

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/cut"
)

// maxResult is the hard cap on a result. Doors fit results further, to their readers.
const maxResult = 32 << 20

// clean makes a result safe to hand on: well-formed, without secrets, and within
// the cap. It changes nothing that the handler may still hold.
func (c *core) clean(r Result) Result {
	if !r.wellFormed() {
		return Result{Err: c.internal("The tool", errors.New("its result holds raw JSON that is not valid"))}
	}
	if r.Err != nil {
		err := *r.Err
		if advice[err.Kind] == "" {
			err.Kind = Internal
		}
		err.Message = cut.Short(c.masker.String(err.Message), maxResult)
		r.Err = &err
	}
	if !c.masker.Empty() {
		r.Structured, r.Wire.JSON = c.masker.JSON(r.Structured), c.masker.JSON(r.Wire.JSON)
		r.Content = slices.Clone(r.Content)
		for i := range r.Content {
			b := &r.Content[i]
			b.Text, b.Title, b.URI = c.masker.String(b.Text), c.masker.String(b.Title), c.masker.String(b.URI)
			b.Data, b.Wire.JSON = c.masker.Bytes(b.Data), c.masker.JSON(b.Wire.JSON)
		}
		if r.Question != nil {
			q := *r.Question
			q.Requests.JSON = c.masker.JSON(q.Requests.JSON)
			r.Question = &q
		}
	}
	return r.capped()
}

// wellFormed checks the raw JSON that a handler wrote itself. A result with a
// wire form was parsed by its source.
func (r Result) wellFormed() bool {
	valid := func(raw []byte) bool {
		return len(raw) == 0 || jsontext.Value(raw).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
	return len(r.Wire.JSON) > 0 ||
		valid(r.Structured) && !slices.ContainsFunc(r.Content, func(b Block) bool { return !valid(b.Wire.JSON) })
}

func (r Result) capped() Result {
	size := len(r.Structured)
	for _, b := range r.Content {
		size += max(len(b.Text)+len(b.Data), len(b.Wire.JSON))
	}
	if size <= maxResult && len(r.Wire.JSON) <= 2*maxResult {
		return r
	}
	text := Result{Content: r.Content, Structured: r.Structured}.Text()
	return Result{Err: r.Err, Untrusted: r.Untrusted, Content: []Block{
		Text(cut.Head(text, maxResult)),
		Text(fmt.Sprintf("[The result had %d bytes, over the limit of %d. Only text up to the limit was kept; ask for less.]", size, maxResult)),
	}}
}

// withNote puts a remark ahead of the result, which it must not hide.
func (r Result) withNote(note string) Result {
	r.Content = append([]Block{Text(note)}, Result{Content: r.Content, Structured: r.Structured}.Blocks()...)
	r.Wire = Wire{}
	return r
}

// measure returns the size and the SHA-256 of a result's texts and data, in order.
func (r Result) measure() (size int, digest string) {
	h := sha256.New()
	for _, b := range r.Blocks() {
		h.Write(unsafe.Slice(unsafe.StringData(b.Text), len(b.Text))) //nolint:gosec // a hash only reads, and a copy costs as much again
		h.Write(b.Data)
		size += len(b.Text) + len(b.Data)
	}
	return size, string(hex.AppendEncode(make([]byte, 0, 2*sha256.Size), h.Sum(make([]byte, 0, sha256.Size))))
}

// masked returns a peer that hears no secrets.
func (c *core) masked(p Peer) Peer {
	if onProgress := p.OnProgress; onProgress != nil {
		p.OnProgress = func(progress Progress) {
			progress.Message = c.masker.String(progress.Message)
			onProgress(progress)
		}
	}
	if onLog := p.OnLog; onLog != nil {
		p.OnLog = func(w Wire) { onLog(Wire{Protocol: w.Protocol, JSON: c.masker.JSON(w.JSON)}) }
	}
	return p
}

func (c *core) maskedFacts(facts Facts) Facts {
	if len(facts) == 0 {
		return nil
	}
	masked := make(Facts, len(facts))
	for name, values := range facts {
		for _, value := range values {
			masked[name] = append(masked[name], c.masker.String(value))
		}
	}
	return masked
}
