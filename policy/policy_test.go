package policy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/policy"
)

type (
	rule  = policy.Rule
	rules = []policy.Rule
	names = []string
)

const allow, ask, deny = toolcrib.Allow, toolcrib.Ask, toolcrib.Deny

func tool(name, properties string) toolcrib.Tool {
	return toolcrib.Raw(name, "A tool.", `{"type": "object", "properties": {`+properties+`}}`,
		func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil })
}

func tools() toolcrib.Listing {
	write, bash := tool("files_write", `"path": {"type": "string"}, "Path": {"type": "string"}`), tool("bash", `"command": {"type": "string"}`)
	write.Foreign, write.Service, bash.Foreign = true, "files", true
	bash.Inspect = func(call *toolcrib.Call) (toolcrib.Inspection, error) {
		var in struct{ Command string }
		err := json.Unmarshal(call.Input, &in)
		return toolcrib.Inspection{Facts: toolcrib.Facts{"programs": strings.Fields(in.Command)}, Partial: strings.Contains(in.Command, "$")}, err
	}
	return toolcrib.Listing{Tools: []toolcrib.Tool{
		tool("get_order", "").ReadOnly(), tool("refund", `"cents": {"type": "integer"}, "force": {"type": "boolean"}`),
		tool("wipe", "").Destructive(), tool("publish", "").Ask(), write, bash,
	}}
}

func open(t *testing.T, p *policy.Policy) (*toolcrib.Crib, error) {
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: p, Logger: slog.New(slog.DiscardHandler)}, tools())
	if err == nil {
		t.Cleanup(func() { crib.Close() })
	}
	return crib, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func one(all ...rule) []policy.Set { return []policy.Set{{Rules: all}} }

