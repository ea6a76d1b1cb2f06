package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	maxSubscriptions = 1000 // resources, for one listener
	subscribeTimeout = 30 * time.Second
)

var (
	errTooManySubscriptions = rpcErrorf(mcpwire.CodeInvalidParams,
		"A client may subscribe to at most %d resources.", maxSubscriptions)
	errSwapped = errors.New("another Crib is served by now")
)

// listen streams to a modern client the notifications that it asks for, until it leaves.
func (x *exchange) listen(ctx context.Context) (json.RawMessage, error) {
	filter := x.param("notifications")
	if !filter.IsObject() {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "The params of %s lack notifications.", x.method)
	}
	if x.out == nil {
		return nil, rpcErrorf(mcpwire.CodeInvalidRequest, "%s needs a client that accepts text/event-stream.", x.method)
	}
	lists := toolcrib.Change{
		Tools:     filter.Get("toolsListChanged").Type == gjson.True,
		Resources: filter.Get("resourcesListChanged").Type == gjson.True,
		Prompts:   filter.Get("promptsListChanged").Type == gjson.True,
	}
	meta := mcpwire.Object{}.Literal(mcpwire.MetaSubscription, x.id.Raw).Close()
	l := x.server.newListener(ctx, lists, meta)
	defer l.close()

	var uris []string
	for _, uri := range filter.Get("resourceSubscriptions").ForEach {
		if len(uris) == maxSubscriptions {
			return nil, errTooManySubscriptions
		}
		if err := x.addSubscription(ctx, l, uri.Str); err != nil {
			return nil, err
		}
		uris = append(uris, uri.Str)
	}
	acknowledgement := mcpwire.Object{}.Raw("notifications", encodeFilter(lists, uris)).Raw("_meta", meta).Close()
	if err := x.out.send(encodeNotification("notifications/subscriptions/acknowledged", acknowledgement)); err != nil {
		return nil, errCancelled
	}
	if lists.Tools || lists.Resources || lists.Prompts || len(uris) > 0 {
		ctx, stop := x.untilClosing(ctx)
		defer stop()
		l.stream(ctx, x.out)
	}
	return mcpwire.Complete(mcpwire.Modern).Raw("_meta", meta).Close(), nil
}

// encodeFilter returns the notifications that a listen request will get.
func encodeFilter(lists toolcrib.Change, uris []string) json.RawMessage {
	var filter mcpwire.Object
	if lists.Tools {
		filter = filter.Literal("toolsListChanged", "true")
	}
	if lists.Resources {
		filter = filter.Literal("resourcesListChanged", "true")
	}
	if lists.Prompts {
		filter = filter.Literal("promptsListChanged", "true")
	}
	if len(uris) > 0 {
		filter = filter.Raw("resourceSubscriptions", stringArray(uris))
	}
	return filter.Close()
}

// subscribe is a legacy client's way to hear of a resource's updates.
func (x *exchange) subscribe(ctx context.Context) (json.RawMessage, error) {
	if x.session.listener == nil {
		return nil, rpcErrorf(mcpwire.CodeInvalidRequest, "%s needs a session. Send initialize to open one.", x.method)
	}
	if err := x.addSubscription(ctx, x.session.listener, x.name); err != nil {
		return nil, err
	}
	return emptyResult, nil
}

func (x *exchange) unsubscribe(context.Context) (json.RawMessage, error) {
	if x.session.listener != nil {
		x.session.listener.unsubscribe(x.name)
	}
	return emptyResult, nil
}

// addSubscription subscribes to a resource at its source, on behalf of a listener.
func (x *exchange) addSubscription(ctx context.Context, l *listener, uri string) error {
	uri = strings.Clone(uri) // the listener must not keep the whole message
	for {
		b := x.server.current.Load()
		resource, _ := b.crib.Resource(ctx, uri)
		if resource == nil {
			return x.resourceNotFound(uri, "There is no resource at this URI.")
		}
		stop, err := subscribeAtSource(ctx, resource, uri)
		if err != nil {
			return x.sourceError(err)
		}
		kept, err := l.keep(b, uri, stop)
		if !kept {
			stop()
		}
		if !errors.Is(err, errSwapped) {
			return err
		}
	}
}

// subscribeAtSource asks the source of a resource, which may be nil, to report its
// updates. stop is never nil.
func subscribeAtSource(ctx context.Context, resource *toolcrib.Resource, uri string) (stop func(), err error) {
	nothing := func() {}
	if resource == nil || resource.Subscribe == nil {
		return nothing, nil
	}
	ctx, cancel := context.WithTimeout(ctx, subscribeTimeout)
	defer cancel()
	stop, err = resource.Subscribe(ctx, uri)
	if stop == nil || err != nil {
		return nothing, err
	}
	return stop, nil
}

// keep stores a subscription that was made with a source of b. It is not kept if
// the listener is closed or has one for that URI, and neither is an error.
func (l *listener) keep(b *backend, uri string, stop func()) (kept bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.server.current.Load() != b:
		// Swap changes the backend before it reads the subscriptions, so it may have missed this one.
		return false, errSwapped
	case l.ctx.Err() != nil, l.subscriptions[uri] != nil:
		return false, nil
	case len(l.subscriptions) >= maxSubscriptions:
		return false, errTooManySubscriptions
	}
	l.subscriptions[uri] = stop
	return true, nil
}

func (l *listener) unsubscribe(uri string) {
	l.mu.Lock()
	stop := l.subscriptions[uri]
	delete(l.subscriptions, uri)
	l.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// resubscribe moves every subscription to the sources of another Crib.
func (s *listenerSet) resubscribe(crib toolcrib.Door) {
	var moving sync.WaitGroup
	for _, l := range s.all() {
		for _, uri := range l.subscribedURIs() {
			moving.Go(func() { l.resubscribe(crib, uri) })
		}
	}
	moving.Wait()
}

func (l *listener) subscribedURIs() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.subscriptions))
}

func (l *listener) resubscribe(crib toolcrib.Door, uri string) {
	ctx := l.callerContext()
	resource, _ := crib.Resource(ctx, uri)
	stop, err := subscribeAtSource(ctx, resource, uri)
	if err != nil {
		crib.Logger().Warn("a subscription was lost", "uri", uri, "error", err)
	}
	l.mu.Lock()
	// If the client has unsubscribed meanwhile, the new subscription is the one to stop.
	if l.subscriptions[uri] != nil {
		stop, l.subscriptions[uri] = l.subscriptions[uri], stop
	}
	l.mu.Unlock()
	stop()
}
