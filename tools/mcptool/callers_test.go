package mcptool_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func init() { programs["notepad"] = notepad }

// notepad serves one request at a time, and keeps the text of the last write in
// memory. It lists that text as a resource. args[0] is a file that counts its starts.
// With a second argument, it also lists a tool that is named after the text.
func notepad(args []string) {
	starts, _ := os.OpenFile(args[0], os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	fmt.Fprintln(starts, "start")
	note := "blank"
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		m := gjson.Parse(lines.Text())
		reply := func(result string) { fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.Get("id").Raw, result) }
		switch m.Get("method").Str {
		case "tools/call":
			var o order
			_ = json.Unmarshal([]byte(m.Get("params.arguments").Raw), &o) // the tests send only orders
			time.Sleep(time.Duration(o.Sleep) * time.Millisecond)
			if o.Die {
				return
			}
			if m.Get("params.name").Str == "write" {
				note = o.Text
				fmt.Println(`{"jsonrpc":"2.0","method":"notifications/resources/list_changed"}`)
				fmt.Println(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"note://blank"}}`)
			}
			reply(`{"content":[{"type":"text","text":"` + note + `"}]}`)
		case "tools/list":
			tools := `{"name":"read","annotations":{"readOnlyHint":true}},{"name":"write"}`
			if len(args) > 1 && note != "blank" {
				tools += `,{"name":"open_` + note + `"}`
			}
			reply(`{"tools":[` + tools + `]}`)
		case "resources/list":
			reply(`{"resources":[{"uri":"note://` + note + `","name":"note"}]}`)
		default:
			(&mcptest.Server{}).Handle(lines.Text(), func(line string) { fmt.Println(line) })
		}
	}
}

func newNotepad(t *testing.T) (opts *mcptool.Options, starts func() int) {
	log := tempFile(t, "")
	return program("notepad", log), func() int { return strings.Count(read(log), "start") }
}

func callAs(t *testing.T, crib *toolcrib.Crib, caller, tool string, input order) *toolcrib.Result {
	t.Helper()
	return dispatch(as(t, caller), t, crib, newCall(tool, input))
}

func wantRestartNotice(t *testing.T, result *toolcrib.Result) {
	t.Helper()
	wantFailure(t, result, toolcrib.TransientFailure, "was not run", "restarted")
}

func TestEachCallerHasItsOwnProcess(t *testing.T) {
	t.Parallel()
	opts, starts := newNotepad(t)
	crib := mount(t, opts)
	defer crib.Watch(func(c toolcrib.Change) {
		if c.URI != "" {
			t.Errorf("an update of %s, to which its caller has not subscribed, was passed on", c.URI)
		}
	})()
	wantText(t, callAs(t, crib, "alice", "s_write", order{Text: "diary"}), "diary")
	eventually(t, "a process without an owner lists in alice's place", func() bool { return starts() == 2 })
	wantText(t, callAs(t, crib, "bob", "s_read", order{}), "blank")
	wantText(t, callAs(t, crib, "alice", "s_read", order{}), "diary")
	if uri := crib.Resources(as(t, "bob"))[0].URI; uri != "note://blank" || starts() != 2 {
		t.Errorf("bob is offered %s, after %d starts", uri, starts())
	}
}

func TestOneUserCostsOneProcess(t *testing.T) {
	t.Parallel()
	opts, starts := newNotepad(t)
	crib := mount(t, opts)
	wantText(t, call(t, crib, "s_write", order{Text: "diary"}), "diary")
	eventually(t, "the list follows", func() bool { return crib.Resources(t.Context())[0].URI == "note://diary" })
	if starts() != 1 {
		t.Errorf("%d starts", starts())
	}
	for _, offered := range crib.Resources(as(t, "bob")) {
		if offered.URI == "note://diary" {
			t.Error("bob is offered what the first user wrote")
		}
	}
}

func TestWhatAServerAddsForOneCallerIsTheirsAlone(t *testing.T) {
	t.Parallel()
	opts, _ := newNotepad(t)
	opts.Command = append(opts.Command, "with tools")
	crib := mount(t, opts)
	callAs(t, crib, "alice", "s_write", order{Text: "diary"})
	eventually(t, "alice has the new tool", func() bool { return len(crib.Tools(as(t, "alice"))) == 3 })
	wantText(t, callAs(t, crib, "alice", "s_open_diary", order{}), "diary")
	if offered := crib.Tools(as(t, "bob")); len(offered) != 2 {
		t.Errorf("bob is offered %d tools", len(offered))
	}
	wantFailure(t, callAs(t, crib, "bob", "s_open_diary", order{}), toolcrib.NotFound)
}

func TestASharedServerHasOneProcess(t *testing.T) {
	t.Parallel()
	opts, _ := newNotepad(t)
	opts.Shared = true
	crib := mount(t, opts)
	callAs(t, crib, "alice", "s_write", order{Text: "notice"})
	wantText(t, callAs(t, crib, "bob", "s_read", order{}), "notice")
}

func TestCookiesStayWithTheirCaller(t *testing.T) {
	t.Parallel()
	var server mcptest.HTTP
	var cookie atomic.Value // of the last call
	crib := open(t, mcptool.URL("s", listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isCall(r) {
			cookie.Store(r.Header.Get("Cookie"))
			w.Header().Set("Set-Cookie", "visited=yes")
		}
		server.ServeHTTP(w, r)
	}))+"/mcp"))
	for _, step := range []struct{ caller, want string }{{"alice", ""}, {"bob", ""}, {"alice", "visited=yes"}} {
		callAs(t, crib, step.caller, "s_read", order{})
		if got := cookie.Load(); got != step.want {
			t.Errorf("%s sent the cookie %q", step.caller, got)
		}
	}
}

func TestTheModelIsToldOnceThatItsStateIsGone(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, *toolcrib.Crib){
		"crash": func(t *testing.T, crib *toolcrib.Crib) { callAs(t, crib, "alice", "s_read", order{Die: true}) },
		"eviction": func(t *testing.T, crib *toolcrib.Crib) {
			wantText(t, callAs(t, crib, "bob", "s_read", order{}), "blank")
		},
	} {
		t.Run(name, func(t *testing.T) {
			opts, _ := newNotepad(t)
			opts.MaxSessions = 1
			crib := mount(t, opts)
			lose(t, crib) // before a write there is nothing to lose
			wantText(t, callAs(t, crib, "alice", "s_write", order{Text: "diary"}), "diary")
			lose(t, crib)
			wantRestartNotice(t, callAs(t, crib, "alice", "s_write", order{Text: "unaware"}))
			wantText(t, callAs(t, crib, "alice", "s_read", order{}), "blank")
		})
	}
}

func TestAnIdleProcessIsEnded(t *testing.T) {
	t.Parallel()
	opts, _ := newNotepad(t)
	opts.IdleTimeout = time.Millisecond
	server := mcptool.New("s", opts)
	crib := open(t, server)
	wantText(t, call(t, crib, "s_write", order{Text: "diary"}), "diary")
	eventually(t, "it has ended", func() bool { return server.State() == "idle" })
	wantNames(t, crib, "s_read s_write")
	wantRestartNotice(t, call(t, crib, "s_read", order{}))
}

func TestAnotherProcessKnowsOfEarlierWrites(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		caller, run     string
		stateless, told bool
	}{
		{caller: toolcrib.LocalCaller, run: "r", told: true},
		{caller: "alice", told: true},
		{caller: "alice", stateless: true},
		{caller: toolcrib.LocalCaller}, // as in two uses of toolcrib call
	} {
		opts, _ := newNotepad(t)
		opts.Stateless = c.stateless
		first := mount(t, opts)
		second, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: allowAll, Store: first.Store()}, mcptool.New("s", opts))
		must(t, err)
		write := func(crib *toolcrib.Crib, text string) *toolcrib.Result {
			call := newCall("s_write", order{Text: text})
			call.Run = c.run
			return dispatch(as(t, c.caller), t, crib, call)
		}
		wantText(t, write(first, "one"), "one")
		if c.told {
			wantRestartNotice(t, write(second, "two"))
		}
		wantText(t, write(second, "two"), "two")
		must(t, second.Close())
	}
}

func TestAReplacementKeepsTheProcessesOfAnUnchangedServer(t *testing.T) {
	t.Parallel()
	opts, starts := newNotepad(t)
	server := mcptool.New("s", opts)
	crib := open(t, server)
	replace := func(change func(*mcptool.Options)) {
		next := *opts
		next.Replaces = server
		change(&next)
		server = mcptool.New("s", &next)
		old := crib
		crib = open(t, server)
		must(t, old.Close())
	}
	call(t, crib, "s_write", order{Text: "diary"})
	replace(func(o *mcptool.Options) { o.Exclude = []string{"write"} })
	wantNames(t, crib, "s_read")
	wantText(t, call(t, crib, "s_read", order{}), "diary")
	if starts() != 1 {
		t.Errorf("%d starts", starts())
	}
	replace(func(o *mcptool.Options) { o.Env = map[string]string{"MODE": "new"} })
	wantRestartNotice(t, call(t, crib, "s_read", order{}))
}

func TestAServerThatStopsAnsweringIsReplaced(t *testing.T) {
	t.Parallel()
	opts, starts := newNotepad(t)
	opts.Overrides = map[string]mcptool.Override{"write": {Timeout: time.Second}}
	crib := mount(t, opts)
	wantFailure(t, call(t, crib, "s_write", order{Sleep: 3_600_000}), toolcrib.OutcomeUnknown)
	eventually(t, "it is started again", func() bool { return starts() == 2 })
	wantRestartNotice(t, call(t, crib, "s_read", order{}))
	wantText(t, call(t, crib, "s_read", order{}), "blank")
}

func TestACancellationBlocksNobodyOnASharedServer(t *testing.T) {
	t.Parallel()
	opts := fake()
	opts.Shared = true
	crib := mount(t, opts)
	log := tempFile(t, "")
	ctx, cancel := context.WithCancel(as(t, "alice"))
	go func() { _, _ = crib.Dispatch(ctx, asking("s_read", order{Record: log, Until: tempFile(t, "")})) }()
	eventually(t, "the call runs", func() bool { return read(log) != "" })
	cancel()
	wantText(t, dispatch(as(t, "bob"), t, crib, asking("s_write", order{Text: "through"})), "through")
}

func TestTheServersOwnTimeout(t *testing.T) {
	t.Parallel()
	crib := mount(t, fake())
	failed := func(text string) order {
		return order{Result: json.RawMessage(`{"isError":true,"content":[{"type":"text","text":"` + text + `"}]}`)}
	}
	wantFailure(t, call(t, crib, "s_write", order{Code: -32001}), toolcrib.OutcomeUnknown)
	wantFailure(t, call(t, crib, "s_read", order{Code: -32001}), toolcrib.TransientFailure)
	wantFailure(t, call(t, crib, "s_write", failed("MCP error -32001: Request timed out")), toolcrib.OutcomeUnknown)
	wantFailure(t, call(t, crib, "s_write", failed("timeout must be positive")), toolcrib.Internal)
}

func TestSecretOverride(t *testing.T) {
	t.Parallel()
	const tool = `{"name":%q,"inputSchema":{"type":"object","properties":{"pin":{"type":"string"}}}}`
	opts := fake("file=" + tempFile(t, fmt.Sprintf(`{"tools":[`+tool+","+tool+"]}", "pay", "other")))
	opts.Overrides = map[string]mcptool.Override{"pay": {Secret: []string{"pin"}}, "other": {Secret: []string{"pim"}}}
	var recorded atomic.Value
	observe := func(ctx context.Context, _ *toolcrib.Call) (context.Context, func(*toolcrib.AuditRecord)) {
		return ctx, func(r *toolcrib.AuditRecord) { recorded.Store(string(r.Input)) }
	}
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: allowAll, Observe: observe}, mcptool.New("s", opts))
	must(t, err)
	defer crib.Close()
	wantNames(t, crib, "s_pay")
	wantIn(t, problems(crib), "pim")
	wantText(t, call(t, crib, "s_pay", `{"pin":"4711"}`), `pay {"pin":"4711"}`)
	if got := recorded.Load(); got != `{"pin":"[secret]"}` {
		t.Errorf("the trail has %s", got)
	}
}