func TestDecisions(t *testing.T) {
	big := rule{Tools: names{"refund"}, When: "input.cents > 5000", Then: ask}
	for name, c := range map[string]struct {
		sets  []policy.Set
		calls map[string]toolcrib.Action // "tool input"
		hides string
	}{
		"defaults": {nil, map[string]toolcrib.Action{"get_order": allow, "refund": allow, "wipe": ask, "publish": ask, "files_write": ask}, ""},
		"deny beats ask beats allow": {
			one(rule{Then: allow}, big, rule{Tools: names{"ref*"}, When: "input.cents > 9000", Then: deny}),
			map[string]toolcrib.Action{`refund {"cents":5000}`: allow, `refund {"cents":"5001"}`: ask, `refund {"cents":9001}`: deny}, "",
		},
		"only its exact name lifts the user's mark": {
			one(rule{Tools: names{"*", "publish"}, Then: allow}),
			map[string]toolcrib.Action{"wipe": ask, "publish": allow, "files_write": allow}, "",
		},
		"what cannot be evaluated denies": {
			one(big),
			map[string]toolcrib.Action{`refund {}`: deny, `refund {"cents":1,"CENTS":9999}`: deny, `refund {"cents":1,"other":1}`: allow}, "",
		},
		"optional fields": {
			one(rule{Tools: names{"refund"}, When: "input.force ?? false", Then: ask}),
			map[string]toolcrib.Action{`refund {}`: allow, `refund {"force":true}`: ask, `refund {"Force":true}`: deny}, "",
		},
		"declared twins": {
			one(rule{Tools: names{"files_write"}, When: `input.path == "a"`, Then: allow}),
			map[string]toolcrib.Action{`files_write {"path":"a","Path":"b"}`: allow, `files_write {"path":"a","PATH":"b"}`: deny}, "",
		},
		"partial facts allow nothing": {
			one(rule{Tools: names{"bash"}, When: `all(programs, # in ["ls", "$x"])`, Then: allow}),
			map[string]toolcrib.Action{`bash {"command":"ls"}`: allow, `bash {"command":"ls rm"}`: ask, `bash {"command":"ls $x"}`: ask}, "",
		},
		"partial facts make a denial ask, unless the known part matches": {
			one(rule{Tools: names{"bash"}, Then: allow}, rule{Tools: names{"bash"}, When: `"rm" in facts.programs`, Then: deny}),
			map[string]toolcrib.Action{`bash {"command":"ls"}`: allow, `bash {"command":"rm"}`: deny, `bash {"command":"$x"}`: ask, `bash {"command":"$x rm"}`: deny}, "",
		},
		"callers and effects": {
			one(rule{Effects: []toolcrib.Effect{toolcrib.Destructive}, When: `"admin" not in caller.groups`, Then: deny},
				rule{Tools: names{"refund"}, When: `caller.id == "local" && !untrusted && door == "" && effect == "write"`, Then: ask}),
			map[string]toolcrib.Action{"wipe": deny, "refund": ask, "bash": ask}, "wipe",
		},
		"allowlist": {
			[]policy.Set{{DenyUnmatched: true, Rules: rules{
				big, {Tools: names{"w*"}, Then: allow}, {Tools: names{"get_order"}, Rate: "1/s"}, {Tools: names{"bash"}, When: `caller.id == "x"`, Then: allow},
			}}},
			map[string]toolcrib.Action{`refund {"cents":1}`: deny, `refund {"cents":5001}`: ask, "wipe": ask, "get_order": deny}, "bash files_write get_order publish",
		},
		"a later set lifts nothing": {
			[]policy.Set{{DenyUnmatched: true, Rules: rules{{Tools: names{"get_order", "wipe"}, Then: allow}, {Tools: names{"wipe"}, Then: deny}}}, {Rules: rules{{Tools: names{"refund", "wipe"}, Then: allow}}}},
			map[string]toolcrib.Action{"get_order": allow, "refund": deny, "wipe": deny}, "bash files_write publish refund wipe",
		},
		"approvers of all rules": {
			one(rule{Tools: names{"refund"}, Then: ask, Approvers: names{"a"}}, rule{Tools: names{"refund"}, When: "input.cents > 1", Then: ask, Approvers: names{"b"}}),
			map[string]toolcrib.Action{`refund {"cents":1}`: ask, `refund {"cents":2}`: deny}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := must(policy.New(c.sets...))
			crib := must(open(t, p))
			for call, want := range c.calls {
				tool, input, _ := strings.Cut(call, " ")
				if got, _, err := crib.Explain(t.Context(), toolcrib.Call{Tool: tool, Input: []byte(input)}); got.Action != want {
					t.Errorf("%s: got %+v, %v; want %s", call, got, err, want)
				}
			}
			var hidden []string
			for name := range strings.FieldsSeq("bash files_write get_order publish refund wipe") {
				if p.Hides(toolcrib.Caller{ID: "local"}, "", crib.Tool(name)) {
					hidden = append(hidden, name)
				}
			}
			if got := strings.Join(hidden, " "); got != c.hides {
				t.Errorf("hides %q, want %q", got, c.hides)
			}
		})
	}
}

func TestADoorOffersOnlyWhatItMayAllow(t *testing.T) {
	crib := must(open(t, must(policy.New(one(
		rule{Tools: names{"refund"}, When: `door == "mcp"`, Then: deny},
		rule{Tools: names{"wipe"}, When: `door != "call"`, Then: deny},
		rule{Tools: names{"publish"}, When: "untrusted", Then: deny},
		rule{Tools: names{"bash"}, When: `door == "mcp" && "rm" in programs`, Then: deny},
	)...))))
	for door, want := range map[string]string{"mcp": "", "agent": " publish refund", "call": " publish refund wipe", "": " publish refund wipe"} {
		var offered names
		for _, e := range crib.Door(door).Tools(t.Context()) {
			offered = append(offered, e.Name)
		}
		if got := strings.Join(offered, " "); got != "bash files_write get_order"+want {
			t.Errorf("door %q offers %s", door, got)
		}
	}
}

