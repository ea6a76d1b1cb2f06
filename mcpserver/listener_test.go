package mcpserver_test

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/mcpserver"
	"github.com/toolcrib/toolcrib/policy"
)

// A document is a source of the one resource SERVICE://a, whose updates the test announces.
type document struct {
	service string
	notify  func(toolcrib.Change)
}

func (d *document) uri() string { return d.service + "://a" }

func (d *document) update() { d.notify(toolcrib.Change{URI: d.uri()}) }

func (d *document) Watch(notify func(toolcrib.Change)) { d.notify = notify }

func (d *document) List(ctx context.Context) (toolcrib.Listing, error) {
	read := func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) { return toolcrib.Result{}, nil }
	return toolcrib.Resource{URI: d.uri(), Service: d.service, Read: read}.List(ctx)
}

// follow subscribes a legacy client to documents, and returns the URIs of the updates that it hears of.
func (s *served) follow(transport string, documents ...*document) <-chan string {
	updated := make(chan string, 9)
	session := s.connect(way{transport, mcpwire.Legacy}, &mcp.ClientOptions{
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { updated <- r.Params.URI },
	})
	for _, d := range documents {
		check(s.t, session.Subscribe(s.t.Context(), &mcp.SubscribeParams{URI: d.uri()}))
	}
	return updated
}

func TestUpdatesEndWithAccess(t *testing.T) {
	payroll, wiki := &document{service: "payroll"}, &document{service: "wiki"}
	s := serve(t, newCrib(t, toolcrib.Options{}, payroll, wiki), mcpserver.Options{})
	updated := s.follow("stdio", payroll, wiki)

	rules, err := policy.New(policy.Set{Rules: []policy.Rule{{Tools: []string{"payroll_*"}, Then: toolcrib.Deny}}})
	check(t, err)
	s.Swap(newCrib(t, toolcrib.Options{Policy: rules}, payroll, wiki), nil)
	payroll.update()
	wiki.update()
	equal(t, receive(t, updated), wiki.uri())
}

func TestClientThatStopsReadingDelaysNobody(t *testing.T) {
	wiki := &document{service: "wiki"}
	s := serve(t, newCrib(t, toolcrib.Options{}, wiki), mcpserver.Options{})

	// A pipe has no buffer, so every write after the acknowledgement blocks.
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	defer clientOut.Close()
	defer clientIn.Close()
	listen := rpc("1", "subscriptions/listen", `"notifications":{"resourceSubscriptions":["wiki://a"]},`+modernMeta)
	go func() {
		_ = s.ServeStdio(t.Context(), io.MultiReader(strings.NewReader(listen+"\n"), serverIn), serverOut)
	}()
	acknowledgement, err := bufio.NewReader(clientIn).ReadString('\n')
	check(t, err)
	contains(t, acknowledgement, "subscriptions/acknowledged", "wiki://a")

	updated := s.follow("http", wiki)
	for range 20 {
		wiki.update()
		equal(t, receive(t, updated), wiki.uri())
	}
}

func TestAnUpdateForOneCallerReachesNoOther(t *testing.T) {
	private := &document{service: "private"}
	public := &document{service: "public"}
	s := serve(t, newCrib(t, toolcrib.Options{}, private, public), mcpserver.Options{})
	updated := s.follow("stdio", private, public)
	private.notify(toolcrib.Change{URI: private.uri(), Caller: "someone else"})
	public.notify(toolcrib.Change{URI: public.uri(), Caller: toolcrib.LocalCaller})
	equal(t, receive(t, updated), public.uri())
}
