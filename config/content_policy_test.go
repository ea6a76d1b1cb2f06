package config

import (
	"context"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestContentFollowsTheToolsOfItsSource(t *testing.T) {
	read := func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) {
		return toolcrib.TextResult("text"), nil
	}
	service := func(name string, tools ...toolcrib.Effect) (l toolcrib.Listing) {
		for _, effect := range tools {
			tool := toolcrib.Raw(name+"_"+string(effect), "Does it.", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil })
			tool.Service, tool.Effect, tool.Foreign = name, effect, true
			l.Tools = append(l.Tools, tool)
		}
		l.Resources, l.Prompts = []toolcrib.Resource{{URI: name + "://a", Service: name, Read: read}}, []toolcrib.Prompt{{Name: name, Service: name, Get: read}}
		return l
	}
	for policy, want := range map[string]string{
		`policy: []`: "own files docs",
		`policy: [{tool: files_write, then: deny}]`:                            "own files docs",
		`policy: [{tool: "*", then: ask}]`:                                     "own files docs",
		`policy: [{tool: files_read, when: caller.id == "other", then: deny}]`: "own files docs",
		`policy: [{tool: files_read, when: caller.id == "guest", then: deny}]`: "own docs",
		`policy: [{tool: "docs_*", then: deny}]`:                               "own files",
		`policy: [{when: caller.id == "guest", then: deny}]`:                   "",
		`policy: [{when: door == "mcp", then: deny}]`:                          "",
		"unmatched: deny\npolicy: [{tool: files_read, then: allow}]":           "own",
		"unmatched: deny\npolicy: [{tool: \"files_*\", then: allow}]":          "own files",
		"unmatched: deny\npolicy: [{effect: read, then: allow}]":               "own files docs",
	} {
		cfg, _ := loadContent(t, map[string]string{FileName: policy + `
resources: [{uri: "own://a", text: a}]
prompts: [{name: own, text: a}]`})
		opened, err := cfg.Open(t.Context(), &OpenOptions{Ephemeral: true, Sources: []toolcrib.Source{service("files", toolcrib.Read, toolcrib.Write), service("docs")}})
		if err != nil {
			t.Fatal(err)
		}
		crib, ctx := opened.Door("mcp"), toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: "guest"})
		var got []string
		for _, name := range []string{"own", "files", "docs"} {
			_, resourceErr := crib.ReadResource(ctx, toolcrib.Fetch{Name: name + "://a"})
			_, promptErr := crib.GetPrompt(ctx, toolcrib.Fetch{Name: name})
			_, aliasErr := crib.ReadResource(ctx, toolcrib.Fetch{Name: name + "+" + name + "://a"})
			if resourceErr == nil || promptErr == nil || aliasErr == nil {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want || len(crib.Resources(ctx)) != len(got) || len(crib.Prompts(ctx)) != len(got) {
			t.Errorf("%s: the guest reads %q of %d listed, want %q", policy, got, len(crib.Resources(ctx)), want)
		}
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestContentWithNoToolsToGoBy(t *testing.T) {
	wiki := toolcrib.Listing{
		Problems: []toolcrib.Problem{{Service: "wiki", Tool: "read_page", Message: "withheld"}},
		Resources: []toolcrib.Resource{{URI: "wiki://a", Service: "wiki", Read: func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) {
			return toolcrib.TextResult("text"), nil
		}}},
	}
	for policy, want := range map[string]string{
		`policy: []`: "own wiki",
		`policy: [{when: caller.id == "other", then: deny}]`: "own wiki",
		`policy: [{when: caller.id == "guest", then: deny}]`: "",
		`unmatched: deny`: "",
		"unmatched: deny\npolicy: [{effect: read, then: allow}]":      "own wiki",
		`policy: [{tool: wiki_read_page, then: deny}]`:                "own",
		`policy: [{tool: "wiki_*", when: door == "mcp", then: deny}]`: "own",
	} {
		cfg, _ := loadContent(t, map[string]string{FileName: policy + `
resources: [{uri: "own://a", text: a}]
prompts: [{name: own, resource: "own://a"}, {name: wiki, resource: "wiki://a"}]`})
		opened, err := cfg.Open(t.Context(), &OpenOptions{Ephemeral: true, Sources: []toolcrib.Source{wiki}})
		if err != nil {
			t.Fatal(err)
		}
		crib, ctx := opened.Door("mcp"), toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: "guest"})
		var got []string
		for _, name := range []string{"own", "wiki"} {
			if _, err := crib.GetPrompt(ctx, toolcrib.Fetch{Name: name}); err == nil {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want || len(crib.Resources(ctx)) != len(got) {
			t.Errorf("%s: the guest reads %q of %d listed, want %q", policy, got, len(crib.Resources(ctx)), want)
		}
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	}
}
