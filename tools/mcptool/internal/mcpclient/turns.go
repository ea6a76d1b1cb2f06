package mcpclient

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// A legacy server's question does not say which request caused it, unless it comes
// on that request's own HTTP stream. Two rules keep it from the wrong caller.
//
// A question is presumed to belong to the likeliest request in flight, and is held
// until every request of any other party that was then in flight has ended well.
// Those cannot have been waiting for the answer. If that does not happen, the
// question is refused.
//
// So that it does happen, requests that may ask take turns. Requests to whatever
// has been seen to finish without asking, which is nearly everything, never wait.

const (
	headStart = 500 * time.Millisecond // for a request to something not yet seen to finish
	ghostLife = 5 * time.Second        // for which a cancelled request may still ask
	holdLimit = 30 * time.Second
	// crowdLimit replaces holdLimit once two questions are held, since each may wait for the other.
	crowdLimit = 2 * time.Second
	// yieldAfter is how long a question stays open while another party waits for its turn.
	yieldAfter = 2 * time.Minute
	// memory is how many quiet requests in a row it takes to forget a question.
	memory = 3
)

// A subject is the tool or prompt that a request is for.
type subject struct{ method, name string }

// A habit is what is known of a subject, in rising likelihood of a question.
type habit int

const (
	quiet habit = iota
	unknown
	asks
)

// A turn is the place of a relayed request among the others.
type turn struct {
	subject   subject
	party     Party
	canAnswer bool
	since     time.Time   // when it was sent, or last parked or continued
	suspected bool        // a question came while it was in flight, and may be its own
	ghost     *time.Timer // set once it is cancelled
}

// turns is guarded by Conn.mu.
type turns struct {
	unlinked bool // questions can come without a link
	calls    map[*exchange]bool
	held     []*heldQuestion
	moved    chan struct{} // closed at the next change; nil if nobody waits
}

type heldQuestion struct {
	message
	owner  *exchange
	rivals []*exchange
	timer  *time.Timer
}

func (c *Conn) habitOf(x *exchange) habit {
	switch left, seen := c.dialer.habits.Load(x.subject); {
	case !seen:
		return unknown
	case left.(int) > 0:
		return asks
	}
	return quiet
}

// enter waits for the turn of x, and opens it.
func (c *Conn) enter(ctx context.Context, x *exchange) error {
	arrived := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for wait := c.mustWait(x, arrived); wait > 0; wait = c.mustWait(x, arrived) {
		if c.moved == nil {
			c.moved = make(chan struct{})
		}
		moved := c.moved
		c.mu.Unlock()
		select {
		case <-moved:
		case <-time.After(wait):
		case <-c.Done():
		case <-ctx.Done():
		}
		c.mu.Lock()
		if ctx.Err() != nil {
			return &Failure{Err: errors.New("it is busy with a request that asks questions"), Unsent: true}
		}
	}
	if err := c.open(x); err != nil {
		return err
	}
	x.since, c.calls[x] = time.Now(), true
	return nil
}

// mustWait returns how long x waits unless something changes.
func (c *Conn) mustWait(x *exchange, arrived time.Time) (wait time.Duration) {
	if !c.unlinked || c.Err() != nil {
		return 0
	}
	mine := c.habitOf(x)
	if mine == quiet {
		return 0
	}
	for y := range c.calls {
		rival, parked := y.party != x.party, y.token != ""
		switch {
		case y.ghost != nil:
			if rival && x.canAnswer {
				return ghostLife
			}
		case !x.canAnswer && !y.canAnswer, parked && !rival:
		case mine == asks && c.habitOf(y) == asks:
			if parked {
				y.expiry.Reset(yieldAfter - time.Since(y.since))
			}
			return parkTTL
		case !parked && c.habitOf(y) != quiet:
			wait = max(wait, headStart-max(time.Since(y.since), time.Since(arrived)))
		}
	}
	return wait
}

func (c *Conn) broadcast() {
	if c.moved != nil {
		close(c.moved)
		c.moved = nil
	}
}

// haunt keeps a cancelled request among those that may ask, if it can still do so.
func (c *Conn) haunt(x *exchange) bool {
	if !c.unlinked || !c.calls[x] {
		return false
	}
	if x.ghost == nil {
		x.ghost = time.AfterFunc(ghostLife, func() { c.finish(x.id, nil, context.Canceled) })
		c.broadcast()
	}
	return true
}

