package bash_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/bash"
)

func TestSandboxIsKilledPastItsLimits(t *testing.T) {
	tool := open(t, t.TempDir(), &bash.Options{MaxProcesses: 10, MaxMemory: 40 << 20})
	tool.OK(do("kept=yes; for i in 1 2 3 4 5; do sleep 0.3 & done; wait"))
	tool.Fails(do("for i in {1..12}; do sleep 300 & done; wait"), "limit of 10 processes")
	// Each of these alone is within the limit.
	tool.Fails(do("for i in 1 2 3 4; do (printf -v big %15000000s; sleep 300; :) & done; wait"), "limit of 40 MiB of memory")
	restored(tool, "echo $kept", "yes\n")
	if !inPlace(tool) {
		tool.Fails(do("head -c 30M /dev/zero > /tmp/big"), "No space left")
	}
}

func TestSandboxHasLimitsByDefault(t *testing.T) {
	open(t, t.TempDir(), nil).Fails(do("for i in {1..530}; do sleep 300 & done; wait"), "limit of 512 processes")
}

func TestNoCallerReachesAnothersWorkspace(t *testing.T) {
	top := t.TempDir()
	cribtest.Write(t, top, map[string]string{"listed": "for all"})
	local := open(t, filepath.Join(top, "work"), &bash.Options{Read: []string{top}})
	folders := map[string]string{}
	for _, caller := range []string{"local", "ann", "../Ann"} {
		tool := local
		tool.Caller = caller
		folders[caller] = strings.TrimSpace(tool.OK(do("ls -A; echo " + caller + " > f; pwd")))
	}
	cribtest.Holds(t, top, "work/f", "local\n")
	for caller := range folders {
		tool := local
		tool.Caller = caller
		prints(tool, "cat f "+top+"/listed", caller+"\nfor all")
		for owner, folder := range folders {
			if owner != caller {
				tool.Fails(do("cat "+folder+"/f"), "Exit status")
				tool.Fails(do("touch "+folder+"/new"), "Exit status")
			}
		}
	}
}
