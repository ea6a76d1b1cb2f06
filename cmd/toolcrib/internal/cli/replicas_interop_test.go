//go:build interop

package cli

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/testkit/pgtest"
)

// A cluster is two replicas over one database, with an approver signed in at each.
type cluster struct {
	*site
	caller, approver string
	nodes            [2]atomic.Pointer[node]
}

type node struct {
	*replica
	*visitor
}

func newCluster(t *testing.T, db *pgtest.Server, hold string) *cluster {
	address, err := db.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{site: newSite(t, apiTools("refund", "limited")+`
store: `+address+`
serve: {hold: `+hold+`}
policy:
  - {tool: refund, then: ask, approvers: "token:lee"}
  - {tool: limited, then: allow, rate: 10/hour}
`)}
	c.caller, c.approver = c.run("tokens", "create", "dana"), c.run("tokens", "create", "lee", "--rights", "console")
	c.start(0)
	c.start(1)
	return c
}

func (c *cluster) start(i int) {
	r := c.serve()
	v, answer := r.signIn(c.approver)
	wantText(c.t, answer, "^303")
	c.nodes[i].Store(&node{r, v})
}

func (c *cluster) node(n int) *node { return c.nodes[n%2].Load() }

// race makes the same kind of call on both replicas at once, and counts those that ran.
func (c *cluster) race(calls int, call func(n *node, i int) string) (ran int64) {
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() {
			if strings.Contains(call(c.node(i), i), "did /") {
				atomic.AddInt64(&ran, 1)
			}
		})
	}
	all.Wait()
	return ran
}

func TestInteropReplicas(t *testing.T) {
	db := pgtest.New(t)

	t.Run("a held call is approved on the other", func(t *testing.T) {
		c := newCluster(t, db, "45s")
		answer, id := make(chan string, 1), ""
		go func() { answer <- c.node(0).call(c.caller, "refund", 1) }()
		eventually(t, "the other replica shows it", func() bool {
			id = approvalIn(fetch(&c.node(1).Client, "GET", c.node(1).visitor.url+"approvals", "", nil))
			return id != ""
		})
		if !c.node(1).decide(id, "approve") {
			t.Fatal("it was not approved")
		}
		if wantText(t, <-answer, "did /refund/1"); c.count("/refund/1") != 1 {
			t.Errorf("it ran %d times", c.count("/refund/1"))
		}
	})

	t.Run("approvals, rates and tokens are shared", func(t *testing.T) {
		c := newCluster(t, db, "0s")
		if !c.node(1).decide(approvalIn(c.node(0).call(c.caller, "refund", 1)), "approve") {
			t.Fatal("it was not approved")
		}
		if ran := c.race(16, func(n *node, _ int) string { return n.call(c.caller, "refund", 1) }); ran != 1 || c.count("/refund/1") != 1 {
			t.Errorf("one approval gave %d results and %d effects", ran, c.count("/refund/1"))
		}
		if ran := c.race(40, func(n *node, i int) string { return n.call(c.caller, "limited", i) }); ran != 10 {
			t.Errorf("%d calls ran under a limit of 10", ran)
		}
		c.run("tokens", "revoke", "dana")
		for i := range 2 {
			wantText(t, c.node(i).call(c.caller, "limited", 0), "^401")
		}
	})

	t.Run("faults under load", func(t *testing.T) {
		c := newCluster(t, db, "0s")
		load := c.startLoad()
		for i := range 4 {
			load.advance()
			c.node(i).Kill()
			<-c.node(i).Done()
			c.start(i % 2)
		}
		for range 2 {
			load.advance()
			if err := db.Crash(); err != nil {
				t.Fatal(err)
			}
			wantText(t, c.node(0).get("/readyz", "")+c.node(0).get("/healthz", ""), "(?s)^503 .*200 ok")
			if err := db.Up(); err != nil {
				t.Fatal(err)
			}
		}
		load.advance()
		load.stop()
		load.check()
	})
}

// A refundLoad asks for refunds on one replica, decides them on the other, and
// repeats each call on both, as a client does that got no answer.
type refundLoad struct {
	*cluster
	stop func()

	serial, acknowledged atomic.Int64
	orders               sync.Map // n -> *order
}

type order struct {
	id, verdict          string
	acknowledged, result bool
}

func (c *cluster) startLoad() *refundLoad {
	var done atomic.Bool
	var workers sync.WaitGroup
	l := &refundLoad{cluster: c, stop: func() { done.Store(true); workers.Wait() }}
	c.t.Cleanup(l.stop)
	for range 8 {
		workers.Go(func() {
			for !done.Load() {
				l.order(int(l.serial.Add(1)))
			}
		})
	}
	return l
}

func (l *refundLoad) order(n int) {
	o := &order{id: approvalIn(l.node(n).call(l.caller, "refund", n)), verdict: []string{"approve", "approve", "deny"}[n%3]}
	l.orders.Store(n, o)
	if o.id == "" {
		time.Sleep(10 * time.Millisecond)
		return
	}
	if o.acknowledged = l.node(n+1).decide(o.id, o.verdict); o.acknowledged {
		l.acknowledged.Add(1)
	}
	o.result = l.race(2, func(at *node, _ int) string { return at.call(l.caller, "refund", n) }) > 0
}

func (l *refundLoad) advance() {
	want := l.acknowledged.Load() + 25
	eventually(l.t, "more decisions", func() bool { return l.acknowledged.Load() >= want })
}

func (l *refundLoad) check() {
	cfg, err := config.Load([]string{l.config}, nil)
	if err != nil {
		l.t.Fatal(err)
	}
	crib, err := cfg.Open(l.t.Context(), &config.OpenOptions{StoreOnly: true})
	if err != nil {
		l.t.Fatal(err)
	}
	defer crib.Close()
	audited := map[string]int{}
	records, err := crib.Audit(l.t.Context(), toolcrib.AuditQuery{Outcome: toolcrib.OutcomeOK})
	if err != nil {
		l.t.Fatal(err)
	}
	for _, r := range records {
		audited["/refund/"+gjson.GetBytes(r.Input, "n").Raw]++
	}
	effects := 0
	for key, value := range l.orders.Range {
		path, o := fmt.Sprint("/refund/", key), value.(*order)
		ran := l.count(path)
		if effects += ran; ran > 1 || ran > 0 && (o.id == "" || o.verdict == "deny") || o.result && ran == 0 || audited[path] > ran {
			l.t.Errorf("%s ran %d times, with %d records: %+v", path, ran, audited[path], o)
		}
		if !o.acknowledged {
			continue
		}
		a, err := crib.Approval(l.t.Context(), o.id)
		if err != nil || a.DecidedBy.ID != "token:lee" || (a.Status == toolcrib.Denied) != (o.verdict == "deny") || ran == 1 && a.Status != toolcrib.Spent {
			l.t.Errorf("the decision on %s was lost: %+v, %v", path, a, err)
		}
	}
	if l.t.Logf("%d orders, %d acknowledged decisions, %d effects", l.serial.Load(), l.acknowledged.Load(), effects); effects == 0 {
		l.t.Error("nothing ran")
	}
}
