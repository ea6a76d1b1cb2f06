package sandbox

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/proc"
)

const (
	helperFlag = "-toolcrib-sandbox"
	ready      = "ready"
	home       = "/tmp/.home"
	hint       = "it needs Linux 5.12 and user namespaces, which containers and Ubuntu's AppArmor often forbid"
)

// Start starts a program in a new sandbox, as its first process: when it ends, so does all else in there.
func Start(spec Spec) (*Box, error) {
	pl := &plan{Argv: spec.Argv, Env: environ(spec), Dir: spec.Protect.Workspace, Network: spec.Network, Listen: spec.Listen}
	g := newGuard()
	var box *Box
	err := pl.layOut(spec, g)
	if err == nil {
		box, err = pl.start(spec.NotRoot)
	}
	if err != nil {
		g.release()
		return nil, err
	}
	g.watch(box.Process)
	box.Intact, box.Release = g.intact, func() {
		g.release()
		box.stopListening()
	}
	return box, nil
}

func environ(spec Spec) []string {
	env := map[string]string{"HOME": home, "TMPDIR": "/tmp"}
	for _, name := range []string{"USER", "LOGNAME", "TZ", "LANG", "LC_ALL", "LC_CTYPE"} {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	maps.Copy(env, spec.Env)
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

func (pl *plan) start(notRoot bool) (*Box, error) {
	// The plan goes by a socket, since arguments are public and the environment may hold secrets.
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "sandbox"), os.NewFile(uintptr(fds[1]), "sandbox")
	defer ours.Close()

	flags := uintptr(unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS)
	if !pl.Network {
		flags |= unix.CLONE_NEWNET
	}
	uid := os.Geteuid()
	if uid == 0 && notRoot {
		uid = 65534
	}
	p, err := proc.Start(proc.Spec{
		Argv: []string{"/proc/self/exe", helperFlag}, Files: []*os.File{theirs},
		Attr: &syscall.SysProcAttr{
			Cloneflags:  flags,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		},
	})
	_ = theirs.Close()
	if err != nil {
		return nil, fmt.Errorf("%w: %s (%w)", ErrUnavailable, hint, err)
	}
	_ = json.NewEncoder(ours).Encode(pl) // a helper that has died is reported below
	reply, listener := receive(fds[0])
	rest, _ := io.ReadAll(ours)
	box := &Box{Process: p, Listener: listener}
	if reply = append(reply, rest...); string(reply) == ready && (listener != nil) == (pl.Listen != 0) {
		return box, nil
	}
	box.stopListening()
	p.Kill()
	if len(reply) == 0 {
		return nil, fmt.Errorf("%w: this program, started again to build it, ended in a package's initialisation: %s", ErrUnavailable, p.StderrTail())
	}
	return nil, fmt.Errorf("%w: %s (%s)", ErrUnavailable, hint, strings.TrimPrefix(string(reply), ready))
}
