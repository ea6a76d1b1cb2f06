package mcptool

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

func (l *lister) addPrompts() {
	s, byName := l.Server, firstByName(l.Prompts)
	for i, def := range l.Prompts {
		p, err := mcpwire.ParsePrompt(def)
		if err != nil {
			l.problem("", "prompt %d is left out: %v", i+1, err)
			continue
		} else if !s.chosen(p.Name) {
			continue
		}
		own := p.Name
		p.Name, p.Service = s.prefixed(own, byName), s.name
		p.Get = func(ctx context.Context, fetch *toolcrib.Fetch) (toolcrib.Result, error) {
			return s.relay(ctx, target{method: "prompts/get", name: own, harmless: true}, textObject(fetch.Args), &fetch.Peer, mcpwire.ParsePromptResult)
		}
		p.Complete = l.completer(mcpwire.Object{}.String("type", "ref/prompt").String("name", own).Close())
		l.out.Prompts = append(l.out.Prompts, p)
	}
}

func (l *lister) addResources() {
	s := l.Server
	add := func(r toolcrib.Resource) {
		r.Service, r.Untrusted = s.name, true
		r.Read = func(ctx context.Context, fetch *toolcrib.Fetch) (toolcrib.Result, error) {
			if err := s.checkChosen(fetch.Name); err != nil {
				return toolcrib.Result{}, err
			}
			return s.relay(ctx, target{method: "resources/read", name: fetch.Name, harmless: true}, nil, &fetch.Peer, mcpwire.ParseReadResult)
		}
		if gjson.GetBytes(l.Capabilities, "resources.subscribe").Bool() {
			r.Subscribe = s.subscribe
		}
		l.out.Resources = append(l.out.Resources, r)
	}
	schemes := map[string]bool{}
	for i, def := range slices.Concat(l.Resources, l.Templates) {
		r, err := mcpwire.ParseResource(def)
		if err != nil {
			l.problem("", "resource %d is left out: %v", i+1, err)
			continue
		} else if !s.chosen(r.URI) {
			continue
		}
		r.Complete = l.completer(mcpwire.Object{}.String("type", "ref/resource").String("uri", r.URI).Close())
		add(r)
		// A result may link to a resource that no list has. Its scheme says whose it is.
		if scheme, _, ok := strings.Cut(r.URI, ":"); ok && !schemes[scheme] && !strings.Contains(scheme, "{") {
			schemes[scheme] = true
			add(toolcrib.Resource{URI: scheme + ":{+rest}", Unlisted: true})
		}
	}
}

// checkChosen refuses a URI that Include and Exclude leave out, though it fits a
// template, or that the server might read as another that they do.
func (s *Server) checkChosen(uri string) error {
	if s.opts.Include == nil && s.opts.Exclude == nil {
		return nil
	}
	plain, err := url.PathUnescape(uri)
	climbs := slices.Contains(strings.FieldsFunc(plain, func(r rune) bool { return r == '/' || r == '\\' }), "..")
	if err != nil || climbs || !s.chosen(uri) || s.excluded(plain) {
		return toolcrib.Errorf(toolcrib.NotFound, "There is no resource at %q.", uri)
	}
	return nil
}

// completer returns what suggests values for the prompt or template that ref names.
func (l *lister) completer(ref json.RawMessage) toolcrib.CompleteFunc {
	if !gjson.GetBytes(l.Capabilities, "completions").IsObject() {
		return nil
	}
	s := l.Server
	return func(ctx context.Context, argument, value string, filled map[string]string) (values []string, err error) {
		params := mcpwire.Object{}.Raw("ref", ref).Raw("argument", mcpwire.Object{}.String("name", argument).String("value", value).Close())
		if len(filled) > 0 {
			params = params.Raw("context", mcpwire.Object{}.Raw("arguments", textObject(filled)).Close())
		}
		err = s.use(ctx, target{harmless: true}, func(st state) error {
			result, err := st.conn.Call(ctx, "completion/complete", params)
			for _, v := range gjson.GetBytes(result, "completion.values").Array() {
				values = append(values, v.String())
			}
			return err
		})
		return values, err
	}
}

func textObject(members map[string]string) json.RawMessage {
	if members == nil {
		return json.RawMessage("{}")
	}
	data, _ := jsontree.Marshal(members) // strings always encode
	return data
}

// A subscription is the one that all who watch a resource share.
type subscription struct {
	watchers int
	conn     *mcpclient.Conn // on which it was made
	stop     func()
}

func (s *Server) subscribe(ctx context.Context, uri string) (stop func(), err error) {
	if err := s.checkChosen(uri); err != nil {
		return nil, err
	}
	err = s.use(ctx, target{method: "resources/read", harmless: true}, func(st state) error {
		s.subscribing.Lock()
		defer s.subscribing.Unlock()
		if s.subscriptions[uri] == nil {
			stop, err := st.conn.Subscribe(ctx, uri)
			if err != nil {
				return err
			}
			s.subscriptions[uri] = &subscription{conn: st.conn, stop: stop}
		}
		s.subscriptions[uri].watchers++
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		s.subscribing.Lock()
		defer s.subscribing.Unlock()
		sub := s.subscriptions[uri]
		if sub.watchers--; sub.watchers == 0 {
			delete(s.subscriptions, uri)
			sub.stop()
		}
	}), nil
}

// resubscribe carries the subscriptions over to a new connection. What they
// watch may have changed in between.
func (s *Server) resubscribe(conn *mcpclient.Conn) {
	ctx, cancel := context.WithTimeout(s.life, defaultStartTimeout)
	defer cancel()
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	for uri, sub := range s.subscriptions {
		if sub.conn == conn {
			continue
		}
		if stop, err := conn.Subscribe(ctx, uri); err == nil {
			sub.conn, sub.stop = conn, stop
		} else if s.life.Err() == nil {
			s.dialer.Logger.Warn("cannot subscribe again", "uri", uri, "error", err)
		}
		s.announce(toolcrib.Change{URI: uri})
	}
}
