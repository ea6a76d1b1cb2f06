//go:build unix && !race

package simulation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/binary"
)

// patience bounds every wait for something that must happen.
const patience = 3 * time.Minute

// configuration takes the store, the URL of the ledger, the test binary and ledgerVariable.
const configuration = `store: %[1]q
serve: {hold: 1ms}
tools:
  - name: pay
    description: Makes a payment.
    effect: write
    input_schema: &task {type: object, properties: {task: {type: string}}, required: [task]}
    http: {method: POST, url: "%[2]s/effect"}
  - name: pay_quickly
    description: Makes a payment, and does not wait long for the bank.
    effect: write
    timeout: 300ms
    input_schema: *task
    http: {method: POST, url: "%[2]s/effect"}
mcpServers:
  local: {command: %[3]q, env: {%[4]s: %[2]q}, start_timeout: 1m}
  remote: {url: "%[2]s/mcp", protocol: legacy, start_timeout: 1m}
policy:
  - {tool: [pay, pay_quickly, local_add, remote_add], then: allow}
`

// A cluster is the replicas of one configuration.
type cluster struct {
	t        *testing.T
	program  string
	dir      string
	tokens   []string // by caller
	replicas []atomic.Pointer[process]
}

// A process is one life of a replica.
type process struct {
	cmd    *exec.Cmd
	log    syncBuffer
	addr   string
	killed atomic.Bool // set just before it is
}

func startCluster(t *testing.T, store, ledgerURL string, replicas int) *cluster {
	c := &cluster{
		t:        t,
		program:  must(binary.Build(t.TempDir())),
		dir:      t.TempDir(),
		replicas: make([]atomic.Pointer[process], replicas),
	}
	text := fmt.Sprintf(configuration, store, ledgerURL, must(os.Executable()), ledgerVariable)
	if err := os.WriteFile(filepath.Join(c.dir, "toolcrib.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for caller := range callerCount {
		token := c.output("tokens", "create", callerName(caller))
		c.tokens = append(c.tokens, string(bytes.TrimSpace(token)))
	}
	t.Cleanup(c.killAll)
	for i := range replicas {
		if err := c.start(i); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func (c *cluster) command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.program, args...)
	cmd.Dir = c.dir
	cmd.Env = []string{"HOME=" + filepath.Join(c.dir, "home"), "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (c *cluster) output(args ...string) []byte {
	var stderr bytes.Buffer
	cmd := c.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("toolcrib %v: %v\n%s", args, err, &stderr)
	}
	return out
}

var endpoint = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/mcp\b`)

func (c *cluster) start(replica int) error {
	p := &process{cmd: c.command("serve", "--http", "127.0.0.1:0", "--no-watch")}
	p.cmd.Stderr = &p.log
	if err := p.cmd.Start(); err != nil {
		return err
	}
	serving := func(log string) []string {
		_, after, _ := strings.Cut(log, "Serving") // a warning before it may name the mounted server's URL
		return endpoint.FindStringSubmatch(after)
	}
	if err := p.awaitLog(func(log string) bool { return serving(log) != nil }); err != nil {
		p.kill()
		return err
	}
	p.addr = serving(p.log.String())[1]
	c.replicas[replica].Store(p)
	return nil
}

func (p *process) awaitLog(done func(log string) bool) error {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(10 * time.Millisecond) {
		if done(p.log.String()) {
			return nil
		}
	}
	return errors.New("the server is stuck:\n" + p.log.String())
}

func (p *process) reload() error {
	const message = "Reloaded the configuration"
	before := strings.Count(p.log.String(), message)
	if err := p.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		return err
	}
	return p.awaitLog(func(log string) bool { return strings.Count(log, message) > before })
}

func (p *process) kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // it may have ended
	_ = p.cmd.Wait()         // reports the kill
}

func (c *cluster) killAll() {
	for i := range c.replicas {
		if p := c.replicas[i].Load(); p != nil {
			p.kill()
		}
	}
}

// stop ends the replicas in good order.
func (c *cluster) stop() {
	for i := range c.replicas {
		p := c.replicas[i].Load()
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // Wait says if it had ended
		if err := p.cmd.Wait(); err != nil {
			c.t.Errorf("replica %d: %v\n%s", i, err, p.log.String())
		}
	}
}

// trail returns the audit records, by task.
func (c *cluster) trail() map[int][]toolcrib.AuditRecord {
	byTask := map[int][]toolcrib.AuditRecord{}
	for line := range bytes.Lines(c.output("audit", "--limit", "0", "--format", "json")) {
		var record toolcrib.AuditRecord
		if err := json.Unmarshal(line, &record); err != nil {
			c.t.Fatalf("%v: %s", err, line)
		}
		for _, number := range tasksIn(string(record.Input)) {
			byTask[number] = append(byTask[number], record)
		}
	}
	return byTask
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