func TestRate(t *testing.T) {
	crib := must(open(t, must(policy.New(one(rule{Tools: names{"get_order", "refund"}, Rate: "2/hour"})...))))
	for i, name := range []string{"get_order", "refund", "get_order"} {
		if result := must(crib.Dispatch(t.Context(), toolcrib.Call{Tool: name})); (result.Err != nil) != (i == 2) {
			t.Errorf("call %d: %v", i, result.Err)
		}
	}
	for rate, want := range map[string]string{
		"10/minute": "10 1m0s", "5 / 30s": "5 30s", "3/2 Hours": "3 2h0m0s", "1/s": "1 1s", "9/day": "9 24h0m0s", "2/500ms": "2 500ms",
		"10": "", "0/s": "", "1/0s": "", "1/month": "", "x/s": "", "5/": "",
	} {
		got := ""
		if p, err := policy.New(one(rule{Rate: rate})...); err == nil {
			limit := p.Judge(t.Context(), &toolcrib.Request{Tool: crib.Tool("refund")}).Limits[0]
			got = fmt.Sprint(limit.Calls, limit.Per)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", rate, got, want)
		}
	}
}

// onRefund makes rules of actions and conditions, in which C is the amount.
func onRefund(pairs ...any) (all rules) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, rule{Tools: names{"refund"}, Then: pair[0].(toolcrib.Action), When: strings.ReplaceAll(pair[1].(string), "C", "(input.cents ?? 0)")})
	}
	return all
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		rules   rules
		service string
		want    string
	}{
		{rules{{Tools: names{"refund"}}}, "", "error: rule 1: the rule needs then"},
		{rules{{Tools: names{"a["}, Then: deny}}, "", "error: rule 1: tool"},
		{rules{{When: "input.cents >", Then: deny}}, "", "error: rule 1: when: unexpected"},
		{rules{{When: `caller.group == "a"`, Then: deny}}, "", `error: rule 1: when: caller has no field "group"; did you mean "groups"?`},
		{rules{{When: `effect == "wirte"`, Then: deny}}, "", `error: rule 1: when: effect is never "wirte"`},
		{rules{{Then: allow, Approvers: names{"a"}}}, "", "error: rule 1: approvers"},
		{rules{{Tools: names{"refund"}, When: "input.cnets > 1", Then: ask}}, "down", `error: rule 1: when, for refund: input has no field "cnets"; did you mean "cents"?`},
		{rules{{Tools: names{"files_*"}, When: `has(input.pth)`, Then: ask}}, "files", `error: rule 1: when, for files_write: input has no field "pth"`},
		{rules{{Tools: names{"files_*"}, When: `has(input.pth)`, Then: ask}}, "down", `problem: rule 1: when, for files_write`},
		{rules{{Tools: names{"refund"}, When: `"rm" in programs`, Then: ask}}, "", "error: rule 1: when, for refund: it reads facts"},
		{rules{{Tools: names{"refund", "bash"}, When: "input.cents > 1", Then: ask}}, "", "problem: rule 1: when, for bash"},
		{rules{{Tools: names{"refund", "bash"}, When: "(input.cents ?? 0) > 1", Then: ask}}, "", "nothing"},
		{rules{{Tools: names{"refund"}, When: `input.force && caller.id != ""`, Then: ask}}, "", "problem: rule 1: when, for refund: input.force is optional"},
		{rules{{Tools: names{"refund"}, When: `has(input.force) && caller.id != ""`, Then: ask}}, "", "nothing"},
		{rules{{When: `tool in ["wipe", "refnud"]`, Then: deny}}, "", `problem: rule 1: when: unknown tool "refnud"`},
		{rules{{When: `"MCP" == door`, Then: deny}}, "", `problem: rule 1: when: unknown door "MCP"`},
		{rules{{When: `door != "mcp" && tool == "wipe"`, Then: deny}}, "", "nothing"},
		{rules{{Tools: names{"refnud"}, Then: deny}}, "", `error: rule 1: "refnud" matches no tool; did you mean "refund"?`},
		{rules{{Tools: names{"write"}, Then: deny}}, "", `error: rule 1: "write" matches no tool; rules use the full name, such as files_write`},
		{rules{{Tools: names{"refund, wipe"}, Then: deny}}, "", "error: rule 1: tool"},
		{rules{{Tools: names{"files_.*"}, Then: deny}}, "", "error: rule 1: tool"},
		{rules{{Tools: names{"fiels_*"}, Then: deny}}, "", `error: rule 1: "fiels_*" matches no tool; did you mean "files_*"?`},
		{rules{{Tools: names{"refnud"}, Then: deny}}, "down", `problem: rule 1: "refnud" matches no tool; did you mean "refund"? (no tools came from down)`},
		{rules{{Tools: names{"refnud"}, Then: allow}}, "", `problem: rule 1: "refnud" matches no tool`},
		{rules{{Tools: names{"github_*"}, Then: deny}}, "", `problem: rule 1: "github_*" matches no tool`},
		{rules{{Tools: names{"web_search", "crm_delete"}, Then: deny}}, "", "nothing"},
		{rules{{Tools: names{"refund"}, Effects: []toolcrib.Effect{toolcrib.Read}, Then: deny}}, "", "problem: rule 1: the rule matches no tool: the effect of refund is write"},
		{rules{{Tools: names{"refund"}, When: "(input.cents ?? 0) < 5", Then: allow}, {Tools: names{"r*"}, Then: ask}}, "", "problem: rule 1: the rule is shadowed by rule 2"},
		{onRefund(deny, "C > 100", ask, "C > 5000"), "", "problem: rule 2: the rule is shadowed by rule 1,"},
		{onRefund(allow, `5000 <= C && door == "mcp"`, ask, `C > 100 || untrusted`), "", "problem: rule 1: the rule is shadowed by rule 2,"},
		{onRefund(deny, "C > 100", deny, "untrusted", ask, "C <= 100", allow, ""), "", "problem: rule 4: the rule is shadowed by rule 1 and rule 3,"},
		{onRefund(deny, `door in ["mcp", "call"]`, ask, `door == "mcp"`), "", "problem: rule 2: the rule is shadowed by rule 1,"},
		{onRefund(deny, `caller.id startsWith "a"`, ask, `caller.id startsWith "ab"`), "", "problem: rule 2: the rule is shadowed by rule 1,"},
		{onRefund(deny, `effect != "read"`, ask, "C > 1"), "", "problem: rule 2: the rule is shadowed by rule 1,"},
		{onRefund(ask, "C > 100 && C < 10"), "", "problem: rule 1: when: the condition holds for no call"},
		{onRefund(ask, strings.Repeat("(", 40)+"untrusted"+strings.Repeat(" ?: false)", 40)), "", "error: rule 1: when: written out, it has more than the limit"},
		{onRefund(ask, "untrusted"+strings.Repeat(" || untrusted", 1259)), "", "nothing"},
		{onRefund(ask, "untrusted"+strings.Repeat(" || untrusted", 1260)), "", "error: rule 1: when: it has 16389 bytes"},
		{onRefund(ask, `door = "mcp"`), "", `error: rule 1: when: unexpected token Operator("="), at character 6; compare with ==`},
		{slices.Repeat(onRefund(allow, ""), 5001), "", "error: rule 5001: there are more than the limit"},
		{onRefund(ask, "C > 100", deny, "C > 5000"), "", "nothing"},
		{onRefund(deny, "input?.force == false", ask, "input?.force != true"), "", "nothing"},
		{onRefund(deny, "input?.force != true", ask, "input?.force == false"), "", "problem: rule 2: the rule is shadowed by rule 1,"},
		{onRefund(deny, "untrusted == false", ask, "untrusted != true"), "", "problem: rule 2: the rule is shadowed by rule 1,"},
		{onRefund(deny, "C > 100", deny, "C < 100", allow, ""), "", "nothing"},
		{onRefund(deny, `caller.id startsWith "ab"`, ask, `caller.id startsWith "a"`), "", "nothing"},
		{rules{{Tools: names{"wip*"}, Then: allow}}, "", "problem: rule 1: the rule is shadowed by the default of wipe"},
		{rules{{Tools: names{"refund"}, Rate: "1/s"}, {Tools: names{"refund"}, Then: ask}, {Then: allow}}, "", "nothing"},
	} {
		got := "nothing"
		p, err := policy.New(one(c.rules...)...)
		var crib *toolcrib.Crib
		if err == nil {
			p.ExpectServices(strings.Fields(c.service)...)
			p.ExpectRemote("web_search", "crm_*")
			crib, err = open(t, p)
		}
		if err != nil {
			got = "error: " + err.Error()
		} else if problems := crib.Problems(); len(problems) > 0 {
			got = "problem: " + problems[0].Message
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v:\ngot  %s\nwant %s", c.rules, got, c.want)
		}
	}
}

