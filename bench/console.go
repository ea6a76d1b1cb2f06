//go:build ignore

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
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/console"
	"github.com/toolcrib/toolcrib/config"
)

func init() { register("console", "the console's pages on a million audit records", benchConsole) }

func benchConsole(ctx context.Context, r *report) (err error) {
	crib, err := consoleCrib(ctx, r.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, crib.Close()) }()
	if err := errors.Join(fillTrail(ctx, crib.DB(), 1_000_000, time.Now()), fillRuns(ctx, crib.Crib)); err != nil {
		return err
	}
	server := httptest.NewServer(console.New(func() *config.Crib { return crib }, &console.Options{
		Authenticate: func(_ context.Context, name string) (console.Person, error) {
			return console.Person{Caller: toolcrib.Caller{ID: name}, Admin: name == "admin"}, nil
		},
	}))
	defer server.Close()

	r.table("PAGE", "AS", "FIRST", "MEDIAN", "CPU")
	var slowest time.Duration
	for _, person := range []struct {
		name  string
		pages []string
	}{
		{"admin", []string{
			"approvals", "inbox", "tools", "tools?q=order", "tools/tool7", "runs", "run?caller=local&id=run7", "activity", "activity?span=30d",
			"activity?span=30d&tool=tool7", "audit", "audit?before=500000", "audit?tool=tool9&caller=user3", "audit?run=none",
			"audit?tool=tool1&door=mcp&outcome=ok&caller=nobody", "audit/123456",
		}},
		{"user3", []string{"activity?span=30d", "audit"}},
	} {
		jar, _ := cookiejar.New(nil) // it fails only on options
		client := &http.Client{Jar: jar}
		if err := drainPage(client.PostForm(server.URL+console.Path+"sign-in", url.Values{"token": {person.name}})); err != nil {
			return err
		}
		for _, page := range person.pages {
			var walls, cpus []time.Duration
			for range 9 {
				took, err := measure(1, func() error { return drainPage(client.Get(server.URL + console.Path + page)) })
				if err != nil {
					return err
				}
				walls, cpus = append(walls, took.wall), append(cpus, took.cpu)
			}
			r.row(page, person.name, walls[0], percentile(walls, 50), percentile(cpus, 50))
			slowest = max(slowest, percentile(walls, 50))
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

// consoleCrib opens a store with the 60 tools of fillTrail, of which the first asks.
func consoleCrib(ctx context.Context, dir string) (*config.Crib, error) {
	file := filepath.Join(dir, config.FileName)
	if err := os.WriteFile(file, []byte("store: trail.db\npolicy: [{tool: tool0, then: ask}]\n"), 0o600); err != nil {
		return nil, err
	}
	cfg, err := config.Load([]string{file}, nil)
	if err != nil {
		return nil, err
	}
	var opts config.OpenOptions
	for i := range 60 {
		opts.Sources = append(opts.Sources, toolcrib.Raw(fmt.Sprint("tool", i), fmt.Sprint("Looks up an order in region ", i), `{"type":"object"}`,
			func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
				return toolcrib.TextResult("shipped"), nil
			}).ReadOnly())
	}
	return cfg.Open(ctx, &opts)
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
