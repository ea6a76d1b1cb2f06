package mcptool

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib"
)

// probeEvery is how long a remote server may go without a request before it is asked whether it is there.
const probeEvery = 10 * time.Second

// reachability is what the latest request has shown of a remote server. A session on HTTP has
// no connection whose end would say that the server is gone, so it can seem up for ever.
type reachability struct {
	outage  atomic.Pointer[error] // nil while the server takes requests
	lastTry atomic.Int64          // in Unix nanoseconds
	// firstRefused is the first caller whose own credential got a 401 since a request was last taken.
	firstRefused atomic.Pointer[string]
}

func (r *reachability) err() error {
	if err := r.outage.Load(); err != nil {
		return *err
	}
	return nil
}

// noteAnswer is told how each request to a remote server has fared.
func (u *upstream) noteAnswer(outage error) {
	u.reach.lastTry.Store(time.Now().UnixNano())
	var next *error
	if outage != nil {
		next = new(u.advise(outage))
	}
	if next == nil && u.reach.outage.Load() == nil {
		return
	}
	if was := u.reach.outage.Swap(next); (was == nil) != (next == nil) {
		u.announce(toolcrib.Change{})
	}
}

// noteOwnAnswer is noteAnswer for an instance with one caller's own credential. A refusal of
// that is logged, and is no outage unless the server refuses everybody.
func (in *instance) noteOwnAnswer(outage error) {
	u := in.upstream
	own := in.own
	if outage == nil {
		own.refused.Store(false)
		u.reach.firstRefused.Store(nil)
	}
	if !isRefusedCredential(outage) {
		u.noteAnswer(outage)
		return
	}
	if own.actsAsNobody() {
		return
	}
	wasRefused := own.refused.Swap(true)
	if !wasRefused && refusalStatus(outage) != 0 {
		u.logger.Warn("the server refuses a caller's credential", "caller", own.caller.ID)
	}
	if refusalStatus(outage) == http.StatusUnauthorized && u.reach.noteRefused(own.caller.ID) {
		u.checkWhetherAllAreRefused()
	}
}

func (own *ownCredentials) actsAsNobody() bool { return own.latest.Load() == nil }

// noteRefused reports whether another caller has been refused too since a request was last taken.
func (r *reachability) noteRefused(caller string) bool {
	r.firstRefused.CompareAndSwap(nil, &caller)
	first := r.firstRefused.Load()
	return first != nil && *first != caller
}

var errRefusesAll = errors.New("it answers 401 to every caller's own credential")

// checkWhetherAllAreRefused has one session try again whose credential was last accepted. If
// that is refused, it is the next one's turn. With none left, the server is down.
func (u *upstream) checkWhetherAllAreRefused() {
	u.mu.Lock()
	instances := slices.Clone(u.instances)
	u.mu.Unlock()
	for _, in := range instances {
		if in.own != nil && !in.own.actsAsNobody() && !in.own.refused.Load() && in.current().up() {
			signal(in.doubted)
			return
		}
	}
	u.noteAnswer(errRefusesAll)
}

// probeIfQuiet makes a request on conn, unless any session of the server has made one lately.
func (u *upstream) probeIfQuiet(ctx context.Context, conn *connection) {
	last := u.reach.lastTry.Load()
	now := time.Now().UnixNano()
	if now-last >= int64(probeEvery) && u.reach.lastTry.CompareAndSwap(last, now) {
		u.probeSession(ctx, conn)
	}
}

// probeSession makes a request on conn, only so that noteAnswer hears how it fares.
func (u *upstream) probeSession(ctx context.Context, conn *connection) {
	ctx, cancel := context.WithTimeout(ctx, probeEvery)
	defer cancel()
	// Every revision has this method, unlike ping.
	if _, err := conn.Call(ctx, "tools/list", nil); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		u.noteAnswer(errors.New("it has not answered within " + probeEvery.String()))
	}
}
