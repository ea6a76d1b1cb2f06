//go:build unix

package proc

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// watchScript keeps a list of process groups, and ends them and their
// descendants when its input closes, which the kernel sees to however we die.
// A parent-death signal would not do: it reaches only the direct child, and only on Linux.
const watchScript = `
live=' '
while read -r op pid; do
	case $op in
	+) live="$live$pid " ;;
	-) case $live in *" $pid "*) live="${live%% $pid *} ${live#* $pid }" ;; esac ;;
	esac
done
targets=
collect() {
	targets="$targets -$1 $1"
	for list in /proc/$1/task/*/children; do
		children=
		read -r children <"$list"
		for child in $children; do collect "$child"; done
	done
}
for pid in $live; do collect "$pid"; done
[ -n "$targets" ] || exit 0
kill -s TERM -- $targets
sleep 0.3
kill -s KILL -- $targets
`

// watchdog is the one helper that serves all the children of this process.
var watchdog watcher

type watcher struct {
	mu   sync.Mutex
	pipe io.WriteCloser // nil unless the helper runs
	live map[int]bool
}

// ready starts the helper if need be, and reports whether it runs.
func (w *watcher) ready() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pipe != nil {
		return true
	}
	cmd := exec.Command("/bin/sh", "-c", watchScript, "toolcrib-watchdog")
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // what kills our group must spare it
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return false
	}
	if err := cmd.Start(); err != nil {
		return false
	}
	w.pipe = pipe
	for pid := range w.live {
		w.send('+', pid)
	}
	go func() {
		_ = cmd.Wait()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.pipe = nil
	}()
	return true
}

func (w *watcher) add(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.live == nil {
		w.live = map[int]bool{}
	}
	w.live[pid] = true
	w.send('+', pid)
}

func (w *watcher) remove(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.live, pid)
	w.send('-', pid)
}

func (w *watcher) send(op rune, pid int) {
	if w.pipe != nil {
		_, _ = fmt.Fprintf(w.pipe, "%c %d\n", op, pid) // a helper that has died is replaced by the next ready
	}
}
