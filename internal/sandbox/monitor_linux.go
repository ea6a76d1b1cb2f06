package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/proc"
)

const (
	defaultProcesses = 512
	defaultMemory    = 4 << 30
	// threadsPerProcess turns the limit on processes into the kernel's, which counts threads too.
	threadsPerProcess = 8
	monitorInterval   = 100 * time.Millisecond
)

func (l Limits) withDefaults() Limits {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine)
	half := int64(machine.Totalram) * int64(machine.Unit) / 2
	return Limits{
		Processes: cmp.Or(l.Processes, defaultProcesses),
		Memory:    cmp.Or(l.Memory, min(defaultMemory, half)),
	}
}

// maxTasks is where the kernel refuses new processes and threads. It lies far past the
// limit, and holds a runaway program until the monitor sees it.
func (l Limits) maxTasks() uint64 {
	return uint64(max(l.Processes, defaultProcesses)) * threadsPerProcess
}

// A monitor enforces [Limits] by polling. Control groups would be exact but need privileges,
// and resource limits count memory for each process alone and let root start any number.
type monitor struct {
	limits   Limits
	exceeded atomic.Pointer[error]
}

// err says which limit the sandbox was killed for, if it was.
func (m *monitor) err() error {
	if err := m.exceeded.Load(); err != nil {
		return *err
	}
	return nil
}

// watch kills p once it is past a limit, and returns when p has ended.
func (m *monitor) watch(p *proc.Process) {
	// If memory runs out first, the kernel is to kill the sandbox and not us. Later children inherit this.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.Pid()), []byte("1000"), 0)
	ticker := time.NewTicker(monitorInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.Done():
			return
		case <-ticker.C:
		}
		if err := m.check(p.Pid()); err != nil {
			m.exceeded.Store(&err)
			p.SetKillCause(err)
			// Kill first looks for every descendant, which takes long while they multiply.
			_ = unix.Kill(-p.Pid(), unix.SIGKILL)
			p.Kill()
			return
		}
	}
}

func (m *monitor) check(root int) error {
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, proc.Children(pids[i])...)
		if len(pids) > m.limits.Processes {
			return fmt.Errorf("the sandbox went past its limit of %d processes", m.limits.Processes)
		}
	}
	// The first sum is quick, but counts a page once for each process that shares it.
	if sum(pids, residentBytes) > m.limits.Memory && sum(pids, proportionalBytes) > m.limits.Memory {
		return fmt.Errorf("the sandbox went past its limit of %d MiB of memory", m.limits.Memory>>20)
	}
	return nil
}

func sum(pids []int, bytes func(pid int) int64) (total int64) {
	for _, pid := range pids {
		total += bytes(pid)
	}
	return total
}

func residentBytes(pid int) int64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident int64
	_, _ = fmt.Sscan(string(statm), &size, &resident)
	return resident * int64(os.Getpagesize())
}

// proportionalBytes divides each shared page among the processes that share it.
func proportionalBytes(pid int) int64 {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		return residentBytes(pid) // a process can close this file to us
	}
	_, value, _ := strings.Cut(string(rollup), "\nPss:")
	var kib int64
	_, _ = fmt.Sscan(value, &kib)
	return kib << 10
}
