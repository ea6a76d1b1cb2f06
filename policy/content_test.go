package policy_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/policy"
)

// mounted returns a Crib with a server "files" that has a tool of each effect, resources and a prompt.
func mounted(t *testing.T, sets ...policy.Set) *toolcrib.Crib {
	t.Helper()
	read := func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) {
		return toolcrib.TextResult("text"), nil
	}
	server := toolcrib.Listing{
		Resources: []toolcrib.Resource{{URI: "file:///hr/pay", Service: "files", Read: read}, {URI: "{+uri}", Service: "files", Read: read, Unlisted: true}},
		Prompts:   []toolcrib.Prompt{{Name: "review", Service: "files", Get: read}},
	}
	for _, effect := range []toolcrib.Effect{toolcrib.Read, toolcrib.Write, toolcrib.Destructive} {
		server.Tools = append(server.Tools, toolcrib.Tool{
			Name: "files_" + string(effect), Service: "files", Effect: effect, Foreign: true,
			InputSchema: []byte(`{"type":"object","properties":{"path":{"type":"string","default":""}}}`),
			Handler:     func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil },
		})
	}
	rules, err := policy.New(sets...)
	if err != nil {
		t.Fatal(err)
	}
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: rules, Logger: slog.New(slog.DiscardHandler)}, server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = crib.Close() })
	return crib
}

func actionOf(result toolcrib.Result, err error) string {
	switch {
	case err != nil:
		return "deny"
	case result.Pending != nil:
		return strings.TrimSpace("ask " + strings.Join(result.Pending.Approvers, " "))
	}
	return "allow"
}

func TestRulesForResourcesAndPrompts(t *testing.T) {
	list := func(names ...string) []string { return names }
	askReads := policy.Rule{Tools: list("files_read"), Then: toolcrib.Ask, Approvers: list("boss")}
	allowDocs := policy.Rule{Resources: list("file:///docs/*"), Then: toolcrib.Allow}
	for name, c := range map[string]struct {
		rules []policy.Rule
		want  string // for file:///hr/pay, file:///docs/a and the prompt
	}{
		"no rules":           {nil, "[allow allow allow]"},
		"by URI":             {[]policy.Rule{{Resources: list("file:///hr/*"), Then: toolcrib.Deny}}, "[deny allow allow]"},
		"by prompt":          {[]policy.Rule{{Prompts: list("rev*"), Then: toolcrib.Ask}}, "[allow allow ask]"},
		"by condition":       {[]policy.Rule{{Tools: list("files_resources"), When: `input.uri endsWith "/a"`, Then: toolcrib.Ask}}, "[allow ask allow]"},
		"a glob of tools":    {[]policy.Rule{{Tools: list("files_*"), Then: toolcrib.Ask}}, "[ask ask ask]"},
		"a read that asks":   {[]policy.Rule{askReads}, "[ask boss ask boss ask boss]"},
		"lifted by URI":      {[]policy.Rule{askReads, allowDocs}, "[ask boss allow ask boss]"},
		"a write that asks":  {[]policy.Rule{{Tools: list("files_write"), Then: toolcrib.Ask}}, "[allow allow allow]"},
		"about tools' input": {[]policy.Rule{{Tools: list("files_*"), When: `(input.path ?? "") == ""`, Then: toolcrib.Deny}}, "[allow allow allow]"},
	} {
		crib := mounted(t, policy.Set{Rules: c.rules})
		got := []string{
			actionOf(crib.ReadResource(t.Context(), toolcrib.Fetch{Name: "file:///hr/pay"})),
			actionOf(crib.ReadResource(t.Context(), toolcrib.Fetch{Name: "file:///docs/a"})),
			actionOf(crib.GetPrompt(t.Context(), toolcrib.Fetch{Name: "review"})),
		}
		listed := len(crib.Resources(t.Context())) == 1
		if fmt.Sprint(got) != c.want || listed == (got[0] == "deny") || len(crib.Problems()) > 0 {
			t.Errorf("%s: got %v, listed %v, problems %v; want %s", name, got, listed, crib.Problems(), c.want)
		}
	}
}

func TestEverySpellingOfADeniedURI(t *testing.T) {
	denying := mounted(t, policy.Set{Rules: []policy.Rule{{Resources: []string{"file:///hr/*", "*.env"}, Then: toolcrib.Deny}}})
	allowing := mounted(t, policy.Set{DenyUnmatched: true, Rules: []policy.Rule{
		{Tools: []string{"files_read"}, Then: toolcrib.Allow},
		{Resources: []string{"file:///docs/*"}, Then: toolcrib.Allow},
	}})
	for _, uri := range []string{
		"file:///docs/../hr/pay", "file:///docs/%2e%2e/hr/pay", "file:///%68r/pay", "FILE:///HR/pay", "file:////hr/./pay",
		"file://localhost/hr/pay", "file:/hr/pay", "files+file:///hr/pay", "file:///docs/%2e%2e/hr/pay#%", "file:///docs/.\t./hr/pay",
		"file:///app/%2Eenv", "file:///app/.ENV?x",
	} {
		for _, crib := range []*toolcrib.Crib{denying, allowing} {
			if got := actionOf(crib.ReadResource(t.Context(), toolcrib.Fetch{Name: uri})); got != "deny" {
				t.Errorf("%s: got %s", uri, got)
			}
		}
	}
	if got := actionOf(allowing.ReadResource(t.Context(), toolcrib.Fetch{Name: "file:///docs/a"})); got != "allow" {
		t.Errorf("a listed resource got %s", got)
	}
}

func TestOnlyAnExplicitRuleLetsADestructiveToolRun(t *testing.T) {
	for want, rules := range map[toolcrib.Action][]policy.Rule{
		toolcrib.Ask: {{}, {Tools: []string{"files_*"}}, {Tools: []string{"files_destructiv?"}}},
		toolcrib.Allow: {
			{Tools: []string{"files_destructive"}},
			{Tools: []string{"files_*"}, Effects: []toolcrib.Effect{toolcrib.Write, toolcrib.Destructive}},
		},
	} {
		for _, rule := range rules {
			rule.Then = toolcrib.Allow
			decision, _, err := mounted(t, policy.Set{Rules: []policy.Rule{rule}}).Explain(t.Context(), toolcrib.Call{Tool: "files_destructive"})
			if err != nil || decision.Action != want {
				t.Errorf("%+v: got %s, %v; want %s", rule, decision.Action, err, want)
			}
		}
	}
}

func TestADenialNamesTheResourceOrPrompt(t *testing.T) {
	crib := mounted(t, one(rule{Tools: names{"files_resources", "files_prompts"}, When: `door == ""`, Then: deny, Reason: "Not now."})...)
	_, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: "file:///hr/pay"})
	if want := `The resource at "file:///hr/pay" was not read: Not now.`; !strings.HasSuffix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	_, err = crib.GetPrompt(t.Context(), toolcrib.Fetch{Name: "review"})
	if want := `The prompt "review" was not filled in: Not now.`; !strings.HasSuffix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
