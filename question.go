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
	Expires     time.Time `json:"expires"`
	// What let a call of a tool start, so that it is not asked for again.
	Digest   string          `json:"digest,omitempty"`
	Edited   json.RawMessage `json:"edited,omitempty"`
	Approval string          `json:"approval,omitempty"`
	Approver string          `json:"approver,omitempty"`
}

// suspend adds the suspension to batch and returns the question as the client sees it.
func (s suspension) suspend(caller string, q *Question, batch *Batch) *Question {
	token := rand.Text()
	s.State, s.Expires = q.State, time.Now().Add(questionTTL)
	batch.Put = append(batch.Put, newRecord(keys.Question.Key(caller, token), s, s.Expires))
	return &Question{Requests: q.Requests, State: token}
}

// resume finds the suspension behind a token, and adds its removal to batch.
func (c *core) resume(ctx context.Context, caller, token, fingerprint string, batch *Batch) (*suspension, error) {
	if len(token) > keys.MaxID {
		return nil, badState()
	}
	s, err := getOne[suspension](ctx, c.store, keys.Question.Key(caller, token))
	if err != nil {
		return nil, err
	}
	if s == nil || s.value.Fingerprint != fingerprint || time.Now().After(s.value.Expires) {
		return nil, badState()
	}
	batch.If = append(batch.If, s.Condition)
	batch.Delete = append(batch.Delete, s.Key)
	return &s.value, nil
}

func badState() *Error {
	return &Error{Kind: InvalidInput, Message: "The request state is unknown, spent, expired or another request's.", Cause: ErrBadState}
}
