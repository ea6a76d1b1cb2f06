package claude_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

func rendered(t *testing.T, model string, tools ...toolcrib.Tool) *claude.Toolbox {
	t.Helper()
	for i := range tools {
		tools[i].Handler = func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil }
	}
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Logger: slog.New(slog.DiscardHandler)}, toolcrib.Listing{Tools: tools})
	if err != nil {
		t.Fatal(err)
	}
	box := claude.Render(crib.Tools(t.Context()), &claude.RenderOptions{Model: model})
	if err := claude.CheckTools(box.JSON(), model).Err(); err != nil {
		t.Error(err)
	}
	return box
}

func listed(t *testing.T, files []string) (tools []toolcrib.Tool) {
	t.Helper()
	for _, file := range files {
		for _, def := range gjson.GetBytes(fileBytes(t, file), "tools").Array() {
			tools = append(tools, toolcrib.Tool{
				Name: def.Get("name").Str, Description: def.Get("description").Str, InputSchema: []byte(def.Get("inputSchema").Raw), Service: file, Foreign: true,
			})
		}
	}
	return tools
}

func TestRealAndBrokenDefinitionsRenderValidAndStable(t *testing.T) {
	cases, _ := filepath.Glob("../testdata/cases/definitions/*.json")
	for want, files := range map[int]func(*testing.T) []string{
		33:  func(*testing.T) []string { return cases },
		801: func(t *testing.T) []string { return shareddata.Glob(t, "servers/*.json") },
	} {
		t.Run(fmt.Sprint(want), func(t *testing.T) {
			tools := listed(t, files(t))
			box := rendered(t, claude.DefaultModel, tools...)
			slices.Reverse(tools)
			if again := rendered(t, claude.DefaultModel, tools...); len(box.Tools) != want || string(again.JSON()) != string(box.JSON()) {
				t.Errorf("%d tools; the same bytes in reverse: %v", len(box.Tools), string(again.JSON()) == string(box.JSON()))
			}
		})
	}
}

func TestStrictStaysWithinTheRequestsLimits(t *testing.T) {
	var tools []toolcrib.Tool
	for i := range 23 {
		tools = append(tools, toolcrib.Raw(fmt.Sprintf("t%02d", i), "", `{"type":"object","properties":{"n":{"type":"integer","minimum":1}}}`, nil).Strict())
	}
	box := rendered(t, claude.DefaultModel, tools...)
	if strings.Count(string(box.JSON()), `"strict":true`) != 20 || len(box.Problems) != 3 || box.Problems[0].Tool != "t20" {
		t.Errorf("%s\n%v", box.JSON(), box.Problems)
	}
}

func TestDatedTypesAndToolsets(t *testing.T) {
	tools := []toolcrib.Tool{
		{Name: "editor", Wire: claudewire.Declare(`{"type":"text_editor_20250728","name":"str_replace_based_edit_tool"}`)},
		{Name: "browser_find", Wire: claudewire.DeclareMember("browser_toolset_20260801", "find")},
		{Name: "browser_read_console", Wire: claudewire.DeclareMember("browser_toolset_20260801", "read_console")},
	}
	box := rendered(t, claude.DefaultModel, tools...)
	configs := gjson.GetBytes(box.JSON(), "1.configs")
	if fmt.Sprint(box.Routes) != "map[browser.find:browser_find browser.read_console:browser_read_console str_replace_based_edit_tool:editor]" ||
		configs.Get("find").Exists() || !configs.Get("read_console.enabled").Bool() || configs.Get("navigate.enabled").Raw != "false" {
		t.Errorf("%s\n%v", box.JSON(), box.Routes)
	}
	if old := rendered(t, "claude-haiku-4-5", tools...); len(old.Tools) != 3 {
		t.Errorf("a model without toolsets gets %s", old.JSON())
	}
}
