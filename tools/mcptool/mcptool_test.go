package mcptool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func TestResultsAreRelayedWithoutLoss(t *testing.T) {
	overEachTransport(t, func(t *testing.T, crib *toolcrib.Crib) {
		wantNames(t, crib, "s_read s_write")
		wantText(t, call(t, crib, "s_write", "{\n\"id\": 9007199254740993}"), `write {"id":9007199254740993}`)

		const raw = `{"z":1,"content":[{"type":"hologram","n":1.10}],"structuredContent":{"id":9007199254740993},"_meta":{"b":1e400}}`
		result := call(t, crib, "s_read", `{"result":`+raw+`}`)
		if string(result.Wire.JSON) != raw || !result.Untrusted {
			t.Errorf("got %s, untrusted: %v", result.Wire.JSON, result.Untrusted)
		}

		result = call(t, crib, "s_read", order{Code: mcpwire.CodeInvalidParams})
		wantFailure(t, result, toolcrib.InvalidInput, "no good")
		if _, ok := errors.AsType[*mcpwire.RPCError](result.Err); !ok {
			t.Error("the JSON-RPC error is lost")
		}
	})
}

func TestWhatAModelReadsOfAResult(t *testing.T) {
	t.Parallel()
	crib := mount(t, fake())
	wantText(t, call(t, crib, "s_read", `{"result":{"content":[],"structuredContent":{"n":1}}}`), `{"n":1}`)
	wantText(t, call(t, crib, "s_read", `{"result":{"content":[{"type":"text","text":"{\"n\":1}"}],"structuredContent":{"n":1}}}`), `{"n":1}`)
	wantIn(t, call(t, crib, "s_read", `{"result":{"content":[{"type":"audio","data":"AAAA","mimeType":"audio/wav"},
		{"type":"resource_link","uri":"note://b","name":"b"},{"type":"resource","resource":{"uri":"note://c","text":"inside"}}]}}`).Text(),
		"audio/wav", "note://b", "inside")
}

func TestProgressAndLogsReachTheirCall(t *testing.T) {
	overEachTransport(t, func(t *testing.T, crib *toolcrib.Crib) {
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				var got []string
				c := newCall("s_read", order{Progress: 2, Text: fmt.Sprint("n", i)})
				c.OnProgress = func(p toolcrib.Progress) { got = append(got, fmt.Sprint(p.Message, " ", p.Done, "/", p.Total)) }
				dispatch(t.Context(), t, crib, c)
				if want := []string{fmt.Sprintf("n%d 1/2", i), fmt.Sprintf("n%d 2/2", i)}; !slices.Equal(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
		wg.Wait()

		var logged string
		c := newCall("s_read", order{Log: "hello"})
		c.OnLog = func(w toolcrib.Wire) { logged += string(w.JSON) }
		dispatch(t.Context(), t, crib, c)
		wantIn(t, logged, "hello")
	})
}

func TestCancellationReachesTheServer(t *testing.T) {
	overEachTransport(t, func(t *testing.T, crib *toolcrib.Crib) {
		log := tempFile(t, "")
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			eventually(t, "the call runs", func() bool { return read(log) != "" })
			cancel()
		}()
		_, _ = crib.Dispatch(ctx, newCall("s_read", order{Record: log, Sleep: 600_000}))
		eventually(t, "it is cancelled", func() bool { return strings.Contains(read(log), "cancelled") })
		wantText(t, call(t, crib, "s_read", order{Text: "next"}), "next")
	})
}

