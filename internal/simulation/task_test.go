//go:build unix && !race

package simulation

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// A behaviour is how the client of a task acts, or its upstream.
type behaviour string

const (
	// reads asks a stateful server what it remembers.
	reads behaviour = "reads"
	// waits makes a write, and waits for the answer.
	waits behaviour = "waits"
	// repeats makes the same write again once it has the answer. It wants two effects.
	repeats behaviour = "repeats"
	// drops closes the connection just after sending, at whatever step that finds the call.
	drops behaviour = "drops"
	// timesOut closes the connection while the upstream is at work, and retries at once.
	timesOut behaviour = "times out"
	// isCopied times out, and then another caller makes the same write.
	isCopied behaviour = "is copied"
	// hangs makes a write whose upstream outlasts the tool's time-out.
	hangs behaviour = "hangs"
)

// A task is one input, with all the requests that carry it.
type task struct {
	number    int
	behaviour behaviour
	caller    int
	tool      string
	random    *rand.Rand // used only by the task's own goroutine

	// freeWorker lets another task start, while this one waits for a dead process's claim to lapse.
	freeWorker func()
	// upstreamBegan is closed at the first effect. A held upstream answers once release is closed.
	upstreamBegan chan struct{}
	release       chan struct{}

	start, end time.Time

	mu       sync.Mutex
	attempts []attempt
	answers  []attempt // the last attempt of each call that a client meant to make
}

func planTasks(random *rand.Rand, count int) []*task {
	tasks := make([]*task, count)
	for i := range tasks {
		t := &task{
			number:        i,
			behaviour:     pickBehaviour(random),
			caller:        random.IntN(callerCount),
			random:        rand.New(rand.NewPCG(random.Uint64(), 0)),
			upstreamBegan: make(chan struct{}),
			release:       make(chan struct{}),
		}
		t.tool = pickTool(random, t.behaviour)
		tasks[i] = t
	}
	return tasks
}

func pickBehaviour(random *rand.Rand) behaviour {
	switch percent := random.IntN(100); {
	case percent < 25:
		return reads
	case percent < 80:
		return waits
	case percent < 85:
		return repeats
	case percent < 93:
		return drops
	case percent < 97:
		return timesOut
	case percent < 99:
		return isCopied
	}
	return hangs
}

func pickTool(random *rand.Rand, b behaviour) string {
	tools := []string{"pay", "local_add", "remote_add"}
	switch b {
	case reads:
		tools = []string{"local_list", "remote_list"}
	case hangs:
		tools = []string{"pay_quickly"}
	}
	return tools[random.IntN(len(tools))]
}

// name is the task's whole input. It does not say whose it is, so two callers can send the same.
func (t *task) name() string { return fmt.Sprint("task-", t.number) }

// copier is the second caller of a task that is copied.
func (t *task) copier() int { return (t.caller + 1) % callerCount }

func (t *task) belongsTo(caller int) bool {
	return caller == t.caller || t.behaviour == isCopied && caller == t.copier()
}

// held reports whether the upstream waits for release before it answers.
func (t *task) held() bool {
	return t.behaviour == timesOut || t.behaviour == isCopied || t.behaviour == hangs
}

// between returns a random duration.
func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

var taskName = regexp.MustCompile(`task-(\d+)`)

// tasksIn returns the numbers of the tasks that a text names.
func tasksIn(text string) []int {
	var numbers []int
	for _, match := range taskName.FindAllStringSubmatch(text, -1) {
		numbers = append(numbers, must(strconv.Atoi(match[1])))
	}
	return numbers
}
