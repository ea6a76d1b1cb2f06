// Package mcptool mounts MCP servers: their tools, resources and prompts become
// those of a [toolcrib.Crib], and calls to them pass its policy like any other.
//
// Start with [Command] or [URL]; [New] takes all options. A server may speak any
// revision of the protocol, over stdio, Streamable HTTP or HTTP+SSE. Definitions
// and results are relayed without loss. A server that is down costs only its own
// tools, and is restarted until the Crib is closed.
package mcptool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mask"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpauth"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

const defaultStartTimeout = 10 * time.Second

// A Server is a mounted MCP server: a [toolcrib.Source] and a [toolcrib.Watcher].
// Nothing starts until it is used. The Crib that it is given to closes it.
type Server struct {
	name     string
	opts     Options
	invalid  error
	revision string // a digest of where the server is
	dialer   mcpclient.Dialer
	auth     *mcpauth.Client
	effects  effectMemory
	oldWays  oldWays
	masker   mask.Masker

	life       context.Context
	stop       context.CancelFunc
	supervisor sync.WaitGroup
	stale      chan struct{} // the server's lists have changed
	wanted     chan struct{} // a call waits for a restart

	mu      sync.Mutex
	started bool
	state   state
	moved   chan struct{} // closed and replaced when state changes
	notify  func(toolcrib.Change)
	secrets []string

	subscribing   sync.Mutex
	subscriptions map[string]*subscription
}

// Command returns the stdio server that a program runs. Its tools are named name_tool.
func Command(name, program string, args ...string) *Server {
	return New(name, &Options{Command: append([]string{program}, args...)})
}

// URL returns the remote server at an endpoint. Its tools are named name_tool.
func URL(name, url string) *Server { return New(name, &Options{URL: url}) }

// New returns a server. [toolcrib.New] reports a mistake in opts.
func New(name string, opts *Options) *Server {
	s := &Server{
		name: name, opts: *cmp.Or(opts, &Options{}),
		stale: make(chan struct{}, 1), wanted: make(chan struct{}, 1), moved: make(chan struct{}),
		subscriptions: map[string]*subscription{},
	}
	o := &s.opts
	if name == "" {
		s.invalid = errors.New("an MCP server needs a name")
	} else if err := o.Validate(); err != nil {
		s.invalid = fmt.Errorf("MCP server %s: %w", name, err)
	}
	s.revision = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", name, o.Command, o.Dir, o.URL)))
	s.effects.path, s.oldWays.path = s.statePath("effects", s.revision), s.statePath("legacy", s.revision)
	s.life, s.stop = context.WithCancel(context.Background())
	s.dialer = mcpclient.Dialer{
		Command:  proc.Spec{Argv: o.Command, Dir: o.Dir, Env: o.Env},
		Remote:   mcpclient.Remote{URL: o.URL, SSE: o.SSE},
		Logger:   s.masker.Logger(cmp.Or(o.Logger, slog.Default())).With("server", name),
		OnChange: s.changed,
		Legacy:   o.Legacy,
	}
	s.masker.Add(o.Secrets...)
	if o.URL != "" {
		s.prepareHTTP()
	}
	return s
}

// Name returns the name that the server was given.
func (s *Server) Name() string { return s.name }

// State returns "idle" before the server is first needed, and then "starting", "up" or "down".
func (s *Server) State() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.started:
		return "idle"
	case s.state.up():
		return "up"
	case s.state.tried():
		return "down"
	}
	return "starting"
}

// Watch implements [toolcrib.Watcher].
func (s *Server) Watch(notify func(toolcrib.Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notify = notify
}

// List starts the server, unless a Lock stands in for it, and returns what it
// offers. A server that does not come up in time is a Problem, not an error.
func (s *Server) List(ctx context.Context) (toolcrib.Listing, error) {
	if s.invalid != nil {
		return toolcrib.Listing{}, s.invalid
	}
	if s.opts.Lock == nil && s.start() {
		patience := cmp.Or(s.opts.StartTimeout, defaultStartTimeout)
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		s.await(ctx, state.tried)
	}
	s.mu.Lock()
	st, secrets := s.state, slices.Concat(s.opts.Secrets, s.secrets)
	s.mu.Unlock()
	listing := s.listing(st)
	listing.Secrets = secrets
	return listing, nil
}

// Close ends the connection, and the server with all its children if it is ours.
func (s *Server) Close() error {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.supervisor.Wait()
	if s.dialer.HTTP != nil && s.opts.HTTPClient == nil {
		s.dialer.HTTP.CloseIdleConnections()
	}
	return nil
}

// changed handles the server's news.
func (s *Server) changed(uri string) {
	if uri == "" {
		signal(s.stale)
	} else {
		s.announce(toolcrib.Change{URI: uri})
	}
}

func (s *Server) announce(change toolcrib.Change) {
	s.mu.Lock()
	notify := s.notify
	s.mu.Unlock()
	if notify != nil {
		notify(change)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
