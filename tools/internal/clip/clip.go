// Package clip shortens output that may hold secrets. It masks first and cuts
// afterwards, since a secret that has been cut in two can no longer be found.
package clip

import (
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
)

// Margin is how many bytes must be read beyond a cut.
const Margin = toolcrib.MaxSecretLength

// A MaskFunc returns text without the secrets that it knows.
type MaskFunc func(text string) string

// Head returns at most limit bytes from the start of text, masked. text is either
// whole, or the first limit+[Margin] bytes or more of something longer.
func Head(text string, limit int, mask MaskFunc) string {
	masked := mask(text)
	if len(text) >= limit+Margin {
		// Masking shortens the text, which must not bring its raw end within the limit.
		limit = min(limit, len(masked)-Margin)
	}
	return cut.Head(masked, limit)
}

// tailSize is how much of the end of a stream a [Tail] shows.
const tailSize = 8 << 10

// A Tail keeps the end of what is written to it. The zero value is ready, and
// safe for concurrent use.
type Tail struct {
	mu        sync.Mutex
	kept      []byte
	truncated bool
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data...)
	if extra := len(t.kept) - tailSize - Margin; extra > 0 {
		n := copy(t.kept, t.kept[extra:])
		t.kept = t.kept[:n]
		t.truncated = true
	}
	return len(data), nil
}

// Text returns at most the last 8 KiB, masked and as valid UTF-8.
func (t *Tail) Text(mask MaskFunc) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	masked := mask(string(t.kept))
	start := max(0, len(masked)-tailSize)
	if t.truncated { // what was kept may start inside a secret
		start = min(max(start, Margin), len(masked))
	}
	return strings.TrimSpace(strings.ToValidUTF8(masked[start:], "\uFFFD"))
}
