package mcpserver

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	maxSubscriptions = 1000 // resources, for one client
	subscribeWithin  = 30 * time.Second
)

// A newsdesk passes a Crib's changes to the SDK, which knows who listens, and keeps
// the sources subscribed to the resources that clients want news of.
type newsdesk struct {
	sdk *mcp.Server

	mu      sync.Mutex
	wanted  map[*mcp.ServerSession]map[string]*subscription
	updated map[string]bool // URIs that a goroutine is sending; true if they have changed again
}

// A subscription is one client's interest in one resource.
type subscription struct {
	ctx   context.Context // has the caller, and never ends
	count int             // a modern client may listen more than once
	stop  func()
}

// announce never blocks.
func (n *newsdesk) announce(change toolcrib.Change) {
	// The SDK announces only changes to its own lists, which are never shown.
	if change.Tools {
		n.sdk.AddTool(&mcp.Tool{Name: "changed", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	}
	if change.Resources {
		n.sdk.AddResource(&mcp.Resource{URI: "list:changed"}, nil)
	}
	if change.Prompts {
		n.sdk.AddPrompt(&mcp.Prompt{Name: "changed"}, nil)
	}
	if change.URI == "" {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.updated == nil {
		n.updated = map[string]bool{}
	}
	if _, sending := n.updated[change.URI]; !sending {
		go n.sendUpdates(change.URI)
	}
	n.updated[change.URI] = true
}

// sendUpdates makes one notification of the changes that come while it sends another.
func (n *newsdesk) sendUpdates(uri string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.updated[uri] {
		n.updated[uri] = false
		n.mu.Unlock()
		_ = n.sdk.ResourceUpdated(context.Background(), &mcp.ResourceUpdatedNotificationParams{URI: uri}) // it has no failures
		n.mu.Lock()
	}
	delete(n.updated, uri)
}

// withhold drops the news of a resource that its subscriber is no longer offered, as after a change of policy.
func (s *Server) withhold(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if news, ok := req.GetParams().(*mcp.ResourceUpdatedNotificationParams); ok && !s.mayHear(req.GetSession().(*mcp.ServerSession), news.URI) {
			return nil, nil
		}
		return next(ctx, method, req)
	}
}

func (s *Server) mayHear(client *mcp.ServerSession, uri string) bool {
	s.news.mu.Lock()
	sub := s.news.wanted[client][uri]
	s.news.mu.Unlock()
	if sub == nil {
		return false
	}
	resource, _ := s.crib().Resource(sub.ctx, uri)
	return resource != nil
}

func (s *Server) subscribe(ctx context.Context, req *mcp.SubscribeRequest) error {
	uri, modern := req.Params.URI, req.Params.Meta[mcpwire.MetaVersion] != nil
	for {
		crib := s.crib()
		if resource, _ := crib.Resource(ctx, uri); resource == nil {
			return sdkError(resourceNotFound(uri, "There is no resource at this URI.", modern))
		}
		stop, err := follow(ctx, crib, uri)
		if err != nil {
			return s.hookError("resources/subscribe", err)
		}
		s.swap.Lock()
		current := s.crib() == crib
		added := current && s.news.add(req.Session, uri, &subscription{ctx: context.WithoutCancel(ctx), count: 1, stop: stop}, modern)
		s.swap.Unlock()
		if added {
			return nil
		}
		if stop(); current {
			return sdkError(rpcErrorf(mcpwire.CodeInvalidParams, "A client may subscribe to at most %d resources.", maxSubscriptions))
		}
	}
}

// follow asks the source of a resource for news of it.
func follow(ctx context.Context, crib toolcrib.Door, uri string) (stop func(), err error) {
	if resource, _ := crib.Resource(ctx, uri); resource != nil && resource.Subscribe != nil {
		ctx, cancel := context.WithTimeout(ctx, subscribeWithin)
		defer cancel()
		stop, err = resource.Subscribe(ctx, uri)
	}
	if stop == nil || err != nil {
		stop = func() {}
	}
	return stop, err
}

// add keeps a subscription, unless the client has too many.
func (n *newsdesk) add(client *mcp.ServerSession, uri string, sub *subscription, counted bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.wanted == nil {
		n.wanted = map[*mcp.ServerSession]map[string]*subscription{}
	}
	if n.wanted[client] == nil {
		n.wanted[client] = map[string]*subscription{}
		go n.forget(client)
	}
	switch own := n.wanted[client]; {
	case own[uri] != nil:
		go sub.stop()
		if counted {
			own[uri].count++
		}
	case len(own) >= maxSubscriptions:
		return false
	default:
		own[uri] = sub
	}
	return true
}

func (n *newsdesk) unsubscribe(client *mcp.ServerSession, uri string) {
	n.mu.Lock()
	sub := n.wanted[client][uri]
	if sub != nil {
		sub.count--
	}
	last := sub != nil && sub.count == 0
	if last {
		delete(n.wanted[client], uri)
	}
	n.mu.Unlock()
	if last {
		sub.stop()
	}
}

// forget ends a client's subscriptions once it has gone.
func (n *newsdesk) forget(client *mcp.ServerSession) {
	_ = client.Wait() // however it went
	n.mu.Lock()
	own := n.wanted[client]
	delete(n.wanted, client)
	n.mu.Unlock()
	for _, sub := range own {
		sub.stop()
	}
}

// move takes every subscription over to the sources of another Crib.
func (n *newsdesk) move(crib toolcrib.Door) {
	var moving sync.WaitGroup
	n.mu.Lock()
	for client, own := range n.wanted {
		for uri, sub := range own {
			moving.Go(func() {
				stop, err := follow(sub.ctx, crib, uri)
				if err != nil {
					crib.Logger().Warn("a subscription was lost", "uri", uri, "error", err)
				}
				n.mu.Lock()
				if n.wanted[client][uri] == sub {
					stop, sub.stop = sub.stop, stop
				}
				n.mu.Unlock()
				stop()
			})
		}
	}
	n.mu.Unlock()
	moving.Wait()
}
