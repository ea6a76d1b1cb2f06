package mcpserver

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// The limits on bytes in flight. A message counts from before it is read until it
// is answered, and takes several times its size in memory meanwhile.
//
// Small messages are counted apart, and for each caller alone. So large ones never
// hold up an ordinary call, a cancellation or the answer to a question.
const (
	smallMessage = 64 << 10

	maxSmallBytes  = 16 << 20       // of one caller's small messages
	maxLargeBytes  = 2 * maxMessage // of one caller's large messages
	maxServerBytes = 5 * maxMessage // of all callers' large messages
	maxUnreadBytes = 256 << 20      // of large responses that one caller is yet to read

	// budgetTimeout is how long a message waits for room.
	budgetTimeout = 10 * time.Second
)

var errOverBudget = errors.New("too many bytes of earlier requests are in flight")

// A byteBudget bounds the memory that messages take. Large messages get room in the
// order of their arrival, and no caller can ask for more than its own limit at a time.
type byteBudget struct {
	large *semaphore.Weighted

	mu       sync.Mutex
	accounts map[string]*account // by caller, while in use
}

// An account is one caller's part of a byteBudget.
type account struct {
	small  *semaphore.Weighted
	large  *semaphore.Weighted
	unread *semaphore.Weighted
	users  int // under the lock of the budget
}

func newByteBudget() *byteBudget {
	return &byteBudget{large: semaphore.NewWeighted(maxServerBytes), accounts: map[string]*account{}}
}

// A reservation is the room of one message and its response. It is not safe for concurrent use.
type reservation struct {
	budget  *byteBudget
	caller  string
	account *account
	small   int64
	large   int64
	unread  int64
}

// open returns an empty reservation, which must be released.
func (b *byteBudget) open(caller string) *reservation {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.accounts[caller]
	if a == nil {
		a = &account{
			small:  semaphore.NewWeighted(maxSmallBytes),
			large:  semaphore.NewWeighted(maxLargeBytes),
			unread: semaphore.NewWeighted(maxUnreadBytes),
		}
		b.accounts[caller] = a
	}
	a.users++
	return &reservation{budget: b, caller: caller, account: a}
}

// reserve waits for room for a message of that size. Its only error is errOverBudget.
func (r *reservation) reserve(ctx context.Context, size int64) error {
	if size <= smallMessage {
		if !acquire(ctx, r.account.small, size) {
			return errOverBudget
		}
		r.small += size
		return nil
	}
	if !acquire(ctx, r.account.large, size) {
		return errOverBudget
	}
	if !acquire(ctx, r.budget.large, size) {
		r.account.large.Release(size)
		return errOverBudget
	}
	r.large += size
	return nil
}

func acquire(ctx context.Context, room *semaphore.Weighted, size int64) bool {
	if room.TryAcquire(size) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, budgetTimeout)
	defer cancel()
	return room.Acquire(ctx, size) == nil
}

// shrink gives back what was reserved beyond size, for a message whose size was not known.
func (r *reservation) shrink(size int64) {
	if excess := r.small - size; excess > 0 {
		r.account.small.Release(excess)
		r.small = size
	}
	if excess := r.large - size; excess > 0 {
		r.account.large.Release(excess)
		r.budget.large.Release(excess)
		r.large = size
	}
}

// reserveResponse reports whether there is room for a response to wait for its
// client. It does not wait for room, since the response takes its memory already.
func (r *reservation) reserveResponse(size int64) bool {
	if size <= smallMessage {
		return true
	}
	size = min(size, maxUnreadBytes) // any response may go alone
	if !r.account.unread.TryAcquire(size) {
		return false
	}
	r.unread += size
	return true
}

func (r *reservation) release() {
	r.shrink(0)
	r.account.unread.Release(r.unread)

	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.account.users--
	if r.account.users == 0 {
		delete(r.budget.accounts, r.caller)
	}
}