func TestRemote(t *testing.T) {
	for _, c := range []struct {
		set          policy.Set
		tool, server string // for web_search, and for crm_
	}{
		{policy.Set{}, "allow", "all but []"},
		{policy.Set{DenyUnmatched: true, Rules: rules{{Tools: names{"crm_get"}, Then: allow}}}, "deny", "only [get]"},
		{policy.Set{Rules: rules{{Tools: names{"web_*", "crm_drop"}, Then: deny}}}, "deny", "all but [drop]"},
		{policy.Set{Rules: rules{{Then: ask}, {Tools: names{"c*"}, Then: deny}}}, "error", "only []"},
		{policy.Set{Rules: rules{{Tools: names{"web_search", "crm_get"}, Rate: "1/s"}}}, "error", "error"},
		{policy.Set{Rules: rules{{When: "untrusted", Then: deny}}}, "error", "error"},
		{policy.Set{Rules: rules{{Tools: names{"crm_drop_*"}, Then: deny}}}, "allow", "error"},
		{policy.Set{Rules: rules{{Effects: []toolcrib.Effect{toolcrib.Destructive}, Then: ask}}}, "allow", "error"},
	} {
		p := must(policy.New(c.set))
		tool, err := p.Remote("web_search")
		if err != nil {
			tool = "error"
		}
		include, exclude, err := p.RemoteService("crm")
		server := fmt.Sprint("only ", include)
		if err != nil {
			server = "error"
		} else if include == nil {
			server = fmt.Sprint("all but ", exclude)
		}
		if string(tool) != c.tool || server != c.server {
			t.Errorf("%+v: got %s and %s, want %s and %s", c.set, tool, server, c.tool, c.server)
		}
	}
}