func TestResourcesAndPrompts(t *testing.T) {
	overEachTransport(t, func(t *testing.T, crib *toolcrib.Crib) {
		ctx := t.Context()
		if listed := crib.Resources(t.Context()); len(listed) != 2 {
			t.Fatalf("got %d resources", len(listed))
		}
		for _, uri := range []string{"note://a", "note://by-day/monday", "note://linked?from=result"} {
			result, err := crib.ReadResource(ctx, toolcrib.Fetch{Name: uri})
			must(t, err)
			wantIn(t, result.Text(), "at "+uri)
		}
		if _, err := crib.ReadResource(ctx, toolcrib.Fetch{Name: "file:///another/servers"}); err == nil {
			t.Error("a URI of another scheme was sent to the server")
		}
		result, err := crib.GetPrompt(ctx, toolcrib.Fetch{Name: "s_greet", Args: map[string]string{"who": "you"}})
		must(t, err)
		wantText(t, &result, "greet you")
		values, err := crib.Prompts(t.Context())[0].Complete(ctx, "who", "y", nil)
		must(t, err)
		wantIn(t, strings.Join(values, ","), "greet y")

		var updates atomic.Int64
		defer crib.Watch(func(c toolcrib.Change) {
			if c.URI == "note://a" {
				updates.Add(1)
			}
		})()
		stop, err := crib.Resources(t.Context())[0].Subscribe(ctx, "note://a")
		must(t, err)
		defer stop()
		call(t, crib, "s_read", order{Notify: "resources/updated"})
		eventually(t, "the update comes", func() bool { return updates.Load() > 0 })
	})
}

func TestNamesFiltersAndOverrides(t *testing.T) {
	t.Parallel()
	file := tempFile(t, toolList("get", "s_get", "s_own", "a.b/c", "x/delete", "plain",
		`wipe "annotations":{"destructiveHint":true}`, `hinted "annotations":{"readOnlyHint":true,"idempotentHint":true}`))
	opts := fake("file=" + file)
	opts.Exclude = []string{"*delete", "nosuch"}
	opts.Overrides = map[string]mcptool.Override{
		"plain": {Name: "renamed", Description: "Mine.", Effect: toolcrib.Read, Select: []string{"keep"}, Keywords: []string{"k"}},
	}
	crib := mount(t, opts)
	wantNames(t, crib, "renamed s__get s_a_b_c s_get s_hinted s_own s_wipe")
	wantIn(t, problems(crib), "exclude", "nosuch")
	wantText(t, call(t, crib, "s__get", "{}"), "get {}")
	wantText(t, call(t, crib, "s_a_b_c", "{}"), "a.b/c {}")
	wantText(t, call(t, crib, "renamed", order{Text: `{"keep":1,"drop":2}`}), `{"keep":1}`)
	for name, want := range map[string]string{"renamed": "read true", "s_get": "write false", "s_wipe": "destructive false", "s_hinted": "read false"} {
		if tool := crib.Tool(name); fmt.Sprint(tool.Effect, " ", tool.IsIdempotent) != want {
			t.Errorf("%s is %s, idempotent: %v; want %s", name, tool.Effect, tool.IsIdempotent, want)
		}
	}

	opts = fake("file=" + file)
	opts.Prefix, opts.Include = new(""), []string{"g?t", "wipe"}
	wantNames(t, mount(t, opts), "get wipe")
}

func TestOneNameOnTwoServers(t *testing.T) {
	t.Parallel()
	server := func(name string) toolcrib.Source {
		opts := fake()
		opts.Prefix, opts.Include, opts.Env["WHO"] = new(""), []string{"read"}, name
		return mcptool.New(name, opts)
	}
	crib := open(t, server("a"), server("b"))
	wantNames(t, open(t, server("b"), server("a")), names(crib))
	if tools := crib.Tools(t.Context()); len(tools) != 2 {
		t.Fatalf("got %q", names(crib))
	}
	for _, tool := range crib.Tools(t.Context()) {
		wantText(t, call(t, crib, tool.Name, order{Env: "WHO"}), "["+tool.Service+"]")
	}
}

func TestPages(t *testing.T) {
	t.Parallel()
	page := func(cursor string, tools ...string) string {
		return strings.TrimSuffix(toolList(tools...), "}") + `,"nextCursor":` + cursor
	}
	crib := mount(t, fake("file="+tempFile(t, page(`""`, "a")+`,"pages":{"":`+page(`"2"`, "b")+`},"2":`+page("null", "c")+`}}}`)))
	wantNames(t, crib, "s_a s_b s_c")

	crib = mount(t, fake("file="+tempFile(t, page(`"1"`, "a")+`,"pages":{"1":`+page(`"1"`, "a", "b")+`}}}`)))
	wantNames(t, crib, "s_a s_b")
	wantIn(t, problems(crib), "same cursor")
}

