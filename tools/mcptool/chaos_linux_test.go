package mcptool_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

var chaosCalls = flag.Int("chaos", 2000, "calls that TestChaos makes; the full run has 50000")

// children returns the processes of this test whose arguments hold mark.
func children(mark string) (pids []int) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", os.Getpid()))
	for _, path := range paths {
		for _, pid := range strings.Fields(read(path)) {
			if n, _ := strconv.Atoi(pid); strings.Contains(read("/proc/"+pid+"/cmdline"), mark) {
				pids = append(pids, n)
			}
		}
	}
	return pids
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// TestChaos is not parallel, since it counts the goroutines and memory of the process.
func TestChaos(t *testing.T) {
	if read(fmt.Sprintf("/proc/%d/task/%[1]d/stat", os.Getpid())) == "" {
		t.Skip("no /proc")
	}
	const workers, killEvery = 32, 200
	log, starts := tempFile(t, ""), tempFile(t, "")
	var sources []toolcrib.Source
	for i := range 3 {
		sources = append(sources, mcptool.New(fmt.Sprint("s", i), fake("starts="+starts)))
	}
	crib := open(t, sources...)

	outcomes := make([]toolcrib.Kind, *chaosCalls)
	var next, kills atomic.Int64
	var heap []uint64
	for _, until := range []int{len(outcomes) / 2, len(outcomes)} {
		var wg sync.WaitGroup
		for w := range workers {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(uint64(w), uint64(until)))
				for i := int(next.Add(1)) - 1; i < until; i = int(next.Add(1)) - 1 {
					if random.IntN(killEvery) == 0 {
						if pids := children(starts); len(pids) > 0 && syscall.Kill(pids[random.IntN(len(pids))], syscall.SIGKILL) == nil {
							kills.Add(1)
						}
					}
					result := call(t, crib, fmt.Sprintf("s%d_write", i%3), order{Record: log, Text: strconv.Itoa(i)})
					if outcomes[i] = toolcrib.OutcomeOK; result.Err != nil {
						outcomes[i] = result.Err.Kind
					} else if result.Text() != strconv.Itoa(i) {
						t.Errorf("call %d got %q", i, result.Text())
					}
				}
			})
		}
		wg.Wait()
		next.Store(int64(until))
		must(t, crib.Flush(t.Context()))
		heap = append(heap, liveHeap())
	}
	must(t, crib.Close())

	runs := map[string]int{}
	for _, line := range strings.Fields(read(log)) {
		runs[line]++
	}
	counts := map[toolcrib.Kind]int{}
	for i, outcome := range outcomes {
		counts[outcome]++
		n := runs[strconv.Itoa(i)]
		if !(outcome == toolcrib.OutcomeOK && n == 1 || outcome == toolcrib.TransientFailure && n == 0 || outcome == toolcrib.OutcomeUnknown && n <= 1) {
			t.Errorf("call %d ended as %q and ran %d times", i, outcome, n)
		}
	}
	t.Logf("%d kills, outcomes %v, live heap %d KiB halfway and %d KiB at the end", kills.Load(), counts, heap[0]>>10, heap[1]>>10)
	if kills.Load() == 0 || counts[toolcrib.OutcomeOK] < len(outcomes)/2 {
		t.Error("the run proves nothing")
	}
	// The store keeps a record of each unknown outcome, and the newest 10,000 calls.
	if allowed := uint64(2<<20 + 1024*(counts[toolcrib.OutcomeUnknown]+min(len(outcomes)/2, max(0, 10_000-len(outcomes)/2)))); heap[1] > heap[0]+allowed {
		t.Error("memory grows")
	}
	if left := children(starts); len(left) > 0 {
		t.Errorf("processes are left: %v", left)
	}
	eventually(t, "no goroutine is left", func() bool {
		stacks := make([]byte, 1<<20)
		text := string(stacks[:runtime.Stack(stacks, true)])
		return !strings.Contains(text, "/mcpclient.") && !strings.Contains(text, "/mcptool.") && !strings.Contains(text, "proc.Start")
	})
}
