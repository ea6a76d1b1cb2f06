//go:build interop

package mcptool_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func peer(t *testing.T, env map[string]string, argv ...string) *toolcrib.Crib {
	t.Parallel()
	crib := mount(t, &mcptool.Options{Command: argv, Env: env, StartTimeout: time.Minute})
	if text := problems(crib); text != "" {
		t.Fatal(text)
	}
	return crib
}

func TestInteropEverything(t *testing.T) {
	crib, ctx := peer(t, nil, "mcp-server-everything", "stdio"), t.Context()
	wantText(t, call(t, crib, "s_echo", `{"message":"hi"}`), "Echo: hi")
	if blocks := call(t, crib, "s_get-tiny-image", "{}").Content; len(blocks) < 2 || blocks[1].Type != toolcrib.ImageBlock {
		t.Errorf("no image in %v", blocks)
	}
	steps := 0
	c := newCall("s_trigger-long-running-operation", `{"duration":0.3,"steps":3}`)
	c.OnProgress = func(toolcrib.Progress) { steps++ }
	if dispatch(ctx, t, crib, c); steps != 3 {
		t.Errorf("%d reports of progress", steps)
	}

	result, _ := converse(as(t, "Tester"), t, crib, asking("s_trigger-elicitation-request", "{}"))
	wantIn(t, result.Text(), "Tester")
	c = asking("s_trigger-sampling-request", `{"prompt":"Say it."}`)
	c = reply(c, dispatch(ctx, t, crib, c).Question, func(request gjson.Result) string {
		wantIn(t, request.Raw, "sampling/createMessage", "Say it.")
		return `{"role":"assistant","model":"none","content":{"type":"text","text":"Said."}}`
	})
	wantIn(t, dispatch(ctx, t, crib, c).Text(), "Said.")

	fetched, err := crib.ReadResource(ctx, toolcrib.Fetch{Name: "demo://resource/dynamic/text/7"})
	must(t, err)
	wantIn(t, fetched.Text(), "Resource 7")
	fetched, err = crib.GetPrompt(ctx, toolcrib.Fetch{Name: "s_args-prompt", Args: map[string]string{"city": "Oslo"}})
	must(t, err)
	wantIn(t, fetched.Text(), "Oslo")
}

func TestInteropFilesystem(t *testing.T) {
	dir := t.TempDir()
	crib, path := peer(t, nil, "mcp-server-filesystem", dir), filepath.Join(dir, "a.txt")
	call(t, crib, "s_write_file", map[string]string{"path": path, "content": "written"})
	wantText(t, call(t, crib, "s_read_text_file", map[string]string{"path": path}), "written")
	wantFailure(t, call(t, crib, "s_read_text_file", map[string]string{"path": tempFile(t, "outside")}), toolcrib.Internal, "Access denied")
	if effects := fmt.Sprint(crib.Tool("s_read_text_file").Effect, " ", crib.Tool("s_write_file").Effect); effects != "read destructive" {
		t.Errorf("the effects are %s", effects)
	}
}

func TestInteropMemory(t *testing.T) {
	path := tempFile(t, "")
	crib := peer(t, map[string]string{"MEMORY_FILE_PATH": path}, "mcp-server-memory")
	call(t, crib, "s_create_entities", `{"entities":[{"name":"lathe","entityType":"tool","observations":["heavy"]}]}`)
	wantIn(t, call(t, crib, "s_search_nodes", `{"query":"heavy"}`).Text(), "lathe")
	wantIn(t, read(path), "lathe")
}

func TestInteropFastMCP(t *testing.T) {
	crib := peer(t, map[string]string{"FASTMCP_CHECK_FOR_UPDATES": "off"}, os.Getenv("TOOLCRIB_MCP_PYTHON"), "testdata/fastmcp_server.py")
	ctx := t.Context()
	wantText(t, call(t, crib, "s_add", `{"a":9007199254740992,"b":1}`), "9007199254740993")
	c := asking("s_ask", "{}")
	c = reply(c, dispatch(ctx, t, crib, c).Question, func(gjson.Result) string { return `{"action":"accept","content":{"value":"crib"}}` })
	wantText(t, dispatch(ctx, t, crib, c), "The word is crib.")

	fetched, err := crib.ReadResource(ctx, toolcrib.Fetch{Name: "note://welcome"})
	must(t, err)
	wantIn(t, fetched.Text(), "Welcome aboard.")
	fetched, err = crib.GetPrompt(ctx, toolcrib.Fetch{Name: "s_review", Args: map[string]string{"topic": "the plan"}})
	must(t, err)
	wantText(t, &fetched, "Review the plan.")
}

// TestInteropFastMCPOverHTTP also restarts the server between two calls.
func TestInteropFastMCPOverHTTP(t *testing.T) {
	t.Parallel()
	for transport, path := range map[string]string{"http": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			addr := mcptest.FreeAddress(t)
			var crib *toolcrib.Crib
			for _, restarted := range []bool{false, true} {
				server, err := proc.Start(proc.Spec{
					Argv: []string{os.Getenv("TOOLCRIB_MCP_PYTHON"), "testdata/fastmcp_server.py"},
					Env: map[string]string{
						"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TRANSPORT": transport,
						"FASTMCP_HOST": "127.0.0.1", "FASTMCP_PORT": strings.TrimPrefix(addr, "127.0.0.1:"),
					},
				})
				must(t, err)
				t.Cleanup(server.Kill)
				eventually(t, "it listens", func() bool { return strings.Contains(server.StderrTail(), "running on") })
				if crib == nil {
					crib = open(t, mcptool.URL("s", "http://"+addr+path))
				}
				eventually(t, "it is mounted", func() bool { return problems(crib) == "" })
				if restarted { // add is a write, and its session is gone
					wantRestartNotice(t, call(t, crib, "s_add", `{"a":1,"b":2}`))
				}
				wantText(t, call(t, crib, "s_add", `{"a":1,"b":2}`), "3")
				server.Kill()
			}
		})
	}
}
