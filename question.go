package toolcrib

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

const questionTTL = 15 * time.Minute

// A suspension is a call that waits for its client's answers. The client holds
// only a random token for it, so a state that is altered or replayed finds nothing.
type suspension struct {
	Fingerprint string    `json:"fingerprint"`
	State       string    `json:"state"` // the handler's
	Expires     time.Time `json:"expires,omitzero"`
	// What let the call start, so that it is not asked for again.
	Digest       string          `json:"digest,omitempty"`
	Edited       json.RawMessage `json:"edited,omitempty"`
	Approval     string          `json:"approval,omitempty"`
	Approver     string          `json:"approver,omitempty"`
	ApproverName string          `json:"approver_name,omitempty"`
}

// suspensionOf returns what lets a call go on later, with that state of its handler.
func suspensionOf(p *permit, state string) suspension {
	s := suspension{
		Fingerprint:  p.sentFingerprint,
		State:        state,
		Digest:       p.entry.Digest(),
		Approval:     p.approval,
		Approver:     p.approver,
		ApproverName: p.approverName,
	}
	if s.Fingerprint == "" {
		s.Fingerprint = p.fingerprint()
	}
	if p.edited {
		s.Edited = p.call.Input
	}
	return s
}

// suspend returns a handler's question as the client sees it, and the record by
// which the call goes on.
func suspend(p *permit, question *Question) (*Question, Record) {
	s := suspensionOf(p, question.State)
	s.Expires = time.Now().Add(questionTTL)
	token := rand.Text()
	record := newRecord(keys.Question.Key(p.call.Caller.ID, token), s, s.Expires)
	return &Question{Requests: question.Requests, State: token}, record
}

// authorizeAnswer lets a call go on that was admitted before it asked a question.
func (c *Crib) authorizeAnswer(ctx context.Context, j *judgment, h history) (admission, error) {
	if len(j.call.State) > keys.MaxID {
		return c.refuse(ctx, j.refused(badState()), Batch{})
	}
	found, err := getOne[suspension](ctx, c.store, keys.Question.Key(j.call.Caller.ID, j.call.State))
	if err != nil {
		return admission{}, err
	}
	s := found.value
	sameCall := s.Fingerprint == h.fingerprint && s.Digest == j.entry.Digest()
	if !found.exists() || !sameCall || time.Now().After(s.Expires) {
		return c.refuse(ctx, j.refused(badState()), Batch{})
	}

	spends := Batch{If: []Condition{found.Condition}, Delete: []string{found.Key}}
	j, err = c.judgeAsApproved(ctx, j, s.Edited)
	if err != nil {
		return admission{}, err
	}
	if j.refusal != nil {
		return c.refuse(ctx, j, spends)
	}
	return admission{outcome: run, permit: resumedPermit(*j, s, spends)}, nil
}

// resumedPermit lets a call go on under the approval that it had.
func resumedPermit(j judgment, s suspension, spends Batch) *permit {
	j.decision.Limits = nil // the call was counted when it began
	return &permit{
		judgment:        &j,
		sentFingerprint: s.Fingerprint,
		approval:        s.Approval,
		approver:        s.Approver,
		approverName:    s.ApproverName,
		edited:          s.Edited != nil,
		state:           s.State,
		spends:          spends,
	}
}

func badState() *Error {
	return &Error{Kind: InvalidInput, Message: "The request state is unknown, spent, expired or another request's.", Cause: ErrBadState}
}
