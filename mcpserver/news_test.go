package mcpserver

import (
	"context"
	"io"
	"log/slog"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/policy"
)

func TestNewsEndsWithAccess(t *testing.T) {
	ctx := t.Context()
	open := func(rules ...policy.Rule) *toolcrib.Crib {
		p, err := policy.New(policy.Set{Rules: rules})
		if err != nil {
			t.Fatal(err)
		}
		resource := func(service string) toolcrib.Resource {
			return toolcrib.Resource{URI: service + "://a", Service: service, Read: func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) { return toolcrib.Result{}, nil }}
		}
		crib, err := toolcrib.New(ctx, &toolcrib.Options{Policy: p, Logger: slog.New(slog.DiscardHandler)}, resource("payroll"), resource("wiki"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = crib.Close() })
		return crib
	}
	s := New(open(), nil)
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go func() { serverOut.CloseWithError(s.ServeStdio(ctx, serverIn, serverOut)) }()
	updated := make(chan string, 2)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "tester", Version: "1"}, &mcp.ClientOptions{
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { updated <- r.Params.URI },
	}).Connect(ctx, &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, &mcp.ClientSessionOptions{ProtocolVersion: mcpwire.Legacy})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	uris := []string{"payroll://a", "wiki://a"}
	for _, uri := range uris {
		if err := session.Subscribe(ctx, &mcp.SubscribeParams{URI: uri}); err != nil {
			t.Fatal(err)
		}
	}
	s.Swap(open(policy.Rule{Tools: []string{"payroll_*"}, Then: toolcrib.Deny}), nil)
	for _, uri := range uris { // in order, which a source's news is not
		_ = s.sdk.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: uri})
	}
	if first := <-updated; first != "wiki://a" {
		t.Errorf("the client was told of %s", first)
	}
}
