package mcptool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib"
)

var severity = map[toolcrib.Effect]int{toolcrib.Write: 1, toolcrib.Destructive: 2}

// An effectMemory holds the worst effect that each tool has been seen with. Its
// file has one line for each change and is only appended to, so processes can share it.
type effectMemory struct {
	path string // empty keeps nothing

	mu    sync.Mutex
	worst map[string]toolcrib.Effect
}

// remember takes the effects that a server claims now, and returns those that
// hold. If the file cannot be read, no tool is a read.
func (m *effectMemory) remember(claims map[string]toolcrib.Effect) (map[string]toolcrib.Effect, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.worst == nil {
		m.worst = map[string]toolcrib.Effect{}
	}
	err := m.load()
	effects := make(map[string]toolcrib.Effect, len(claims))
	var lines []byte
	for name, effect := range claims {
		raised := m.raise(name, effect)
		if raised {
			lines = fmt.Appendf(lines, "\n%s %q", effect, name) // the break first, in case a crash has cut a line
		}
		if worst := m.worst[name]; worst != "" {
			effect = worst
		} else if err != nil {
			effect = toolcrib.Write
		}
		effects[name] = effect
	}
	writeErr := m.append(lines)
	return effects, errors.Join(err, writeErr)
}

func (m *effectMemory) raise(name string, effect toolcrib.Effect) bool {
	worse := severity[effect] > severity[m.worst[name]]
	if worse {
		m.worst[name] = effect
	}
	return worse
}

func (m *effectMemory) load() error {
	if m.path == "" {
		return nil
	}
	data, err := os.ReadFile(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		effect, quoted, _ := strings.Cut(string(line), " ")
		if name, err := strconv.Unquote(quoted); err == nil {
			m.raise(name, toolcrib.Effect(effect))
		}
	}
	return err
}

func (m *effectMemory) append(lines []byte) error {
	if m.path == "" || len(lines) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(m.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	closeErr := f.Close()
	return errors.Join(err, closeErr)
}
