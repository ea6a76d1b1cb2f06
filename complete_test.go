package toolcrib_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestOnlyWhatMayBeReadIsSuggested(t *testing.T) {
	suggestions := 0
	suggest := func(context.Context, string, string, map[string]string) ([]string, error) {
		suggestions++
		return []string{"open", "asked", "denied"}, nil
	}
	read := func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) { return toolcrib.TextResult("x"), nil }
	var otherwise toolcrib.Action
	policy := toolcrib.PolicyFunc(func(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
		input := string(r.Input)
		switch {
		case strings.Contains(input, "asked"):
			return toolcrib.Decision{Action: toolcrib.Ask}
		case strings.Contains(input, "denied") && strings.Contains(input, "payroll"):
			return toolcrib.Decision{Action: toolcrib.Deny}
		default:
			return toolcrib.Decision{Action: otherwise}
		}
	})
	crib := newCrib(t, &toolcrib.Options{Policy: policy},
		toolcrib.Resource{URI: "doc://{team}/{page}", Read: read, Complete: suggest},
		toolcrib.Prompt{Name: "review", Get: read, Complete: suggest})
	ctx := t.Context()
	resolved, _ := crib.Resource(ctx, "doc://{team}/{page}")

	for _, complete := range []toolcrib.CompleteFunc{resolved.Complete, crib.Resources(ctx)[0].Complete, crib.Prompts(ctx)[0].Complete} {
		otherwise = ""
		for team, want := range map[string][]string{"payroll": {"open"}, "sales": {"open", "denied"}} {
			if got, err := complete(ctx, "page", "", map[string]string{"team": team}); err != nil || !slices.Equal(got, want) {
				t.Errorf("for %s it suggests %v, %v; want %v", team, got, err, want)
			}
		}

		otherwise = toolcrib.Ask
		suggestions = 0
		if got, err := complete(ctx, "page", "", nil); len(got) > 0 || err != nil || suggestions > 0 {
			t.Errorf("where every read asks, it suggests %v, %v, after %d calls of the source", got, err, suggestions)
		}
	}
}
