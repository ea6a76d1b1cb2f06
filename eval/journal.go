package eval

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
)

// A journal keeps the answers that have been paid for, a line each. Without a
// file it keeps nothing.
type journal struct {
	mu      sync.Mutex
	file    *os.File
	answers map[string]json.RawMessage
}

type journalLine struct {
	Key   string          `json:"key"` // stands for the whole request and the trial's number
	Reply json.RawMessage `json:"reply"`
}

func openJournal(path string) (*journal, error) {
	j := &journal{answers: map[string]json.RawMessage{}}
	if path == "" {
		return j, nil
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err != nil {
		return nil, err
	}
	j.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(j.file)
	if err == nil && !looksLikeJournal(data) {
		err = errors.New(path + " is not the journal of an evaluation")
	}
	if err != nil {
		_ = j.file.Close() // nothing was written
		return nil, err
	}
	for text := range bytes.Lines(data) {
		var line journalLine
		if json.Unmarshal(text, &line) == nil { // a crash may have cut a line short
			j.answers[line.Key] = line.Reply
		}
	}
	return j, nil
}

// looksLikeJournal reports whether data starts as a journal does, even one that a
// crash has cut short within its first key.
func looksLikeJournal(data []byte) bool {
	start := []byte(`{"key":"`)
	data = bytes.TrimSpace(data)
	return bytes.HasPrefix(data, start) || bytes.HasPrefix(start, data)
}

// take returns a kept answer, once.
func (j *journal) take(key string) json.RawMessage {
	j.mu.Lock()
	defer j.mu.Unlock()
	answer := j.answers[key]
	delete(j.answers, key)
	return answer
}

func (j *journal) keep(key string, reply json.RawMessage) error {
	if j.file == nil {
		return nil
	}
	line, err := json.Marshal(journalLine{key, reply})
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	// The line break comes first, so that a line cut short costs only itself.
	_, err = j.file.Write(append([]byte{'\n'}, line...))
	return err
}

// close removes the journal of work that is done, so that the next run asks anew.
func (j *journal) close(done bool) error {
	if j.file == nil {
		return nil
	}
	if info, err := j.file.Stat(); err == nil && info.Size() == 0 {
		done = true
	}
	if err := j.file.Close(); err != nil || !done {
		return err
	}
	if err := os.Remove(j.file.Name()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
