package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

var errTooLarge = fmt.Errorf("its answer is over the limit of %d MiB", MaxMessage>>20)

// A cursor is where a stream of server-sent events can be taken up again.
type cursor struct {
	id    string
	retry time.Duration
}

// readEvents hands each event of a stream to handle, which owns the data, until
// that returns false or the stream ends.
func readEvents(r io.Reader, at *cursor, handle func(name string, data []byte) bool) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, MaxMessage)
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data) // a long line comes in many pieces, and each is searched once
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	var name string
	var data []byte
	id := at.id
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(bytes.TrimPrefix(field, []byte("\uFEFF"))) {
		case "event":
			name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				at.retry = time.Duration(ms) * time.Millisecond
			}
		case "data": // lines are joined with a space, which JSON reads as it does a line break
			data = append(data, value...)
			data = append(data, ' ')
			if len(data) > MaxMessage {
				return errTooLarge
			}
		}
		if len(lines.Bytes()) == 0 {
			at.id = id
			data = bytes.TrimSpace(data)
			if len(data) > 0 && !handle(name, data) {
				return nil
			}
			name = ""
			data = nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	return lines.Err()
}

func isMessage(event string) bool { return event == "" || event == "message" }
