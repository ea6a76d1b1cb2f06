package mcpserver

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/workers"
)

// ServeStdio serves one client, such as the one on os.Stdin and os.Stdout, as the
// context's caller. Its user may approve calls. Once in or ctx ends, or the server
// shuts down, it answers the requests under way and returns; a read of in may then
// still be blocked. Nothing else may write to out.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	// The client may still read responses after its input has ended. It has
	// disconnected only when a write fails.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.draining, stop)()
	closing, startClosing := context.WithCancel(stopping)
	defer startClosing()
	defer context.AfterFunc(connected, startClosing)()

	writer := &lineWriter{w: bufio.NewWriterSize(out, 64<<10), onError: disconnect}
	c := &stdioConn{conn: conn{
		server:   s,
		session:  &session{},
		identity: Identity{Caller: toolcrib.CallerFrom(ctx), ClientApprovals: true},
		out:      writer,
		stopping: stopping,
		closing:  closing,
	}}
	lines := readLines(connected, in)
	readErr := c.serve(connected, lines)
	startClosing()
	c.drain(lines)
	c.workers.Close()
	if c.session.listener != nil {
		c.session.close()
	}
	return errors.Join(readErr, writer.err)
}

// A stdioConn is one client's pair of streams.
type stdioConn struct {
	conn
	writing sync.WaitGroup // the goroutines that may write to the client
	workers workers.Pool   // answers the requests
}

// A line is the outcome of one read of the client's input.
type line struct {
	data []byte
	err  error
}

// readLines reads in a goroutine of its own, since a read cannot be interrupted. It
// stops when ctx ends, or after an error that ends the input.
func readLines(ctx context.Context, in io.Reader) <-chan line {
	lines := make(chan line)
	go func() {
		reader := mcpwire.NewLineReader(in, maxMessage)
		for {
			data, err := reader.Next()
			select {
			case lines <- line{data: data, err: err}:
			case <-ctx.Done():
				return
			}
			if _, tooLong := errors.AsType[*mcpwire.LineTooLongError](err); err != nil && !tooLong {
				return
			}
		}
	}()
	return lines
}

// serve starts the requests of each line, until the input ends or the conn is closing.
func (c *stdioConn) serve(ctx context.Context, lines <-chan line) error {
	for {
		var next line
		select {
		case next = <-lines:
		case <-c.closing.Done():
			return nil
		}
		tooLong, isTooLong := errors.AsType[*mcpwire.LineTooLongError](next.err)
		switch {
		case isTooLong:
			c.refuseLine(gjson.ParseBytes(tooLong.ID()), mcpwire.CodeInvalidRequest, tooLong)
		case errors.Is(next.err, io.EOF):
			return nil
		case next.err != nil:
			return next.err
		default:
			c.serveLine(ctx, next.data)
		}
	}
}

// drain waits until the requests under way are answered. It still heeds cancellations:
// a client drops the result of a write that it has cancelled, so that must be kept for a retry.
func (c *stdioConn) drain(lines <-chan line) {
	answered := make(chan struct{})
	go func() {
		c.writing.Wait()
		close(answered)
	}()
	for {
		select {
		case next := <-lines:
			if m, err := mcpwire.ParseMessage(next.data); err == nil && isNotification(&m) {
				c.session.handleNotification(&m)
			}
		case <-answered:
			return
		}
	}
}

func (c *stdioConn) serveLine(ctx context.Context, data []byte) {
	room := c.server.budget.Open(c.identity.Caller.ID)
	if err := room.Reserve(c.closing, int64(len(data))); err != nil {
		room.Release()
		m, _ := mcpwire.ParseMessage(data) // without an id, the refusal has none
		c.refuseLine(gjson.ParseBytes(m.ID), mcpwire.CodeInternal, err)
		return
	}
	in := c.accept(ctx, data)
	answer := func() {
		defer room.Release()
		var err error
		if response := in.respond(); response != nil {
			err = c.out.send(response...)
		}
		in.finish(err)
	}
	if opened := c.session.listener == nil && c.session.initialized(); opened {
		// No notification may go ahead of the response to initialize.
		c.session.startListening(ctx, c.server, c.identity.Caller)
		c.writing.Go(func() {
			answer()
			c.session.listener.stream(c.closing, c.out)
		})
		return
	}
	if in.refused() {
		answer() // at once, so that these do not pile up while the client reads nothing
		return
	}
	c.writing.Add(1)
	c.workers.Go(func() {
		defer c.writing.Done()
		answer()
	})
}

func (c *stdioConn) refuseLine(id gjson.Result, code int64, reason error) {
	_ = c.out.send(encodeError(id, rpcErrorf(code, "Nothing was run: %v.", reason))) // ServeStdio returns the error
}

// A lineWriter sends each message as a line.
type lineWriter struct {
	onError func()

	mu  sync.Mutex
	w   *bufio.Writer
	err error // the first failure, which every later write repeats
}

func (l *lineWriter) send(message ...[]byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Flush returns the error of any write.
	for _, piece := range message {
		_, _ = l.w.Write(piece)
	}
	_ = l.w.WriteByte('\n')
	l.err = l.w.Flush()
	if l.err != nil {
		l.onError()
	}
	return l.err
}
