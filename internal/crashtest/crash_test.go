//go:build unix && !race

package crashtest

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/claude"
)

var (
	wantKills = flag.Int("kills", 12, "kill the binary at least this often")
	seed      = flag.Uint64("seed", 1, "of the points at which it is killed")
)

// lapse is how long a dead process may block its run.
const lapse = 15 * time.Second

const crashScript = `
- calls: [{name: append, input: {line: one}}, {name: append, input: {line: gated yes}}, {name: append, input: {line: two}}]
- calls: [{name: append, input: {line: gated no}}, {name: append, input: {line: three}}, {name: append, input: {line: gated edit}}]
- calls: [{name: append, input: {line: four}}]
- say: Done.
`

var verdicts = map[string][]string{
	"gated yes":  {"approve"},
	"gated no":   {"deny", "--reason", "No."},
	"gated edit": {"approve", "--input", `{"line": "edited"}`},
}

// A crash is one run, whose processes are killed until its allowance is used up.
type crash struct {
	*project
	*tally
	run       string
	random    *rand.Rand
	allowance int
	asked     map[string]string // the approval of each line
	decided   map[string]bool   // approvals whose verdict was acknowledged
	finished  map[string]bool   // lines whose success was shown
}

type tally struct {
	slots  chan struct{} // bounds the processes, while many runs wait for a lapse
	mu     sync.Mutex
	counts map[string]int
	took   map[string]time.Duration // by each command, the last time that it was left alone
}

func (t *tally) add(what string, n int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
	return t.counts[what]
}

// TestCrash kills run, approvals and resume at random points. For the long version:
//
//	go test ./internal/crashtest -run Crash -v -kills 500
func TestCrash(t *testing.T) {
	t.Parallel()
	all := &tally{slots: make(chan struct{}, 3), counts: map[string]int{}, took: map[string]time.Duration{}}
	allowance := min(1+*wantKills/100, 4)
	// All runs go at once, and so wait for their leases to lapse together.
	var wg sync.WaitGroup
	for range (*wantKills + allowance - 1) / allowance {
		wg.Go(func() {
			for left := allowance; left > 0 && !t.Failed(); {
				id, allowance := all.add("runs", 1), left
				left = 0 // unless the run ends well with some to spare
				t.Run(fmt.Sprint(id), func(t *testing.T) {
					// Half of the runs share a store, so that kills also fall beside other writers.
					store := []string{"state.db", filepath.Join(root, "shared.db")}[id%2]
					c := &crash{
						project: newProject(t, store, crashScript), tally: all, random: rand.New(rand.NewPCG(*seed, uint64(id))), allowance: allowance,
						asked: map[string]string{}, decided: map[string]bool{}, finished: map[string]bool{},
					}
					c.run = filepath.Base(c.dir)
					c.drive()
					c.verify()
					left = c.allowance
				})
			}
		})
	}
	wg.Wait()
	t.Log(all.counts)
}

