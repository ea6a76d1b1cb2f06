package mcptool_test

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func init() {
	// A program that mounts a launcher, says which processes that has made, and stays.
	programs["host"] = func([]string) {
		ctx := context.Background()
		crib, _ := toolcrib.New(ctx, nil, mcptool.New("s", fake("linger")))
		result, _ := crib.Dispatch(ctx, newCall("s_read", order{Spawn: true}))
		fmt.Println(result.Text())
		time.Sleep(time.Hour)
	}
}

func running(pid string) bool {
	stat := read("/proc/" + pid + "/stat")
	return stat != "" && !strings.Contains(stat, ") Z ")
}

func wantEnded(t *testing.T, pids string, end func()) {
	t.Helper()
	both := strings.Fields(pids)
	if len(both) != 2 || !running(both[0]) || !running(both[1]) {
		t.Fatalf("%q are not two running processes", pids)
	}
	end()
	eventually(t, "both have ended", func() bool { return !running(both[0]) && !running(both[1]) })
}

func TestCloseEndsALauncherAndItsChild(t *testing.T) {
	t.Parallel()
	crib := mount(t, fake("linger"))
	wantEnded(t, call(t, crib, "s_read", order{Spawn: true}).Text(), func() { must(t, crib.Close()) })
}

func TestNoChildOutlivesASIGKILL(t *testing.T) {
	t.Parallel()
	argv := program("host").Command
	host := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	out, err := host.StdoutPipe()
	must(t, err)
	must(t, host.Start())
	pids, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	wantEnded(t, pids, func() {
		must(t, host.Process.Kill())
		_ = host.Wait()
	})
}
