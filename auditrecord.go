package toolcrib

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/mask"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// The most that an audit record keeps of an input, and of an error's message.
const (
	maxAuditInput = 64 << 10
	maxAuditError = 500
)

// draftRecord returns a call's audit record, short of its outcome.
func (c *Crib) draftRecord(p *permit) AuditRecord {
	if p.draft != nil {
		return p.draft.without(&p.call.host.own)
	}
	entry := p.entry
	if entry == nil {
		// A misspelt tool's input holds the secrets of the tool that was meant.
		entry = c.Tool(nearestTool(p.call.Tool, c.AllTools()))
	}
	input := c.auditInput(entry, p.input, p.call.Input)
	facts, factsMasked := maskFacts(p.inspection.Facts, c.maskText)
	record := AuditRecord{
		Time:         p.start.UTC(),
		Call:         p.call.ID,
		Caller:       p.call.Caller.ID,
		CallerName:   p.call.Caller.knownName(),
		Groups:       p.call.Caller.Groups,
		Client:       cut.Short(p.call.Caller.Client, keys.MaxID),
		Door:         p.call.Door,
		Run:          p.call.Run,
		Tool:         cut.Short(c.masker.String(p.call.Tool), maxName),
		Effect:       p.inspection.Effect,
		Input:        input.json,
		Facts:        facts,
		Masked:       input.masked || factsMasked,
		Cut:          input.cut,
		Partial:      p.inspection.Partial,
		Untrusted:    p.call.Untrusted,
		Gaps:         gapNames(p.inspection.Gaps),
		Place:        c.recordedPlace(p.judgment),
		Declared:     p.entry != nil && p.entry.declared,
		Edited:       p.edited,
		Decision:     p.decision.Action,
		Rule:         p.decision.Rule,
		Policy:       c.policyDigest,
		Approval:     p.approval,
		Approver:     p.approver,
		ApproverName: p.approverName,
	}
	return record.without(&p.call.host.own)
}

// auditRecord returns the audit record of a call with that result.
func (c *Crib) auditRecord(p *permit, result Result) AuditRecord {
	return c.draftRecord(p).withOutcome(result, time.Now(), result.Err != nil && p.hasSecretFields())
}

// without masks the secrets of one call in a draft. The handler may add to those after the draft was made.
func (record AuditRecord) without(secrets *mask.Masker) AuditRecord {
	if secrets.Empty() {
		return record
	}
	input := secrets.JSON(record.Input)
	facts, factsMasked := maskFacts(record.Facts, secrets.String)
	record.Masked = record.Masked || factsMasked || !bytes.Equal(input, record.Input)
	record.Input = input
	record.Facts = facts
	return record
}

// withOutcome completes a draft. If the input has secret fields, an error's message
// is left out, since it may quote one.
func (record AuditRecord) withOutcome(result Result, ended time.Time, hasSecretFields bool) AuditRecord {
	record.Duration = ended.Sub(record.Time)
	record.Size, record.Digest = result.measure()
	switch {
	case result.Err != nil:
		record.Outcome = string(result.Err.Kind)
		if !hasSecretFields {
			record.Error = cut.Short(mask.Credentials(result.Err.Message), maxAuditError)
		}
	case !result.Done():
		record.Outcome = OutcomeQuestion
	default:
		record.Outcome = OutcomeOK
	}
	return record
}

func (j *judgment) hasSecretFields() bool {
	if j.inspection.Facts["credentials"] != nil {
		return true // a message may quote a part of one, which is not recognised
	}
	return j.entry != nil && j.entry.marksSecrets() || j.input != nil && mask.Fields(j.input) != j.input
}

// measure returns the size and the SHA-256 of a result's texts and data, in order.
func (r Result) measure() (size int, digest string) {
	hash := sha256.New()
	for _, b := range r.Blocks() {
		// A large text is hashed in pieces, so that it is never copied whole.
		var piece [1024]byte
		for text := b.Text; text != ""; {
			n := copy(piece[:], text)
			hash.Write(piece[:n])
			text = text[n:]
		}
		hash.Write(b.Data)
		size += len(b.Text) + len(b.Data)
	}
	return size, hex.EncodeToString(hash.Sum(nil))
}

