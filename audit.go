package toolcrib

import (
	"context"
	"encoding/json"
	"time"
)

// The outcomes of a call besides the kinds of failure.
const (
	OutcomeOK       = "ok"
	OutcomeQuestion = "input_required"
)

// An AuditRecord describes one call, once it has ended. A call that waits for
// approval has its record when it runs, or is denied, withdrawn or expires.
//
// A record with an Event describes something else that Caller did, such as a verdict.
type AuditRecord struct {
	Seq    int64             `json:"seq"` // set by the store, in the order of writing
	Time   time.Time         `json:"time"`
	Event  AuditEvent        `json:"event,omitempty"`
	Detail map[string]string `json:"detail,omitempty"` // of the event

	Call       string   `json:"call"`
	Caller     string   `json:"caller"`
	CallerName string   `json:"caller_name,omitempty"`
	Groups     []string `json:"groups,omitempty"`
	Client     string   `json:"client,omitempty"`
	Door       string   `json:"door,omitempty"`
	Run        string   `json:"run,omitempty"`
	Tool       string   `json:"tool"`
	Effect     Effect   `json:"effect,omitempty"`
	// Input has secrets masked. One that is not JSON, or is over 64 KiB, is kept
	// as a string.
	Input json.RawMessage `json:"input"`
	Facts Facts           `json:"facts,omitempty"`
	// Masked, Cut and Erased say that Input or Facts are not what policy saw: they held
	// a secret, they were too long, or the caller has been forgotten.
	Masked bool `json:"masked,omitzero"`
	Cut    bool `json:"cut,omitzero"`
	Erased bool `json:"erased,omitzero"`
	// Partial and Untrusted are as policy saw them.
	Partial   bool `json:"partial,omitzero"`
	Untrusted bool `json:"untrusted,omitzero"`
	// Gaps and Place are from the tool's [Inspection], so that the call can be judged again.
	Gaps  []string `json:"gaps,omitempty"`
	Place *Place   `json:"place,omitempty"`
	// Declared says that the tool was a client's own; see [Door.Declare].
	Declared bool `json:"declared,omitzero"`
	// Edited says that the approver changed the input.
	Edited bool `json:"edited,omitzero"`

	Decision     Action `json:"decision,omitempty"` // unset if policy was not reached
	Rule         string `json:"rule,omitempty"`
	Policy       string `json:"policy,omitempty"`   // the digest of the policy in force; see [Digester]
	Approval     string `json:"approval,omitempty"` // the id of an approval or grant
	Approver     string `json:"approver,omitempty"`
	ApproverName string `json:"approver_name,omitempty"`

	Outcome  string        `json:"outcome"`         // OutcomeOK, OutcomeQuestion or a Kind
	Error    string        `json:"error,omitempty"` // the start of the message
	Duration time.Duration `json:"duration_ns"`
	Size     int           `json:"size"`             // of the result, in bytes
	Digest   string        `json:"digest,omitempty"` // SHA-256 of those bytes
}

// An AuditQuery selects the records that match all of its set fields.
type AuditQuery struct {
	// Event selects the events of one kind, or with [AnyEvent] all records. Unset, it selects calls.
	Event                            AuditEvent
	Caller, Run, Tool, Door, Outcome string
	Approver                         string
	Decision                         Action
	Since, Until                     time.Time // from Since, and before Until
	After, Before                    int64     // exclusive bounds on Seq
	// Limit keeps only that many: the newest, or with Oldest the oldest.
	Limit  int
	Oldest bool
}

// Audit returns matching records, oldest first, after [Crib.Flush].
func (c *Crib) Audit(ctx context.Context, query AuditQuery) ([]AuditRecord, error) {
	if err := c.Flush(ctx); err != nil {
		return nil, err
	}
	return c.store.Audit(ctx, query)
}

// Flush brings the store's audit trail up to date: it writes the records that
// wait for a batch, and those of expired approvals and of calls whose process died.
func (c *Crib) Flush(ctx context.Context) error {
	if err := c.queue.flush(); err != nil {
		return err
	}
	if err := c.markAllLost(ctx); err != nil {
		return err
	}
	return c.expireOverdue(ctx)
}

// AuditRemote audits a call that ran elsewhere, such as a tool of the model's provider.
func (d Door) AuditRemote(ctx context.Context, call Call, result Result) error {
	j := &judgment{incoming: d.receive(ctx, call)}
	if err := d.addCallerSecrets(ctx, &j.call.host.own, j.call.Caller.ID); err != nil {
		return err
	}
	return d.queue.add(d.auditRecord(&permit{judgment: j}, d.clean(result, j.call.host)))
}
