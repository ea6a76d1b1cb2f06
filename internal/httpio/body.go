package httpio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	// stallTimeout is how long a client may take to send a body or to accept a message.
	stallTimeout = time.Minute
	// discardTimeout is how long it may take to send the body of a request that was refused.
	discardTimeout = time.Second
)

var errTooLarge = fmt.Errorf("the body is over the limit of %d MiB", MaxMessage>>20)

// ReadBody reads a request's body, once there is room for it.
func ReadBody(w http.ResponseWriter, r *http.Request, room *Reservation) ([]byte, error) {
	if r.ContentLength > MaxMessage {
		return nil, errTooLarge
	}
	// A body of unknown length is taken for a small one until it proves not to be.
	limits := []int64{smallMessage, MaxMessage}
	if r.ContentLength >= 0 {
		limits = []int64{r.ContentLength}
	}
	var body bytes.Buffer
	for _, limit := range limits {
		if err := room.Reserve(r.Context(), limit); err != nil {
			return nil, err
		}
		setReadDeadline(w, time.Now().Add(stallTimeout))
		body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
		if _, err := body.ReadFrom(io.LimitReader(r.Body, limit+1-int64(body.Len()))); err != nil {
			return nil, err
		}
		if size := int64(body.Len()); size <= limit {
			setReadDeadline(w, time.Time{}) // or it would cancel a long call
			room.shrink(size)
			return bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), nil
		}
	}
	return nil, errTooLarge
}

// RefuseBody returns the answer to a request for which ReadBody returned err, and sets its headers.
func RefuseBody(header http.Header, err error) Refusal {
	switch {
	case errors.Is(err, errTooLarge):
		return Refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("Nothing was run: %v.", err)}
	case errors.Is(err, ErrOverBudget):
		header.Set("Retry-After", "5")
		return Refusal{http.StatusTooManyRequests, fmt.Sprintf("Nothing was run: %v. Try again later.", err)}
	default:
		return Refusal{http.StatusBadRequest, "The body could not be read."}
	}
}

// LimitDiscard bounds the wait for the body of a refused request. net/http reads the
// rest of a body before it responds, and by itself would wait for that for ever.
func LimitDiscard(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		setReadDeadline(w, time.Now().Add(discardTimeout))
	}
}

func setReadDeadline(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // not every writer has deadlines
}
