// Package sandbox runs a program where it can write only to a workspace and a
// private temporary folder, and can reach no other process or network.
//
// It is for Linux, and needs nothing installed: the running executable starts
// again in new namespaces, and this package's init function, before main,
// builds the file system there and replaces itself with the program.
package sandbox

import (
	"errors"
	"net"

	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/protect"
)

// ErrUnavailable means that this system cannot make a sandbox.
var ErrUnavailable = errors.New("no sandbox can be made here")

// A Spec describes a sandbox.
type Spec struct {
	Argv    []string // starts with an absolute path
	Env     map[string]string
	Protect *protect.List
	Read    []string // absolute paths to show read-only, besides the system
	Network bool
	// Listen, if set, is a port on the sandbox's own loopback whose connections go to [Box.Listener]. It excludes Network.
	Listen int
	// NotRoot shows root as nobody, for programs such as xterm, which as root insist on privileges. No right changes.
	NotRoot bool
}

// A Box is a running sandbox.
type Box struct {
	*proc.Process
	// Intact fails once a protected file has been replaced from outside. The
	// kernel drops its cover then, so the sandbox is being killed and must get no more work.
	Intact func() error
	// Release tidies up. Call it once, after the process has ended.
	Release func()
	// Listener is nil unless [Spec.Listen] is set. Release closes it.
	Listener net.Listener
}
