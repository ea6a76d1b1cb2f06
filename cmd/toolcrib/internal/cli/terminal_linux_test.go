package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// startOnTerminal gives the process a new terminal for each stream that is not set.
func (p process) startOnTerminal() (keyboard io.Writer, screen *bufio.Reader) {
	outer, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		p.t.Skip(err)
	}
	p.t.Cleanup(func() { outer.Close() })
	p.must(unix.IoctlSetPointerInt(int(outer.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(outer.Fd()), unix.TIOCGPTN)
	p.must(err)
	inner, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	p.must(err)
	defer inner.Close()
	if p.Stdin == nil {
		p.Stdin = inner
	}
	if p.Stdout == nil {
		p.Stdout = inner
	}
	p.Stderr, p.SysProcAttr = inner, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	p.must(p.Start())
	return outer, bufio.NewReader(outer)
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	for env, want := range map[string]bool{"TERM=xterm": true, "NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		p := newProcess(t, "tools", env)
		_, screen := p.startOnTerminal()
		if shown := p.awaitText(screen, "Asks."); regexp.MustCompile(`\x1b\[\d+m`).MatchString(shown) != want {
			t.Errorf("with %s it shows %q", env, shown)
		}
		p.ends(0)
	}
	p := newProcess(t, "tools", "TERM=xterm")
	var piped strings.Builder
	p.Stdout = &piped
	p.startOnTerminal()
	if p.ends(0); strings.Contains(piped.String(), "\x1b") {
		t.Errorf("a pipe gets %q", &piped)
	}
}

func TestAPipeIsNeverAskedForApproval(t *testing.T) {
	p := newProcess(t, "run --script script.yaml risk")
	p.Stdin = strings.NewReader("y\ny\n")
	_, screen := p.startOnTerminal()
	p.awaitText(screen, "approvals approve")
	p.ends(exitPending)
}

func TestChat(t *testing.T) {
	const ctrlC, ctrlD = "\x03", "\x04"
	for name, test := range map[string]struct {
		dialogue []string // what is awaited, and then typed
		status   int
	}{
		"Ctrl-D":           {[]string{"> ", "Hi\r", "Hello there.", "", "> ", ctrlD}, 0},
		"Ctrl-C":           {[]string{"> ", ctrlC}, 0},
		"approval":         {[]string{"> ", "risk\r", "[l]ater: ", "y\r", "it ran", "", "> ", ctrlD}, 0},
		"Ctrl-C, if asked": {[]string{"> ", "risk\r", "[l]ater: ", ctrlC}, 130},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t, "run --script script.yaml")
			keyboard, screen := p.startOnTerminal()
			for i := 0; i < len(test.dialogue); i += 2 {
				p.awaitText(screen, test.dialogue[i])
				fmt.Fprint(keyboard, test.dialogue[i+1])
			}
			p.ends(test.status)
		})
	}
}
