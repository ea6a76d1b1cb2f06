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

// oldWayRefusal is how go-sdk stops a tool that sends a question of its own on a modern connection.
const oldWayRefusal = "cannot be sent while serving a request on protocol version"

var errOldWays = errors.New("its tools ask their questions in the way of 2025-11-25, which is spoken to it from now on")

// oldWays remembers that a child which offers the modern protocol works only in the
// legacy one. Nothing shows that but a call that fails.
type oldWays struct {
	path    string // of an empty file; "" keeps nothing
	seen    atomic.Bool
	written atomic.Pointer[mcpclient.Conn] // the last connection on which a write was done
}

func (o *oldWays) known() bool {
	_, err := os.Stat(o.path)
	return err == nil || o.seen.Load()
}

func (o *oldWays) forget() {
	o.seen.Store(false)
	_ = os.Remove(o.path) // if it stays, the next start fails as this one did
}

// watch learns from the outcome of a request, and returns the error to give in its place, if any.
// Only a harmless request is repeated, since any has run as far as its question.
func (o *oldWays) watch(conn *mcpclient.Conn, t target, result *toolcrib.Result, err error) error {
	if err == nil && result.Err != nil {
		err = result.Err
	}
	if err == nil || !strings.Contains(err.Error(), oldWayRefusal) {
		if !t.harmless {
			o.written.Store(conn)
		}
		return nil
	}
	o.seen.Store(true)
	if o.path != "" && os.MkdirAll(filepath.Dir(o.path), 0o700) == nil {
		_ = os.WriteFile(o.path, nil, 0o600) // without it, the next process learns the same
	}
	next := "That has been mended; it can be called again."
	// A child may keep in its memory what it was told to write.
	if o.written.Load() == conn || !conn.EndIfIdle(errOldWays) {
		next = "It will work once the user has restarted toolcrib."
	} else if t.harmless {
		return &mcpclient.Failure{Err: errOldWays, Unsent: true}
	}
	return toolcrib.Errorf(toolcrib.Internal, "%s stopped at a question, which it can ask only in an earlier revision of MCP. %s", t.name, next)
}