func TestOneBadDefinitionCostsOnlyItself(t *testing.T) {
	t.Parallel()
	server := mcptool.New("s", fake("file="+tempFile(t, `{"tools":[7,{"description":"no name"},{"name":"a","inputSchema":{"type":"string"}},{"name":"b"},{"name":"b"}]}`)))
	crib := open(t, server)
	wantNames(t, crib, "s_b")
	wantIn(t, problems(crib), "tool 2 is left out", "s_a", "more than once")
	written, err := server.Definitions(t.Context())
	must(t, err)
	if len(written.Tools) != 5 {
		t.Errorf("got %d definitions as written, want all 5", len(written.Tools))
	}
}

func TestAWriteNeverBecomesARead(t *testing.T) {
	t.Parallel()
	file := tempFile(t, toolList("t"))
	opts := fake("file=" + file)
	opts.StateDir = t.TempDir()
	crib := mount(t, opts)
	write(t, file, toolList(`t "annotations":{"readOnlyHint":true}`, "new"))
	call(t, crib, "s_t", order{Notify: "tools/list_changed"})
	eventually(t, "the list changes", func() bool { return names(crib) == "s_new s_t" })
	for _, crib := range []*toolcrib.Crib{crib, mount(t, opts)} {
		if effect := crib.Tool("s_t").Effect; effect != toolcrib.Write {
			t.Errorf("it became a %s", effect)
		}
		wantIn(t, problems(crib), "stays write")
	}
	opts.Overrides = map[string]mcptool.Override{"t": {Effect: toolcrib.Read}}
	if effect := mount(t, opts).Tool("s_t").Effect; effect != toolcrib.Read {
		t.Errorf("the user's word left it a %s", effect)
	}
}

func TestMistakenOptionsFailNew(t *testing.T) {
	for want, server := range map[string]*mcptool.Server{
		"a command or a URL": mcptool.New("s", nil),
		"http://":            mcptool.URL("s", "localhost:80"),
		"needs a name":       mcptool.Command("", "x"),
		"X-Key":              mcptool.New("s", &mcptool.Options{URL: "http://127.0.0.1", Headers: map[string]string{"X-Key": "a\nb"}}),
	} {
		_, err := toolcrib.New(t.Context(), nil, server)
		wantIn(t, fmt.Sprint(err), want)
	}
}

func BenchmarkCall(b *testing.B) {
	crib := mount(b, fake())
	for _, size := range []int{200, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			c := newCall("s_read", order{Size: size})
			for b.Loop() {
				if result := dispatch(b.Context(), b, crib, c); result.Err != nil {
					b.Fatal(result.Err)
				}
			}
		})
	}
}

func TestIncludeAndExcludeChooseContent(t *testing.T) {
	t.Parallel()
	url := listen(t, &mcptest.HTTP{}) + "/mcp"
	for _, c := range []struct {
		include, exclude []string
		want             string
	}{
		{nil, nil, "s_greet note://a note://by-day/1 note://by-day/../a note://%61"},
		{[]string{"read"}, nil, ""},
		{[]string{"read", "greet", "note://by-day/*"}, nil, "s_greet note://by-day/1"},
		{nil, []string{"gr*", "note://a"}, "note://by-day/1"},
	} {
		crib := mount(t, &mcptool.Options{URL: url, Include: c.include, Exclude: c.exclude, StartTimeout: time.Minute})
		var got []string
		if _, err := crib.GetPrompt(t.Context(), toolcrib.Fetch{Name: "s_greet", Args: map[string]string{"who": "you"}}); err == nil {
			got = append(got, "s_greet")
		}
		for _, uri := range []string{"note://a", "note://by-day/1", "note://by-day/../a", "note://%61"} {
			if _, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: uri}); err == nil {
				got = append(got, uri)
			}
		}
		if strings.Join(got, " ") != c.want || problems(crib) != "" {
			t.Errorf("include %q, exclude %q: got %q, want %q; %s", c.include, c.exclude, got, c.want, problems(crib))
		}
	}
}