// attempt runs a command and may kill it: at a random time, or soon after a random event.
func (c *crash) attempt(args ...string) outcome {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	cmd := c.command(args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(c.T, cmd.Start())
	start := time.Now()
	killIn := func(d time.Duration) { time.AfterFunc(d, func() { _ = cmd.Process.Kill() }) } // it may have ended

	doomed, byEvent := c.random.IntN(5) < 1+c.allowance && c.allowance > 0, c.random.IntN(3) > 0 && args[0] != "approvals"
	events, share := c.random.IntN(8), c.random.Float64()
	if doomed && !byEvent {
		c.mu.Lock()
		killIn(time.Duration((0.3 + 0.7*share) * float64(max(c.took[args[0]], 30*time.Millisecond))))
		c.mu.Unlock()
	}
	for ; lines.Scan(); events-- {
		if doomed && byEvent && events == 0 {
			killIn(time.Duration(share * share * float64(40*time.Millisecond)))
		}
		if e := gjson.Parse(lines.Text()); e.Get("type").Str == "result" && strings.Contains(e.Get("result").Raw, "appended") {
			c.finished[e.Get("call.input.line").Str] = true
		}
	}
	_ = cmd.Wait() // the status says what happened
	if cmd.ProcessState.ExitCode() == -1 {
		c.allowance--
		c.add("kills", 1)
		c.add("kills of "+args[0], 1)
	} else {
		c.mu.Lock()
		c.took[args[0]] = time.Since(start)
		c.mu.Unlock()
	}
	return outcome{status: cmd.ProcessState.ExitCode(), stderr: stderr.String()}
}

func (c *crash) drive() {
	start, resume := []string{"run", "--id", c.run, "Go."}, []string{"resume", c.run}
	var died time.Time
	for command := start; ; {
		began := time.Now()
		got := c.attempt(append(command, "--script", "script.yaml", "--format", "events")...)
		switch command = resume; {
		case got.status == 0:
			return
		case got.status == -1:
			died = time.Now()
		case got.status == 3:
			c.decide()
		case strings.Contains(got.stderr, "no such run") && len(c.finished)+len(c.asked) == 0:
			command = start
		case strings.Contains(got.stderr, "someone else") && began.Sub(died) < lapse:
			time.Sleep(max(time.Until(died.Add(12*time.Second)), time.Second))
		default:
			c.Fatalf("%+v", got)
		}
	}
}

// ask runs a command that is never killed.
func (c *crash) ask(args ...string) string {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	return c.want(0, append(args, "--format", "json")...)
}

func (c *crash) decide() {
	for _, a := range gjson.Get(c.ask("approvals", "list"), `approvals.#(run=="`+c.run+`")#`).Array() {
		id, line := a.Get("id").Str, a.Get("input.line").Str
		if earlier := c.asked[line]; c.decided[id] || earlier != "" && earlier != id {
			c.Fatalf("%q asks again, as %s", line, id)
		}
		c.asked[line] = id
		got := c.attempt(append([]string{"approvals", verdicts[line][0], id}, verdicts[line][1:]...)...)
		if got.status > 0 {
			c.Fatalf("%+v", got)
		}
		c.decided[id] = strings.Contains(got.stderr, id) // even if it was killed after saying so
	}
}

func (c *crash) verify() {
	run := gjson.Parse(c.ask("runs", "show", c.run))
	messages := run.Get("messages").Array()
	if run.Get("text").Str != "Done." || len(messages) != 8 {
		c.Fatalf("the run ended as %s", run)
	}
	next := strings.TrimSuffix(run.Get("messages").Raw, "]") + `, {"role": "user", "content": "More."}]`
	request := `{"model": "m", "max_tokens": 9, "tools": [{"name": "append", "input_schema": {"type": "object"}}], "messages": ` + next + `}`
	for _, finding := range claude.Check([]byte(request), nil) {
		c.Errorf("the conversation is not valid: %v", finding)
	}
	trail := c.ask("audit", "--run", c.run)
	for _, call := range run.Get(`messages.#.content|@flatten|#(type=="tool_use")#`).Array() {
		line := call.Get("input.line").Str
		result := run.Get(`messages.#.content|@flatten|#(tool_use_id=="` + call.Get("id").Str + `")`).Raw
		ran := strings.Replace(line, "gated edit", "edited", 1)
		want, least, most := "ok", 1, 1
		switch {
		case line == "gated no":
			want, least, most = "permission_denied", 0, 0
		case strings.Contains(result, "outcome_unknown") && !c.finished[line]:
			want, least = "outcome_unknown", 0
		}
		n := c.effects(ran)
		if n < least || n > most || !strings.Contains(result, strings.Replace(want, "ok", "appended", 1)) {
			c.Errorf("%q took effect %d times, and its result is %s", line, n, result)
		}
		if got := gjson.Get(trail, `..#(input.line=="`+ran+`")#.outcome`).Raw; got != `["`+want+`"]` {
			c.Errorf("%q is audited as %s, not as %s", line, got, want)
		}
		c.add(fmt.Sprintf("calls %s with %d effects", want, n), 1)
	}
	if c.effects("gated edit") > 0 || len(c.asked) != len(verdicts) {
		c.Errorf("an input ran that nobody approved; asked: %v", c.asked)
	}
	c.add("results shown before the end", len(c.finished))
}
