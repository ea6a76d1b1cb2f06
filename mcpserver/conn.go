package mcpserver

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// maxBatch is small because all the responses to a batch are held until the last.
const maxBatch = 100

// A sender writes whole messages to a client. It is safe for concurrent use.
type sender interface {
	// send writes one message, which may come in pieces.
	send(message ...[]byte) error
}

// A conn is where a client's messages come from: a stdio connection, or one HTTP
// request. Both transports handle a line or a body in the same three steps:
// [conn.accept], [inbound.respond] and [inbound.finish].
type conn struct {
	server   *Server
	session  *session
	identity Identity
	header   http.Header // nil on stdio
	// out carries messages ahead of a response. It is nil if the client takes none.
	out sender
	// stopping ends at shutdown. A call that has not started by then never does.
	stopping context.Context
	// closing ends with stopping, or earlier if the input ends. Every wait for a person ends then.
	closing context.Context
}

// An inbound is the requests of one line or body. Only 2025-03-26 has batches of several.
type inbound struct {
	exchanges []*exchange
	batch     bool
}

// accept does all that must happen in the order of arrival, and does not block. It
// handles notifications and responses, and makes an exchange of each request. The
// requests are cancelled when ctx ends.
func (c *conn) accept(ctx context.Context, data []byte) *inbound {
	if m, err := mcpwire.ParseMessage(data); err == nil {
		in := &inbound{}
		c.acceptOne(ctx, in, &m)
		return in
	}
	if !jsontree.Valid(data) {
		return c.refuseAll(rpcErrorf(mcpwire.CodeParse, "The message is not JSON, or is nested more than 10,000 deep."))
	}
	batch := gjson.ParseBytes(data)
	if !batch.IsArray() {
		return c.refuseAll(errNotRequest)
	}
	if failure := c.checkBatch(batch); failure != nil {
		return c.refuseAll(failure)
	}
	in := &inbound{batch: true}
	for _, item := range batch.Array() {
		m, _ := mcpwire.ParseMessage([]byte(item.Raw)) // what is not an object gives the zero message, which is refused
		c.acceptOne(ctx, in, &m)
	}
	return in
}

var errNotRequest = rpcErrorf(mcpwire.CodeInvalidRequest, "The message is not a JSON-RPC 2.0 request.")

func (c *conn) acceptOne(ctx context.Context, in *inbound, m *mcpwire.Message) {
	switch {
	case isRequest(m):
		in.exchanges = append(in.exchanges, c.begin(ctx, requestOf(m)))
	case isNotification(m):
		c.session.handleNotification(m)
	case m.IsResponse():
		c.session.handleResponse(m)
	default:
		in.exchanges = append(in.exchanges, c.refuse(&request{id: gjson.ParseBytes(m.ID)}, errNotRequest))
	}
}

func (c *conn) checkBatch(batch gjson.Result) *mcpwire.RPCError {
	const firstWithoutBatches = "2025-06-18"
	switch {
	case c.header.Get(versionHeader) >= firstWithoutBatches:
		return rpcErrorf(mcpwire.CodeInvalidRequest, "There are no batches in %s and later.", firstWithoutBatches)
	case !batch.Get("0").Exists():
		return rpcErrorf(mcpwire.CodeInvalidRequest, "The batch is empty.")
	case batch.Get(strconv.Itoa(maxBatch)).Exists():
		return rpcErrorf(mcpwire.CodeInvalidRequest, "A batch may hold at most %d messages.", maxBatch)
	}
	return nil
}

func (c *conn) refuseAll(failure *mcpwire.RPCError) *inbound {
	return &inbound{exchanges: []*exchange{c.refuse(&request{}, failure)}}
}

// respond runs the requests, and returns the message that answers them. It returns
// nil if none is due.
func (in *inbound) respond() pieces {
	if !in.batch {
		if len(in.exchanges) == 0 {
			return nil
		}
		return in.exchanges[0].respond()
	}
	responses := make([][]byte, len(in.exchanges))
	var running sync.WaitGroup
	for i, x := range in.exchanges {
		running.Go(func() { responses[i] = bytes.Join(x.respond(), nil) })
	}
	running.Wait()
	responses = slices.DeleteFunc(responses, func(response []byte) bool { return len(response) == 0 })
	if len(responses) == 0 {
		return nil
	}
	return pieces{[]byte("["), bytes.Join(responses, []byte(",")), []byte("]")}
}

// finish ends the requests. sendErr is the error of writing what respond returned.
func (in *inbound) finish(sendErr error) {
	for _, x := range in.exchanges {
		x.finish(sendErr)
	}
}

// refused reports whether there is no request to run.
func (in *inbound) refused() bool {
	return !slices.ContainsFunc(in.exchanges, func(x *exchange) bool { return !x.refused() })
}