// A recordedInput is an input as an audit record keeps it, with what was done to it.
type recordedInput struct {
	json   json.RawMessage
	masked bool
	cut    bool
}

// auditInput returns an input in the form that a record keeps. parsed is its tree,
// if that is at hand. entry is nil for an unknown tool.
func (c *core) auditInput(entry *Entry, parsed *jsontree.Value, raw []byte) recordedInput {
	if parsed == nil {
		tree, err := jsontree.ParseAtMost(raw[:min(len(raw), maxInput)], schema.MaxValues)
		if err != nil {
			return c.auditMalformed(entry, raw)
		}
		parsed = tree
		raw = tree.Bytes()
	}
	redacted := parsed
	if entry != nil {
		redacted = entry.schema.Redact(redacted)
	}
	redacted = mask.CredentialsIn(mask.Fields(redacted))
	if redacted != parsed {
		raw = redacted.Bytes()
	}
	input := recordedInput{json: c.masker.JSON(raw)}
	input.masked = redacted != parsed || !bytes.Equal(input.json, raw)
	if len(input.json) > maxAuditInput {
		input.json = asAuditText(string(input.json), maxAuditInput)
		input.cut = true
	}
	return input
}

// auditMalformed is auditInput for what is not JSON, and so has no fields to mask.
func (c *core) auditMalformed(entry *Entry, raw []byte) recordedInput {
	whole := c.maskText(string(raw))
	text := cut.Short(whole, maxAuditInput)
	if entry != nil && entry.marksSecrets() || mask.MentionsSecretName(text) {
		text = fmt.Sprintf("[%d bytes that are not JSON and may hold a secret]", len(raw))
		return recordedInput{json: jsontree.AppendString(nil, text), masked: true}
	}
	return recordedInput{json: jsontree.AppendString(nil, text), masked: whole != string(raw), cut: text != whole}
}

func asAuditText(text string, limit int) json.RawMessage {
	return jsontree.AppendString(nil, cut.Short(text, limit))
}

// maskText returns text without the configuration's credentials, and without any that the text itself shows to be one.
func (c *core) maskText(text string) string { return mask.Credentials(c.masker.String(text)) }

// maskFacts returns facts without what hide masks, and whether they held any of that.
func maskFacts(facts Facts, hide func(string) string) (masked Facts, changed bool) {
	if len(facts) == 0 {
		return nil, false
	}
	masked = make(Facts, len(facts))
	for name, values := range facts {
		masked[name] = make([]string, 0, len(values))
		for _, value := range values {
			safe := hide(value)
			masked[name] = append(masked[name], safe)
			changed = changed || safe != value
		}
	}
	return masked, changed
}

// A refusal costs its caller nothing, so the inputs of refused calls could fill the
// store. Each caller has a budget for them. Past it, records keep only their start.
const (
	refusalBytes  = 1 << 20
	refusalPeriod = time.Hour
	refusalStart  = 200
)

type refusalBudget struct {
	mu    sync.Mutex
	since time.Time
	spent map[string]int // by caller
}

// fit returns the record of a refused call, cut if its caller is over the budget.
func (b *refusalBudget) fit(record AuditRecord) AuditRecord {
	size := len(record.Input)
	for _, values := range record.Facts {
		for _, value := range values {
			size += len(value)
		}
	}
	if size <= refusalStart || b.spend(record.Caller, size) {
		return record
	}
	record.Cut = true
	record.Facts = nil
	record.Place = nil
	if len(record.Input) > refusalStart {
		record.Input = asAuditText(string(record.Input), refusalStart)
	}
	return record
}

func (b *refusalBudget) spend(caller string, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.since) > refusalPeriod {
		b.since = time.Now()
		b.spent = map[string]int{}
	}
	if b.spent[caller]+size > refusalBytes {
		return false
	}
	b.spent[caller] += size
	return true
}
