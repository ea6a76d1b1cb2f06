package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// ServeStdio serves one client, such as the one on os.Stdin and os.Stdout, as the
// context's caller. Its user may approve calls. Once in or ctx ends, or the server
// shuts down, it answers the requests under way and returns; a read of in may then
// still be blocked. Nothing else may write to out.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	leaving, leave := context.WithCancel(ctx)
	defer leave()
	defer context.AfterFunc(s.draining, leave)()
	c := &stdio{
		server:   s,
		session:  &session{identity: Identity{Caller: toolcrib.CallerFrom(ctx), ClientApprovals: true}, ended: leaving},
		out:      bufio.NewWriterSize(out, 64<<10),
		leave:    leave,
		incoming: make(chan jsonrpc.Message),
		closed:   make(chan struct{}),
		owed:     map[jsonrpc.ID]func(frame){},
	}
	c.ctx = withSession(context.WithoutCancel(ctx), c.session)
	sdk, err := s.sdk.Connect(c.ctx, c, nil)
	if err != nil {
		return err
	}
	readErr := make(chan error, 1)
	go func() {
		defer leave()
		readErr <- c.read(mcpwire.NewLineReader(in, maxMessage))
	}()
	<-leaving.Done()
	c.taking.Lock()   // read is done with its line, and will take no other
	c.taking.Unlock() //nolint:staticcheck // the lock is a barrier
	c.open.Wait()
	_ = sdk.Close() // its errors are those of c
	select {
	case err = <-readErr:
	default:
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	return errors.Join(err, c.out.Flush())
}

// A stdio is one client's streams, and the SDK's connection to it. Unlike the SDK's
// own it outlives a bad line, and answers what was asked before the input ended.
type stdio struct {
	server  *Server
	session *session
	ctx     context.Context
	leave   func()

	taking sync.Mutex
	open   sync.WaitGroup // requests that are not yet answered

	writing sync.Mutex
	out     *bufio.Writer

	incoming chan jsonrpc.Message // to the SDK
	closed   chan struct{}
	closing  sync.Once
	mu       sync.Mutex
	owed     map[jsonrpc.ID]func(frame) // where each of the SDK's responses goes
}

func (c *stdio) read(lines *mcpwire.LineReader) error {
	for {
		data, err := lines.Next()
		if long, ok := errors.AsType[*mcpwire.LineTooLongError](err); ok {
			c.reply(response(idOf(long), nil, rpcErrorf(mcpwire.CodeInvalidRequest, "Nothing was run: %v.", long)))
			continue
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.taking.Lock()
		stopped := c.session.ended.Err() != nil
		if !stopped {
			c.takeLine(data)
		}
		c.taking.Unlock()
		if stopped {
			return nil
		}
	}
}

func idOf(long *mcpwire.LineTooLongError) string {
	if id := long.ID(); id != nil {
		return string(id)
	}
	return "null"
}

func (c *stdio) takeLine(data []byte) {
	parsed, ok := parseJSON(data)
	switch {
	case !ok:
		c.reply(response("null", nil, rpcErrorf(mcpwire.CodeParse, "The line is not JSON, or is nested more than 10,000 deep.")))
	case overfull(parsed) != nil:
		c.reply(response("null", nil, overfull(parsed)))
	case parsed.IsArray() && parsed.Get("0").Exists():
		c.takeBatch(parsed.Array())
	default:
		c.open.Add(1)
		c.take(parsed, func(f frame) {
			defer c.open.Done()
			c.reply(f)
		})
	}
}

// takeBatch answers the messages of a batch, which only 2025-03-26 has, in one array.
func (c *stdio) takeBatch(messages []gjson.Result) {
	answers := make(chan frame, len(messages))
	for _, m := range messages {
		c.take(m, func(f frame) { answers <- f })
	}
	c.open.Go(func() {
		var all [][]byte
		for range messages {
			if f := <-answers; f != nil {
				all = append(all, bytes.Join(f, nil))
			}
		}
		if all != nil {
			c.reply(frame{[]byte("["), bytes.Join(all, []byte(",")), []byte("]")})
		}
	})
}

// take handles one message. It calls done once, sooner or later, with the response if there is one.
func (c *stdio) take(parsed gjson.Result, done func(frame)) {
	m := messageOf(parsed)
	if c.session.take(&m) {
		done(nil)
		return
	}
	req := requestOf(&m)
	if _, greeted := c.session.state(); req == nil || !req.wellFormed || !req.modern && greeted.Version == "" {
		c.toSDK(&m, parsed.Raw, done)
		return
	}
	ctx, untrack, failure := c.session.track(c.ctx, m.id)
	if failure != nil {
		done(response(m.id.Raw, nil, failure))
		return
	}
	req.leaving = c.session.ended
	go func() {
		result, failure := c.server.answer(ctx, c.session, req, c)
		cancelled := ctx.Err() != nil
		if untrack(); cancelled {
			done(nil) // the client wants no response
		} else {
			done(response(m.id.Raw, result, failure))
		}
	}()
}

// reply sends a response, if there is one. ServeStdio returns the error.
func (c *stdio) reply(f frame) {
	if f != nil {
		_ = c.send(f)
	}
}

func (c *stdio) send(f frame) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	for _, piece := range f {
		_, _ = c.out.Write(piece) // Flush returns the error
	}
	_ = c.out.WriteByte('\n')
	err := c.out.Flush()
	if err != nil {
		c.leave()
	}
	return err
}
