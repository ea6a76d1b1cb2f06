package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/identity"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/store"
)

func init() { register("console", "the console's pages on a million audit records", benchConsole) }

// consolePages are the pages that are timed, by who opens them.
var consolePages = []struct {
	person string
	pages  []string
}{
	{"admin", []string{
		"approvals", "inbox", "tools", "tools?q=order", "tools/tool7", "runs", "run?caller=local&id=run7",
		"activity", "activity?span=30d", "activity?span=30d&tool=tool7",
		"audit", "audit?before=500000", "audit?tool=tool9&caller=token:user3", "audit?run=none",
		"audit?tool=tool1&door=mcp&outcome=ok&caller=nobody", "audit/123456",
	}},
	{"user3", []string{"activity?span=30d", "audit"}},
}

func benchConsole(ctx context.Context, r *report) error {
	binary, err := r.binary(ctx)
	if err != nil {
		return err
	}
	file := filepath.Join(r.dir, config.FileName)
	tokens, err := prepareConsole(ctx, file)
	if err != nil {
		return err
	}
	server, err := proc.Start(proc.Spec{
		Argv: []string{binary, "serve", "-c", file, "--http", "127.0.0.1:0"},
		Env:  envMap(r.env()),
	})
	if err != nil {
		return err
	}
	defer server.Terminate(time.Second)
	endpoint, err := awaitURL(ctx, server)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, server.StderrTail())
	}
	base := strings.TrimSuffix(endpoint, "/mcp") + "/console/"

	const repeats = 9
	r.table("PAGE", "AS", "FIRST", "MEDIAN", "MEAN CPU")
	var slowest time.Duration
	for _, list := range consolePages {
		jar, _ := cookiejar.New(nil) // it fails only on options
		client := &http.Client{Jar: jar}
		if err := drainPage(client.PostForm(base+"sign-in", url.Values{"token": {tokens[list.person]}})); err != nil {
			return err
		}
		for _, page := range list.pages {
			var times []time.Duration
			cpuBefore := processCPU(server.Pid())
			for range repeats {
				start := time.Now()
				if err := drainPage(client.Get(base + page)); err != nil {
					return err
				}
				times = append(times, time.Since(start))
			}
			cpu := (processCPU(server.Pid()) - cpuBefore) / repeats
			r.row(page, list.person, times[0], percentile(times, 50), cpu)
			slowest = max(slowest, percentile(times, 50))
		}
	}
	r.atMost("the slowest page on a million records", slowest, 100*time.Millisecond)
	return nil
}

func drainPage(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Request.URL, response.Status)
	}
	return err
}

// prepareConsole writes a configuration and fills its store. It returns the tokens of consolePages' people.
func prepareConsole(ctx context.Context, file string) (tokens map[string]string, err error) {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "shipped") }))
	defer shop.Close() // no page calls a tool
	if err := os.WriteFile(file, consoleConfig(shop.URL), 0o600); err != nil {
		return nil, err
	}
	cfg, err := config.Load([]string{file}, nil)
	if err != nil {
		return nil, err
	}
	crib, err := cfg.Open(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, crib.Close()) }()
	if err := fillTokenTrail(ctx, crib.DB(), filepath.Join(filepath.Dir(file), "scratch.db")); err != nil {
		return nil, err
	}
	if err := fillRuns(ctx, crib.Crib); err != nil {
		return nil, err
	}
	tokens = map[string]string{}
	for _, token := range []*identity.Token{
		{Name: "admin", Rights: []identity.Right{identity.Admin}},
		{Name: "user3", Rights: []identity.Right{identity.Console}},
	} {
		tokens[token.Name], err = crib.Tokens().Create(ctx, token)
		if err != nil {
			return nil, err
		}
	}
	return tokens, nil
}

// fillTokenTrail writes a million records of fillTrail, by way of a scratch store, with
// each caller renamed to that of a named token. Only such a caller can sign in.
func fillTokenTrail(ctx context.Context, db *store.DB, scratchPath string) (err error) {
	scratch, err := store.Open(ctx, scratchPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	if err := fillTrail(ctx, scratch, 1_000_000, time.Now()); err != nil {
		return err
	}
	query := toolcrib.AuditQuery{Oldest: true, Limit: 5000}
	for {
		records, err := scratch.Audit(ctx, query)
		if err != nil || len(records) == 0 {
			return err
		}
		query.After = records[len(records)-1].Seq
		for i := range records {
			records[i].Seq = 0
			records[i].Caller = "token:" + records[i].Caller
		}
		if err := db.Commit(ctx, &toolcrib.Batch{Audit: records, Lazy: true}); err != nil {
			return err
		}
	}
}

// consoleConfig declares the 60 tools of fillTrail, of which the first asks.
func consoleConfig(toolURL string) []byte {
	text := []byte("store: trail.db\npolicy: [{tool: tool0, then: ask}]\ntools:\n")
	for i := range 60 {
		text = fmt.Appendf(text, `  - name: tool%d
    description: Looks up an order in region %[1]d
    effect: read
    input_schema: {type: object, additionalProperties: true}
    http: {method: POST, url: %q}
`, i, toolURL)
	}
	return text
}

// fillRuns stores a thousand runs, of which fifty wait for approval.
func fillRuns(ctx context.Context, crib *toolcrib.Crib) error {
	model, err := claudetest.Start()
	if err != nil {
		return err
	}
	defer model.Close()
	model.Respond(func(r claudetest.Request) claudetest.Turn {
		if r.Turns() > 0 {
			return claudetest.Say("It has shipped.")
		}
		return claudetest.Call(r.Prompt(), storeInput)
	})
	loop := agent.New(model.Client(), crib, nil)
	for i := 0; i < 1000 && err == nil; i++ {
		_, err = loop.Send(ctx, fmt.Sprint("run", i), fmt.Sprint("tool", i%20))
	}
	return err
}
