package toolcrib

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/mask"
)

// maxResult is the hard cap on a result. Doors fit results further, to their readers.
const maxResult = 32 << 20

// clean makes a result safe to hand on: well-formed, without secrets, and within
// the cap. It changes nothing that the handler may still hold.
func (c *core) clean(r Result, h *host) Result {
	r.delivery = nil // it may be that of a call which the handler made
	if !r.wellFormed() {
		return Result{Err: c.internalError("The tool", errMalformed)}
	}
	if r.Err != nil {
		err := *r.Err
		if advice[err.Kind] == "" {
			err.Kind = Internal
		}
		err.Message = cut.Short(h.maskText(err.Message), maxResult)
		r.Err = &err
	}
	if !c.masker.Empty() {
		r = h.maskContent(r, &c.masker)
	}
	if !h.own.Empty() {
		r = h.maskContent(r, &h.own)
	}
	return r.capped()
}

// addCallerSecrets has own mask what Options.CallerSecrets gives for the caller with that id.
func (c *core) addCallerSecrets(ctx context.Context, own *mask.Masker, caller string) error {
	if c.opts.CallerSecrets == nil {
		return nil
	}
	secrets, err := c.opts.CallerSecrets(ctx, caller)
	own.Add(secrets...)
	return err
}

func (h *host) maskContent(r Result, masker *mask.Masker) Result {
	r.Structured = h.maskBytes(masker.JSON, r.Structured)
	r.Content = slices.Clone(r.Content)
	for i := range r.Content {
		b := &r.Content[i]
		b.Text = h.maskText(b.Text)
		b.Title = h.maskText(b.Title)
		b.URI = h.maskText(b.URI)
		if data := h.maskBytes(masker.Bytes, b.Data); !bytes.Equal(data, b.Data) {
			b.Data = data
			// The wire forms have the data in an encoding, where the secret cannot be found.
			*b = b.withoutWire()
			r.Wire = Wire{}
		}
		b.Wire.JSON = h.maskBytes(masker.JSON, b.Wire.JSON)
	}
	r.Wire.JSON = h.maskBytes(masker.JSON, r.Wire.JSON)
	if r.Question != nil {
		question := *r.Question
		question.Requests.JSON = h.maskBytes(masker.JSON, question.Requests.JSON)
		r.Question = &question
	}
	return r
}

func (h *host) maskText(text string) string {
	masked := h.own.String(h.core.masker.String(text))
	if masked != text {
		h.maskedSecret.Store(true)
	}
	return masked
}

func (h *host) maskBytes(mask func([]byte) []byte, data []byte) []byte {
	masked := mask(data)
	if !bytes.Equal(masked, data) {
		h.maskedSecret.Store(true)
	}
	return masked
}

// wellFormed checks the raw JSON that a handler wrote itself. A result with a
// wire form was parsed by its source.
func (r Result) wellFormed() bool {
	if len(r.Wire.JSON) > 0 {
		return true
	}
	for _, b := range r.Content {
		if !isEmptyOrJSON(b.Wire.JSON) {
			return false
		}
	}
	return isEmptyOrJSON(r.Structured)
}

// storable returns a clean result if it can be stored, and else a failure. Unlike
// wellFormed it trusts no source, since a write's outcome must not be lost.
func (c *core) storable(r Result) Result {
	unwired := r
	unwired.Wire = Wire{}
	valid := len(r.Wire.JSON) == 0 || isEmptyOrJSON(r.Wire.JSON) && unwired.wellFormed()
	if !valid {
		return Result{Err: c.internalError("The tool", errMalformed)}
	}
	return r
}

var errMalformed = errors.New("its result holds raw JSON that is not valid")

func isEmptyOrJSON(raw []byte) bool { return len(raw) == 0 || jsontree.Valid(raw) }

func (r Result) capped() Result {
	size := len(r.Structured)
	for _, b := range r.Content {
		size += max(len(b.Text)+len(b.Data), len(b.Wire.JSON))
	}
	if size <= maxResult && len(r.Wire.JSON) <= 2*maxResult {
		return r
	}
	text := Result{Content: r.Content, Structured: r.Structured}.Text()
	note := fmt.Sprintf("[The result had %d bytes, over the limit of %d. Only text up to the limit was kept; ask for less.]", size, maxResult)
	return Result{
		Content:   []Block{Text(cut.Head(text, maxResult)), Text(note)},
		Err:       r.Err,
		Untrusted: r.Untrusted,
	}
}

// maskedPeer returns a peer that is told no secrets.
func (c *core) maskedPeer(p Peer) Peer {
	own := &p.host.own
	if onProgress := p.OnProgress; onProgress != nil {
		p.OnProgress = func(progress Progress) {
			progress.Message = own.String(c.masker.String(progress.Message))
			onProgress(progress)
		}
	}
	if onLog := p.OnLog; onLog != nil {
		p.OnLog = func(w Wire) { onLog(Wire{Protocol: w.Protocol, JSON: own.JSON(c.masker.JSON(w.JSON))}) }
	}
	return p
}

// A model that reads a masked file and writes it back would put the placeholder
// where the secret was. So a scope remembers that it was shown one, and its writes
// may then not hold one. In any other scope the placeholder is ordinary text.

// maskedTTL is how long a scope remembers that.
const maskedTTL = 30 * 24 * time.Hour

func maskedKey(scope Scope) string { return keys.Masked.Key(scope.Caller, scope.Run) }

// maskedNote returns the batch by which a scope remembers that a secret was masked, if one was.
func (h *host) maskedNote(scope Scope) Batch {
	if !h.maskedSecret.Load() {
		return Batch{}
	}
	return Batch{Put: []Record{newRecord(maskedKey(scope), true, time.Now().Add(maskedTTL))}}
}

func holdsPlaceholder(input []byte) bool { return bytes.Contains(input, []byte(mask.Text)) }

func placeholderRefusal(entry *Entry) *Error {
	return failure(InvalidInput, "%s was not run: its input holds %s, which stood for a hidden credential in an earlier result. "+
		"Writing it would destroy that credential. Change only the other parts, and leave that one where it is.", entry.Name, mask.Text)
}
