package mcptool

import (
	"context"
	"sync"

	"github.com/toolcrib/toolcrib"
)

// subscriptions are the resources that are watched through one instance.
type subscriptions struct {
	// subscribing is held while the server is asked to start or stop one.
	subscribing sync.Mutex
	// byURI holds a *subscription for each URI. The server's messages are checked
	// against it without the lock, whose holder may be waiting for the next message.
	byURI sync.Map
}

// A subscription is shared by all who watch one resource through one instance.
type subscription struct {
	watchers int
	conn     *connection // on which it was made
	stop     func()
}

// subscribe watches a resource for the context's caller, whose instance is not idle until stop is called.
func (s *Server) subscribe(ctx context.Context, uri string) (stop func(), err error) {
	if err := s.checkChosen(uri); err != nil {
		return nil, err
	}
	in, release, err := s.upstream.acquire(ctx)
	if err != nil {
		return nil, err
	}
	err = in.use(ctx, target{method: "resources/read", harmless: true}, func(st state) error {
		return in.addWatcher(ctx, st.conn, uri)
	})
	if err != nil {
		release()
		return nil, err
	}
	return sync.OnceFunc(func() {
		in.removeWatcher(uri)
		release()
	}), nil
}

func (in *instance) watches(uri string) bool {
	_, ok := in.byURI.Load(uri)
	return ok
}

func (in *instance) announceUpdate(uri string) {
	in.upstream.announce(toolcrib.Change{URI: uri, Caller: in.upstream.ownerOf(in)})
}

func (in *instance) addWatcher(ctx context.Context, conn *connection, uri string) error {
	in.subscribing.Lock()
	defer in.subscribing.Unlock()
	entry, exists := in.byURI.LoadOrStore(uri, &subscription{conn: conn})
	sub := entry.(*subscription)
	if !exists {
		stop, err := conn.Subscribe(ctx, uri)
		if err != nil {
			in.byURI.Delete(uri)
			return err
		}
		sub.stop = stop
	}
	sub.watchers++
	return nil
}

func (in *instance) removeWatcher(uri string) {
	in.subscribing.Lock()
	defer in.subscribing.Unlock()
	entry, _ := in.byURI.Load(uri)
	sub := entry.(*subscription)
	sub.watchers--
	if sub.watchers == 0 {
		in.byURI.Delete(uri)
		sub.stop()
	}
}

// resubscribe carries the subscriptions over to a new connection. What they
// watch may have changed in between.
func (in *instance) resubscribe(conn *connection) {
	ctx, cancel := context.WithTimeout(in.life, defaultStartTimeout)
	defer cancel()
	in.subscribing.Lock()
	defer in.subscribing.Unlock()
	for key, entry := range in.byURI.Range {
		uri := key.(string)
		sub := entry.(*subscription)
		if sub.conn == conn {
			continue
		}
		stop, err := conn.Subscribe(ctx, uri)
		if err == nil {
			sub.conn = conn
			sub.stop = stop
		} else if in.life.Err() == nil {
			in.upstream.logger.Warn("cannot subscribe again", "uri", uri, "error", err)
		}
		in.announceUpdate(uri)
	}
}
