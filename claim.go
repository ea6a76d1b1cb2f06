package toolcrib

import (
	"context"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// claimTTL is how long a call outside a run can be repeated without a second effect.
const claimTTL = 24 * time.Hour

// Before a write runs, up to two records are stored, since it can come again in two ways:
//
//   - A claim is found by the call's id. It answers a caller that sends the same id again,
//     as a resumed run does. A call without an id has none.
//   - An execution (execution.go) is found by the tool and the input, and has the heartbeat.
//     It answers a caller that sends the same input again, and shows when a process has died.

// A claim says that the call with some id has started, and later how it ended.
type claim struct {
	Execution string      `json:"flight,omitempty"`   // the key of its execution
	External  string      `json:"external,omitempty"` // the key of what it has become
	Paused    *suspension `json:"paused,omitempty"`   // it waits for a call that it made
	Result    *Result     `json:"result,omitempty"`
}

func claimKey(call *Call) string { return keys.Claim.Key(call.Caller.ID, call.Run, call.ID) }

func claimRecord(call *Call, value claim) Record {
	if call.Fence != nil {
		return newRecord(claimKey(call), value, time.Time{}) // the holder of the lease deletes it
	}
	return newRecord(claimKey(call), value, time.Now().Add(claimTTL))
}

// claim stores batch together with the fact that the call is about to take effect: its
// execution and, if it has an id, a claim on that id.
// From then on, no process runs it again without a person's word.
func (c *Crib) claim(ctx context.Context, p *permit, batch Batch) (admission, error) {
	// A client without ids retries with the input that it sent, not with an edited one.
	fingerprint := p.sentFingerprint
	if p.edited && p.hasID {
		fingerprint = p.fingerprint()
	}
	key := keys.Execution.Key(p.call.Caller.ID, p.call.Run, fingerprint, keys.NewID(""))
	e := newExecution(ctx, key)
	draft := c.draftRecord(p)
	batch.Put = append(batch.Put, e.runningRecord(&draft))
	if p.hasID && !p.reclaims {
		batch.If = append(batch.If, Condition{Key: claimKey(&p.call)})
	}
	if p.hasID {
		batch.Put = append(batch.Put, claimRecord(&p.call, claim{Execution: key}))
	}

	claimed := *p
	claimed.execution = e
	claimed.draft = &draft
	c.executions.Store(key, e)
	a, err := c.commitAdmission(ctx, p.judgment, batch, admission{outcome: run, permit: &claimed})
	if err != nil || a.outcome != run {
		c.endExecution(e)
		return a, err
	}
	e.keepAlive(c.store, &draft)
	return a, nil
}

// continueClaim says what becomes of a call whose id has been claimed before.
func (c *Crib) continueClaim(ctx context.Context, j *judgment, first stored[claim]) (admission, error) {
	switch {
	case first.value.Result != nil:
		c.noteUntrusted(&j.call, *first.value.Result)
		return replayed(*first.value.Result), nil
	case first.value.External != "":
		return c.continueExternal(ctx, j, first.value.External, first.Condition)
	case first.value.Paused != nil:
		return c.resumeClaimed(ctx, j, *first.value.Paused, Wire{}, first.Condition)
	}
	waiting, cancel := c.whileDuplicateMayRun(ctx, j)
	defer cancel()
	if _, err := c.awaitSettled(waiting, first.value.Execution); err != nil {
		return admission{}, err
	}
	now, err := getOne[claim](ctx, c.store, first.Key)
	if err != nil || now.Version != first.Version {
		return admission{outcome: tryAgain}, err
	}
	if j.refusal == nil && j.entry.IsIdempotent {
		startOver := Batch{If: []Condition{first.Condition}, Delete: []string{first.Key}}
		return c.commitAdmission(ctx, j, startOver, admission{outcome: tryAgain})
	}
	lost := failure(OutcomeUnknown, "The process that ran this call stopped before its outcome was recorded. It was not run again.")
	return replayed(Result{Err: lost}), nil
}

func replayed(result Result) admission {
	return admission{outcome: replay, ending: ending{result: result}}
}
