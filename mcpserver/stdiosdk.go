package mcpserver

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// toSDK is like take, for a message that the SDK handles.
func (c *stdio) toSDK(m *message, raw string, done func(frame)) {
	decoded, err := jsonrpc.DecodeMessage([]byte(raw))
	req, ok := decoded.(*jsonrpc.Request)
	if err != nil || !ok {
		id := "null"
		if m.hasID() {
			id = m.id.Raw
		}
		done(response(id, nil, rpcErrorf(mcpwire.CodeInvalidRequest, "The message is not a JSON-RPC 2.0 request.")))
		return
	}
	answered := make(chan struct{})
	if m.method == methodCancelled {
		if id, err := jsonrpc.MakeID(m.params.Get("requestId").Value()); err == nil {
			c.settle(id, nil) // the SDK may not answer it now
		}
	}
	deliver := func(f frame) { done(f); close(answered) }
	if m.method == methodListen { // it is answered only when the connection ends, so nothing waits for that
		deliver = c.reply
	}
	if req.IsCall() && !c.owe(req.ID, deliver) {
		done(response(m.id.Raw, nil, rpcErrorf(mcpwire.CodeInvalidRequest, "This id is in use, or %d requests are in flight.", maxInFlight)))
		return
	} else if !req.IsCall() || m.method == methodListen {
		done(nil)
	}
	if m.method == methodInitialize {
		c.session.update(func() { c.session.hello = m.params })
	}
	select {
	case c.incoming <- req:
	case <-c.closed:
		c.settle(req.ID, nil)
	}
	if req.IsCall() && (m.method == methodInitialize || m.method == "logging/setLevel") {
		<-answered // the next request may depend on it
	}
}

func (c *stdio) owe(id jsonrpc.ID, done func(frame)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owed[id] != nil || len(c.owed) >= maxInFlight {
		return false
	}
	c.owed[id] = done
	return true
}

// settle hands over the response to a request, and reports whether one was owed.
func (c *stdio) settle(id jsonrpc.ID, f frame) bool {
	c.mu.Lock()
	done := c.owed[id]
	delete(c.owed, id)
	c.mu.Unlock()
	if done != nil {
		done(f)
	}
	return done != nil
}

// Connect, Read, Write, Close and SessionID make c the SDK's transport and connection.
func (c *stdio) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *stdio) SessionID() string { return "" }

func (c *stdio) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case m := <-c.incoming:
		return m, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *stdio) Write(_ context.Context, m jsonrpc.Message) error {
	f, err := encodeMessage(m)
	if err != nil {
		return err
	}
	if r, ok := m.(*jsonrpc.Response); ok && c.settle(r.ID, f) {
		return nil
	}
	return c.send(f)
}

// encodeMessage does not scan a result again as the SDK would, since a list may be long.
func encodeMessage(m jsonrpc.Message) (frame, error) {
	if r, ok := m.(*jsonrpc.Response); ok && r.Error == nil && len(r.Result) > 0 {
		id, err := jsontree.Marshal(r.ID.Raw())
		return response(string(id), r.Result, nil), err
	}
	data, err := jsonrpc.EncodeMessage(m)
	return frame{data}, err
}

func (c *stdio) Close() error {
	c.closing.Do(func() { close(c.closed) })
	c.leave()
	c.mu.Lock()
	unanswered := slices.Collect(maps.Keys(c.owed))
	c.mu.Unlock()
	for _, id := range unanswered {
		c.settle(id, nil)
	}
	return nil
}
