//go:build unix

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
)

const asksForRefunds = "store: memory\npolicy: [{tool: refund, then: ask}]\n"

func TestReloadDropsNoCall(t *testing.T) {
	t.Parallel()
	s := newSite(t, apiTools("note", "slow", "refund")+asksForRefunds)
	r := s.serve("--no-auth", "--no-watch")
	var changed atomic.Bool
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed.Store(true) },
	})
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: r.url + "/mcp"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	admin, _ := r.signIn(consoleSecret)
	var id string

	var calls sync.WaitGroup
	var serial atomic.Int64
	var done atomic.Bool
	defer calls.Wait()
	defer done.Store(true)
	release := sync.OnceFunc(func() { close(s.gate) })
	defer release()
	calls.Go(func() { wantText(t, r.call("", "slow", 1), "did /slow/1") })
	calls.Go(func() { // it is held, or on a slow machine repeated
		answer := "approval_required"
		for strings.Contains(answer, "approval_required") && !t.Failed() {
			answer = r.call("", "refund", 1)
		}
		wantText(t, answer, "did /refund/1")
	})
	for range 4 {
		calls.Go(func() {
			for !done.Load() {
				n := int(serial.Add(1))
				if wantText(t, r.call("", "note", n), "did /note/"); s.count(fmt.Sprint("/note/", n)) != 1 {
					t.Errorf("call %d did not run once", n)
				}
			}
		})
	}
	eventually(t, "the calls are under way", func() bool {
		id = approvalIn(fetch(&admin.Client, "GET", admin.url+"approvals", "", nil))
		return id != "" && s.count("/slow/1") == 1 && serial.Load() > 4
	})

	for i := range 5 {
		s.write(apiTools("note", "refund", fmt.Sprint("added", i)) + asksForRefunds)
		if err := syscall.Kill(r.Pid(), syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		r.awaitLog(fmt.Sprintf(`(?s)(Reloaded.*){%d}`, i+1))
		wantText(t, r.call("", fmt.Sprint("added", i), 1), "did /added")
	}
	wantText(t, r.call("", "slow", 2), "!did /slow")
	release()
	if !admin.decide(id, "approve") {
		t.Error("the approval, or the session, did not survive")
	}
	eventually(t, "the client hears of the change", changed.Load)
}

func TestBadFileKeepsTheEarlierOne(t *testing.T) {
	t.Parallel()
	good := apiTools("note") + "serve: {token: " + sharedSecret + "}\n"
	s := newSite(t, good)
	r := s.serve()
	for n, c := range []struct{ config, why string }{
		{good + "polcy: []\n", `toolcrib\.yaml:5.*polcy`},
		{good + "policy: [{tool: note, when: input.m > 1, then: deny}]\n", `no field "m"`},
		{good + "store: other.db\n", "the store has changed"},
		{"", "missing or empty"},
	} {
		s.write(c.config)
		r.awaitLog("not reloaded.*" + c.why)
		wantText(t, r.call(sharedSecret, "note", n), "did /note")
	}

	// As an editor saves: by a rename.
	next := apiTools("note", "added") + "serve: {token: another-token-for-all, origins: https://app.example.com}\n"
	if err := errors.Join(os.WriteFile(s.config+"~", []byte(next), 0o600), os.Rename(s.config+"~", s.config)); err != nil {
		t.Fatal(err)
	}
	r.awaitLog("Reloaded the configuration: 2 tools")
	wantText(t, r.call(sharedSecret, "added", 1), "^401")
	wantText(t, r.call("another-token-for-all", "added", 1, "Origin", "https://app.example.com"), "did /added/1")
}

func TestLockFileIsReloaded(t *testing.T) {
	t.Parallel()
	s := newSite(t, "store: memory\nmcpServers: {s: {command: mcp-fake, args: [file=tools.json], start_timeout: 1m}}\n")
	describe := func(description string) {
		cribtest.Write(t, filepath.Dir(s.config), map[string]string{
			"tools.json": `{"tools":[{"name":"get","description":"` + description + `","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`,
		})
	}
	s.env["PATH"] = os.Getenv("PATH")
	describe("Gets.")
	s.run("lock")
	describe("Gets more.")
	r := s.serve("--no-auth")
	wantText(t, r.call("", "s_get", 1), "withheld")
	s.run("lock")
	r.awaitLog("Reloaded the configuration")
	wantText(t, r.call("", "s_get", 1), `"text":"get `)

	// Losing the file does not lift the pins.
	if err := os.Remove(strings.TrimSuffix(s.config, "yaml") + "lock"); err != nil {
		t.Fatal(err)
	}
	r.awaitLog(`not reloaded.*toolcrib\.lock is missing`)
}
