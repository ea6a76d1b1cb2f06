package httpio

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

func readBody(t *testing.T, body io.Reader, length int) ([]byte, error) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body)
	r.ContentLength = int64(length)
	room := NewBudget().Open("caller")
	defer room.Release()
	return ReadBody(httptest.NewRecorder(), r, room)
}

func TestABodyIsReadWholeWhetherOrNotItsLengthIsKnown(t *testing.T) {
	const unknown = -1
	for _, size := range []int{0, 1, 511, 512, smallMessage, smallMessage + 1, MaxMessage, MaxMessage + 1} {
		for _, length := range []int{size, unknown} {
			sent := strings.Repeat("x", size)
			got, err := readBody(t, iotest.HalfReader(strings.NewReader(sent)), length)
			if size > MaxMessage && !errors.Is(err, errTooLarge) || size <= MaxMessage && (err != nil || string(got) != sent) {
				t.Errorf("%d bytes, said to be %d: got %d, %v", size, length, len(got), err)
			}
		}
	}
}

func TestABodyThatBreaksOffIsAnError(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("{}"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := readBody(t, broken, 10); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