// leave learns from a request that has ended, and decides the questions that waited for it.
func (c *Conn) leave(x *exchange) {
	if !c.calls[x] {
		return
	}
	delete(c.calls, x)
	if x.ghost != nil {
		x.ghost.Stop()
	}
	defer c.broadcast()
	if !c.unlinked || len(c.held) == 0 && c.habitOf(x) == quiet {
		return
	}
	well := x.err == nil && x.ghost == nil && !gjson.GetBytes(x.result, "isError").Bool()
	if well && !x.suspected {
		left, _ := c.dialer.habits.Load(x.subject)
		n, _ := left.(int)
		c.dialer.habits.Store(x.subject, max(n-1, 0))
	}
	for _, q := range slices.Clone(c.held) {
		i := slices.Index(q.rivals, x)
		if q.owner == x || i >= 0 && !well {
			c.giveUp(q)
		} else if i >= 0 {
			if q.rivals = slices.Delete(q.rivals, i, i+1); len(q.rivals) == 0 {
				c.release(q)
				c.ask(q.owner, q.message)
			}
		}
	}
}

// question routes a request of the server's.
func (c *Conn) question(m message, via *exchange) {
	if m.method == "ping" {
		c.post(envelope(0).Raw("id", m.id).Literal("result", "{}"))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	owner := via
	if via == nil {
		owner = c.likeliest()
	}
	if capabilityFor[m.method] == "" || !c.calls[owner] || len(c.held) >= maxParked {
		c.refuse(m, mcpwire.CodeMethodNotFound, "No client is there to answer "+m.method+".")
		return
	}
	if via != nil {
		c.dialer.habits.LoadOrStore(via.subject, 0) // its questions need no turns
		c.ask(via, m)
		return
	}
	owner.suspected = true
	c.dialer.habits.Store(owner.subject, memory)
	q := &heldQuestion{message: m, owner: owner}
	for x := range c.calls {
		if x.party != owner.party {
			q.rivals = append(q.rivals, x)
		}
	}
	if len(q.rivals) == 0 {
		c.ask(owner, m)
		return
	}
	q.timer = time.AfterFunc(holdLimit, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if slices.Contains(c.held, q) {
			c.giveUp(q)
		}
	})
	if c.held = append(c.held, q); len(c.held) > 1 {
		for _, q := range c.held {
			q.timer.Reset(crowdLimit)
		}
	}
}

// likeliest returns the request that most probably caused a question, or nil.
func (c *Conn) likeliest() (best *exchange) {
	rank := func(x *exchange) int {
		if x.token != "" || x.ghost != nil {
			return -1
		}
		if h := c.habitOf(x); h != unknown || time.Since(x.since) < headStart {
			return int(h)
		}
		return int(quiet) // it has been so far
	}
	for x := range c.calls {
		if best == nil || rank(x) > rank(best) || rank(x) == rank(best) && x.since.After(best.since) {
			best = x
		}
	}
	return best
}

func (c *Conn) ask(x *exchange, m message) {
	if x.ghost != nil || !x.push(m) {
		c.refuse(m, mcpwire.CodeInternal, "The request that this belongs to was cancelled.")
	}
}

func (c *Conn) release(q *heldQuestion) {
	q.timer.Stop()
	c.held = slices.DeleteFunc(c.held, func(other *heldQuestion) bool { return other == q })
}

// giveUp refuses a question, and makes whatever may have asked it take turns from now on.
func (c *Conn) giveUp(q *heldQuestion) {
	c.release(q)
	for _, x := range q.rivals {
		x.suspected = true
		c.dialer.habits.Store(x.subject, memory)
	}
	c.refuse(q.message, mcpwire.CodeInternal, "Several clients share this server, and it is not certain whose request this belongs to. Try again.")
}

// withdraw drops a held question that the server has cancelled.
func (c *Conn) withdraw(id string) {
	if i := slices.IndexFunc(c.held, func(q *heldQuestion) bool { return string(q.id) == id }); i >= 0 {
		c.release(c.held[i])
	}
}

// soleCaller returns a request to carry a log message, if all in flight are one party's.
func (c *Conn) soleCaller() (carrier *exchange) {
	for x := range c.calls {
		if carrier != nil && x.party != carrier.party {
			return nil
		}
		if carrier == nil || x.since.After(carrier.since) {
			carrier = x
		}
	}
	return carrier
}