func TestAWrapperThatChangesTheInputIsJudgedOnItsOwn(t *testing.T) {
	rules := must(policy.New(one(rule{Tools: names{"refund"}, When: "input.cents > 5000", Then: deny})...))
	inDollars := toolcrib.PolicyFunc(func(ctx context.Context, req *toolcrib.Request) toolcrib.Decision {
		changed := *req
		changed.Input = []byte(`{"cents":9900}`)
		return rules.Judge(ctx, &changed)
	})
	crib := must(toolcrib.New(t.Context(), &toolcrib.Options{Policy: inDollars}, tools()))
	defer crib.Close()
	decision, _, err := crib.Explain(t.Context(), toolcrib.Call{Tool: "refund", Input: []byte(`{"cents":99}`)})
	if err != nil || decision.Action != deny {
		t.Errorf("got %+v and %v, want a denial of the changed input", decision, err)
	}
}

func TestAnExplainedRequestCanBeEditedInPlace(t *testing.T) {
	rules := must(policy.New(one(rule{Tools: names{"refund"}, When: "input.cents > 5000", Then: deny})...))
	crib := must(open(t, rules))
	_, req, err := crib.Explain(t.Context(), toolcrib.Call{Tool: "refund", Input: []byte(`{"cents":1000}`)})
	if err != nil {
		t.Fatal(err)
	}
	copy(req.Input, `{"cents":9000}`)
	if decision := rules.Judge(t.Context(), req); decision.Action != deny {
		t.Errorf("got %+v, want a denial of the edited input", decision)
	}
}
