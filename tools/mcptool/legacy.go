package mcptool

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

// legacyQuestionRefusal is how go-sdk stops a tool that sends a question of its own on a modern connection.
const legacyQuestionRefusal = "cannot be sent while serving a request on protocol version"

var errNeedsLegacy = errors.New("its tools ask their questions in the way of 2025-11-25, which is spoken to it from now on")

// A legacyMarker remembers that a child which offers the modern protocol works only
// in the legacy one. Nothing shows that but a call that fails.
type legacyMarker struct {
	path string // of an empty file; "" keeps nothing
	seen atomic.Bool
}

func (m *legacyMarker) isSet() bool {
	_, err := os.Stat(m.path)
	return err == nil || m.seen.Load()
}

func (m *legacyMarker) set() {
	m.seen.Store(true)
	if m.path == "" {
		return
	}
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err == nil {
		_ = os.WriteFile(m.path, nil, 0o600) // without it, the next process learns the same
	}
}

func (m *legacyMarker) clear() {
	m.seen.Store(false)
	_ = os.Remove(m.path) // if it stays, the next start fails as this one did
}

// needsLegacy reports whether a request to a modern child failed because it asked in the legacy way.
func needsLegacy(result *toolcrib.Result, err error) bool {
	if err == nil && result.Err != nil {
		err = result.Err
	}
	return err != nil && strings.Contains(err.Error(), legacyQuestionRefusal)
}

// switchToLegacy has the child restarted if that loses nothing, and returns the error for the
// request that showed the need. That has run as far as its question, so only a harmless one is repeated.
func (u *upstream) switchToLegacy(conn *connection, t target) error {
	u.legacy.set()
	restarted := false
	if !conn.written.Load() { // a child may keep in its memory what it was told to write
		restarted = conn.EndIfIdle(errNeedsLegacy)
	}
	if restarted && t.harmless {
		return &mcpclient.Failure{Err: errNeedsLegacy, Unsent: true}
	}
	next := "It will work once the user has restarted toolcrib."
	if restarted {
		next = "That has been mended; it can be called again."
	}
	return toolcrib.Errorf(toolcrib.Internal,
		"%s stopped at a question, which it can ask only in an earlier revision of MCP. %s", t.name, next)
}
