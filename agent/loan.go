package agent

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

var errBodyGone = errors.New("the body of a request was read after it was closed, or opened after the request had ended")

// A loan is a request's body while the HTTP client has it. The next request writes
// over the same memory, but a client may still read a body after its response has
// come, as one that hedges or mirrors requests does. It is safe for concurrent use.
type loan struct {
	mu      sync.Mutex
	readers int // that have been neither closed nor read to their end
	ended   bool
}

type loanKey struct{}

// withLoan returns a context whose request is watched by watchLoan.
func withLoan(ctx context.Context) (context.Context, *loan) {
	l := &loan{}
	return context.WithValue(ctx, loanKey{}, l), l
}

// watchLoan is the client's first middleware, so it sees every reader of the body.
func watchLoan(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	l, isLent := request.Context().Value(loanKey{}).(*loan)
	open := request.GetBody
	if !isLent || open == nil {
		return next(request)
	}
	watched := *request
	watched.GetBody = func() (io.ReadCloser, error) {
		body, err := open()
		if err != nil {
			return nil, err
		}
		return l.lend(body)
	}
	body, err := l.lend(request.Body)
	if err != nil {
		return nil, err
	}
	watched.Body = body
	return next(&watched)
}

func (l *loan) lend(body io.Reader) (io.ReadCloser, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return nil, errBodyGone
	}
	l.readers++
	return &lentBody{loan: l, body: body}, nil
}

// reclaim reports whether nobody reads the body any more. Then nobody will again.
func (l *loan) reclaim() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = l.readers == 0
	return l.ended
}

// A lentBody is one reader of a loan.
type lentBody struct {
	loan *loan
	body io.Reader
	err  error // set once it no longer touches the memory
}

func (b *lentBody) Read(p []byte) (int, error) {
	b.loan.mu.Lock()
	defer b.loan.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.body.Read(p)
	if err != nil {
		b.finish(err)
	}
	return n, err
}

func (b *lentBody) Close() error {
	b.loan.mu.Lock()
	defer b.loan.mu.Unlock()
	if b.err == nil {
		b.finish(errBodyGone)
	}
	return nil
}

// finish is called once, with the loan locked.
func (b *lentBody) finish(err error) {
	b.err = err
	b.loan.readers--
}
