package toolcrib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/index"
	"github.com/toolcrib/toolcrib/internal/mask"
	"github.com/toolcrib/toolcrib/internal/ownfiles"
	"github.com/toolcrib/toolcrib/internal/slots"
)

// Options configure a [Crib]. Every field has a default.
type Options struct {
	// Store keeps runs, approvals and the audit trail. The default is in memory.
	// The Crib does not close it.
	Store Store
	// Policy overrides the tools' default decisions.
	Policy Policy
	// Middleware wraps the running step of every call. The first is the outermost.
	Middleware []Middleware
	// Protected are toolcrib's own files and folders, such as the store. A call whose
	// input names one as a path is denied. See also Tool.Folders.
	Protected []string
	// Secrets of eight characters or more are masked in results, logs and the audit trail.
	Secrets []string
	// CallerSecrets returns the further secrets of one caller, as credentials.Vault.Secrets does.
	// They are masked in that caller's results and audit records. It is asked at
	// each call, and a call for which it fails is not taken.
	CallerSecrets func(ctx context.Context, caller string) ([]string, error)
	// Logger gets problems and the details of internal errors. The default is slog's.
	Logger *slog.Logger

	Timeout time.Duration // of a call whose tool sets none; default one minute
	// Concurrency is the most calls that run at once, by default 128. The last quarter
	// is kept for callers and sources that have few calls running.
	Concurrency int
	ApprovalTTL time.Duration // how long an approval lasts; default seven days
	// MaxNameLength is the longest name that is offered: by default 128, though
	// some routes to a model take only 64.
	MaxNameLength int

	// OnApproval is told of each new pending approval, with secrets masked. It
	// runs in the background, and Close waits for it. If the process dies first, or
	// the function calls [AnnounceAgain], it is told again.
	OnApproval func(ctx context.Context, approval Approval)
	// OnExternal is the same for each new external call.
	OnExternal func(ctx context.Context, call ExternalCall)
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

// core is what a Crib shares with its Doors.
type core struct {
	indexHolder

	opts     Options
	store    Store
	log      *slog.Logger
	masker   mask.Masker
	handler  Handler // the middleware around a call's own handler
	ownFiles *ownfiles.Guard
	slots    *slots.Limiter
	queue    auditQueue
	refusals refusalBudget

	policyDigest string

	catalog atomic.Pointer[catalog]
	listing sync.Mutex // guards what sources have listed, and orders new catalogs
	sources []*sourceState

	closing      context.Context // ends when Close is called
	startClosing context.CancelFunc
	busy         sync.WaitGroup // all that Close waits for

	mu       sync.Mutex
	watchers map[*func(Change)]bool
	decided  chan struct{} // closed and replaced at each decision
	unstored []error       // what Close gave up storing

	executions      sync.Map // by key, the *execution of each call that this Crib has claimed
	untrustedScopes sync.Map // the scopes outside a lease that have seen untrusted content
	rateLocks       callerLocks
}

// New lists the sources and returns a Crib of what they offer. A mistake in a
// tool of the user's own is an error that names the tool and the path. A Foreign
// tool that cannot be used is left out and reported in [Crib.Problems].
//
// opts may be nil. Close the Crib when done; if New fails, it closes the sources.
func New(ctx context.Context, opts *Options, sources ...Source) (*Crib, error) {
	core, err := newCore(*cmp.Or(opts, &Options{}))
	if err != nil {
		return nil, errors.Join(err, closeSources(sources))
	}
	c := &Crib{core: core}
	if err := c.addSources(ctx, sources); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if c.opts.OnApproval != nil || c.opts.OnExternal != nil {
		c.busy.Go(c.retryNotices)
	}
	return c, nil
}

func newCore(o Options) (*core, error) {
	if o.Timeout < 0 || o.Concurrency < 0 || o.ApprovalTTL < 0 {
		return nil, errors.New("toolcrib: Timeout, Concurrency and ApprovalTTL cannot be negative")
	}
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	o.Concurrency = cmp.Or(o.Concurrency, 128)
	o.ApprovalTTL = cmp.Or(o.ApprovalTTL, 7*24*time.Hour)
	o.MaxNameLength = min(max(cmp.Or(o.MaxNameLength, maxName), 16), maxName)
	if o.Store == nil {
		o.Store = NewMemoryStore()
	}
	ownFiles, err := ownfiles.New(o.Protected)
	if err != nil {
		return nil, fmt.Errorf("toolcrib: Protected: %w", err)
	}
	c := &core{
		indexHolder: index.Hold(indexedStore{o.Store}),
		opts:        o,
		store:       o.Store,
		handler:     chain(o.Middleware),
		ownFiles:    ownFiles,
		slots:       slots.New(o.Concurrency),
		watchers:    map[*func(Change)]bool{},
		decided:     make(chan struct{}),
		rateLocks:   callerLocks{locks: map[string]*callerLock{}},
	}
	c.closing, c.startClosing = context.WithCancel(context.Background())
	c.masker.Add(o.Secrets...)
	c.log = c.masker.Logger(cmp.Or(o.Logger, slog.Default()))
	c.queue.store = c.store
	c.queue.log = c.log
	if policy, ok := o.Policy.(Digester); ok {
		c.policyDigest = policy.Digest()
	}
	return c, nil
}

// Close refuses new calls and those that wait for a slot, waits for those that
// run, writes the rest of the audit trail and closes the sources.
func (c *Crib) Close() error {
	c.mu.Lock()
	alreadyClosed := c.closing.Err() != nil
	c.startClosing()
	c.mu.Unlock()
	if alreadyClosed {
		return nil
	}
	c.busy.Wait()
	errs := append(c.unstored, c.queue.close())
	var sources []Source
	for _, s := range c.sources {
		sources = append(sources, s.source)
	}
	return errors.Join(append(errs, closeSources(sources))...)
}

// closeSources closes all at once, since each may take a while to stop a process.
func closeSources(sources []Source) error {
	errs := make([]error, len(sources))
	var wg sync.WaitGroup
	for i, source := range sources {
		if closer, ok := source.(io.Closer); ok {
			wg.Go(func() { errs[i] = closer.Close() })
		}
	}
	wg.Wait()
	return errors.Join(errs...)
}

// enter counts work that Close waits for. It reports false if the Crib is closed.
func (c *core) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing.Err() != nil {
		return false
	}
	c.busy.Add(1)
	return true
}

// noteUnstored makes Close report something that it could not store.
func (c *core) noteUnstored(what string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unstored = append(c.unstored, fmt.Errorf("%s could not be stored: %w", what, err))
}

// Tools returns the tools that the context's caller is offered, sorted by name.
func (c *Crib) Tools(ctx context.Context) []*Entry { return c.offered(ctx, false) }

// PageTools is like [Crib.Tools] for the tools that are PageOnly, which that leaves out.
func (d Door) PageTools(ctx context.Context) []*Entry { return d.offered(ctx, true) }

func (c *Crib) offered(ctx context.Context, pageOnly bool) []*Entry {
	c.meetCaller(ctx)
	caller := CallerFrom(ctx)
	hider, hides := c.opts.Policy.(Hider)
	return slices.DeleteFunc(c.withDeclared(c.AllTools()), func(e *Entry) bool {
		return e.PageOnly != pageOnly || caller.isLeftOutOf(e.OnlyFor) || hides && hider.Hides(caller, c.door, e)
	})
}

// AllTools is like [Crib.Tools], with those that the caller is not offered.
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
