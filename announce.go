package toolcrib

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/retry"
)

const (
	// The next attempt at a notice is due after a tenth of its age, within these bounds.
	// The lower one leaves an attempt time to end before another process begins one.
	minNoticeWait = 15 * time.Second
	maxNoticeWait = 10 * time.Minute

	noticePoll  = 2 * time.Second
	noticeBatch = 16
	// noticeGrace is how long Close lets the retries of earlier notices go on.
	noticeGrace = time.Second
)

// AnnounceAgain is for the function in Options.OnApproval to call, with its context,
// when it could not announce the approval. It is then told of the approval again, in
// this process or another, while the approval is pending: after 15 seconds at first,
// and at least every 10 minutes.
func AnnounceAgain(ctx context.Context) {
	if again, ok := ctx.Value(announceAgainKey{}).(*atomic.Bool); ok {
		again.Store(true)
	}
}

type announceAgainKey struct{}

// A notice says that an approval is still to be announced. It is stored with the
// approval, so a crash cannot lose it.
type notice struct {
	Approval string    `json:"approval"`
	Created  time.Time `json:"created"`
}

// nextRecord returns the notice's record, under the time at which the next attempt is due.
func (n notice) nextRecord() Record {
	wait := min(max(time.Since(n.Created)/10, minNoticeWait), maxNoticeWait)
	return newRecord(keys.Notice.Key(keys.Time(time.Now().Add(wait)), n.Approval), n, time.Time{})
}

// announce tells OnApproval of an approval, and deletes the notice if that has worked.
func (c *core) announce(ctx context.Context, a *storedApproval, noticeKey string) {
	masked := a.Approval
	masked.Input = a.Draft.Input
	masked.Facts = a.Draft.Facts
	var again atomic.Bool
	c.opts.OnApproval(context.WithValue(ctx, announceAgainKey{}, &again), masked)
	if !again.Load() {
		c.deleteNotice(ctx, noticeKey)
	}
}

func (c *core) deleteNotice(ctx context.Context, noticeKey string) {
	// If this fails, the approval is announced twice, which is the safe side.
	_ = c.store.Commit(context.WithoutCancel(ctx), &Batch{Delete: []string{noticeKey}, Lazy: true})
}

// retryNotices announces the approvals whose notices are due, until the Crib closes.
func (c *core) retryNotices() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(c.closing, func() { time.AfterFunc(noticeGrace, cancel) })
	for {
		more := c.retryDueNotices(ctx)
		if c.closing.Err() != nil || !more && retry.Sleep(c.closing, noticePoll) != nil {
			return
		}
	}
}

// retryDueNotices takes one batch of notices, and reports whether more may be due.
// If the store fails they stay as they are, for the next poll.
func (c *core) retryDueNotices(ctx context.Context) (more bool) {
	notices, err := c.store.Scan(ctx, Range{Prefix: keys.Notice.Key(), Limit: noticeBatch})
	if err != nil {
		return false
	}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	now := keys.Notice.Key(keys.Time(time.Now()))
	for _, due := range notices {
		if due.Key > now {
			return false
		}
		n, err := decode[notice](due)
		if err != nil {
			return false
		}
		next := n.value.nextRecord()
		takeOver := &Batch{If: []Condition{n.Condition}, Delete: []string{n.Key}, Put: []Record{next}, Lazy: true}
		if c.store.Commit(ctx, takeOver) != nil {
			return false
		}
		attempts.Go(func() { c.retryNotice(ctx, n.value.Approval, next.Key) })
	}
	return len(notices) == noticeBatch
}

func (c *core) retryNotice(ctx context.Context, approvalID, noticeKey string) {
	a, err := c.findApproval(ctx, approvalID)
	switch {
	case err == nil && a.value.Status == Pending:
		c.announce(ctx, &a.value, noticeKey)
	case err == nil || errors.Is(err, ErrNoApproval):
		c.deleteNotice(ctx, noticeKey)
	}
}
