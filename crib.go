package toolcrib

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/mask"
)

// Options configure a [Crib]. Every field has a default.
type Options struct {
	// Store keeps runs, approvals and the audit trail. The default is in memory.
	// The Crib does not close it.
	Store Store
	// Policy overrides the tools' default decisions.
	Policy Policy
	// Secrets of eight characters or more are masked in results, logs and the audit trail.
	Secrets []string
	// Logger gets problems and the details of internal errors. The default is slog's.
	Logger *slog.Logger

	Timeout     time.Duration // of a call whose tool sets none; default one minute
	Concurrency int           // the most calls that run at once; default 128
	ApprovalTTL time.Duration // how long an approval lasts; default seven days
	// MaxNameLength is the longest name that is offered: by default 128, though
	// some routes to a model take only 64.
	MaxNameLength int

	// OnApproval is told of each new pending approval, with secrets masked. It
	// runs in the background, and Close waits for it.
	OnApproval func(ctx context.Context, approval Approval)
	// Observe is told when Dispatch begins. The call goes on in the context that
	// it returns, and end gets the audit record, or nil if the call has not ended.
	Observe func(ctx context.Context, call *Call) (_ context.Context, end func(*AuditRecord))
}

// A Crib holds tools and guards every call to them. It is safe for concurrent use.
type Crib struct {
	*core
	door      string
	doorTools []*Entry // a door's own tools
}

// core is what a Crib shares with the views that At and With make of it.
type core struct {
	opts   Options
	store  Store
	log    *slog.Logger
	masker mask.Masker
	queue  auditQueue
	slots  chan struct{}

	catalog atomic.Pointer[catalog]
	listing sync.Mutex // guards shelves and orders new catalogs
	shelves []*shelf

	mu       sync.Mutex
	closed   bool
	busy     sync.WaitGroup // calls and announcements
	watchers map[*func(Change)]bool
	decided  chan struct{} // closed and replaced at each decision

	flying    sync.Map       // keys of the flights of this Crib
	tainted   sync.Map       // scopes outside a lease that have seen untrusted content
	rateLocks [64]sync.Mutex // spare the store conflicts within one process
}

// New lists the sources and returns a Crib of what they offer. A mistake in a
// tool of the user's own is an error that names the tool and the path. A Foreign
// tool that cannot be used is left out and reported in [Crib.Problems].
//
// opts may be nil. Close the Crib when done; if New fails, it closes the sources.
func New(ctx context.Context, opts *Options, sources ...Source) (*Crib, error) {
	o := *cmp.Or(opts, &Options{})
	if o.Timeout < 0 || o.Concurrency < 0 || o.ApprovalTTL < 0 {
		return nil, errors.New("toolcrib: Timeout, Concurrency and ApprovalTTL cannot be negative")
	}
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	o.ApprovalTTL = cmp.Or(o.ApprovalTTL, 7*24*time.Hour)
	o.MaxNameLength = min(max(cmp.Or(o.MaxNameLength, maxName), 16), maxName)
	c := &Crib{core: &core{
		opts:     o,
		store:    o.Store,
		slots:    make(chan struct{}, cmp.Or(o.Concurrency, 128)),
		watchers: map[*func(Change)]bool{},
		decided:  make(chan struct{}),
	}}
	if c.store == nil {
		c.store = NewMemoryStore()
	}
	c.masker.Add(o.Secrets...)
	c.log = c.masker.Logger(cmp.Or(o.Logger, slog.Default()))
	c.queue.store, c.queue.log = c.store, c.log
	if err := c.stock(ctx, sources); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close refuses new calls, waits for those that run, writes the rest of the
// audit trail and closes the sources.
func (c *Crib) Close() error {
	c.mu.Lock()
	again := c.closed
	c.closed = true
	c.mu.Unlock()
	if again {
		return nil
	}
	c.busy.Wait()
	errs := make([]error, len(c.shelves))
	var wg sync.WaitGroup
	for i, s := range c.shelves {
		if closer, ok := s.source.(io.Closer); ok {
			wg.Go(func() { errs[i] = closer.Close() })
		}
	}
	flushed := c.queue.flush()
	wg.Wait()
	return errors.Join(append(errs, flushed)...)
}

// enter counts work that Close waits for, unless the Crib is closed.
func (c *core) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.busy.Add(1)
	}
	return !c.closed
}

// Tools returns the tools that the context's caller is offered, sorted by name.
func (c *Crib) Tools(ctx context.Context) []*Entry {
	tools := c.AllTools()
	if hider, ok := c.opts.Policy.(Hider); ok {
		caller := CallerFrom(ctx)
		tools = slices.DeleteFunc(tools, func(e *Entry) bool { return hider.Hides(caller, c.door, e) })
	}
	return tools
}

// AllTools is like [Crib.Tools], with those that policy hides.
func (c *Crib) AllTools() []*Entry { return slices.Clone(c.catalog.Load().entries) }

// Tool returns the tool of that name, offered or not, or nil.
func (c *Crib) Tool(name string) *Entry {
	for _, e := range c.doorTools {
		if e.Name == name {
			return e
		}
	}
	return c.catalog.Load().byName[name]
}

// Problems returns what is wrong with the sources and the policy now.
func (c *Crib) Problems() []Problem { return slices.Clone(c.catalog.Load().problems) }

// Store returns the Crib's store.
func (c *Crib) Store() Store { return c.store }
