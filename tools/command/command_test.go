//go:build unix

package command_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/command"
)

const inputSchema = `{"type":"object","properties":{
	"s":{"type":"string"},"n":{"type":"integer"},"on":{"type":"boolean"},"list":{"type":"array","items":{"type":"string"}},
	"mode":{"enum":["-a","fast"]},"d":{"type":"integer","default":7},"o":{"type":"object","properties":{"k":{"type":"string"}}}}}`

func open(t *testing.T, tool toolcrib.Tool, spec command.Spec) (*toolcrib.Crib, error) {
	tool.Name, tool.Description, tool.InputSchema = "tool", "Runs a program.", []byte(inputSchema)
	crib, err := toolcrib.New(t.Context(), nil, command.New(tool, spec))
	if err == nil {
		t.Cleanup(func() { _ = crib.Close() })
	}
	return crib, err
}

func call(t *testing.T, tool toolcrib.Tool, spec command.Spec, input string) toolcrib.Result {
	t.Helper()
	crib, err := open(t, tool, spec)
	if err != nil {
		t.Fatal(err)
	}
	result, err := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "tool", Input: []byte(input)})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func script(text string) command.Spec { return command.Spec{Command: command.Args("sh", "-c", text)} }

func TestArguments(t *testing.T) {
	args := command.Args
	for _, c := range []struct {
		args        []command.Arg
		input, want string
	}{
		{args("{s}", "{n}", "{o.k}", "{d}"), `{"s":"a b; $(x) {n}","n":9007199254740993,"o":{"k":""}}`, "<a b; $(x) {n}><9007199254740993><><7>"},
		{args("a", "{s}", "--n={n}", "{list}", "z"), `{"list":[]}`, "<a><z>"},
		{args("{list}", "--tag={list}", `{"all":{list}}`), `{"list":["a","b"]}`, `<a><b><--tag=a><--tag=b><{"all":["a","b"]}>`},
		{[]command.Arg{{Words: []string{"-n", "{n}"}}, {Words: []string{"-e", "{list}"}}}, `{"list":["a","b"]}`, "<-e><a><-e><b>"},
		{[]command.Arg{{If: "on", Words: []string{"-v"}}, {If: "s", Words: []string{"-s"}}}, `{"on":false,"s":""}`, "<-s>"},
		{args("--s={s}", "-{n}", "{mode}", "--", "{s}"), `{"s":"-rf","n":3,"mode":"-a"}`, "<--s=-rf><-3><-a><--><-rf>"},
		{args("--oneline", "{s}", "--", "stash@{0}"), `{}`, "<--oneline><--><stash@{0}>"},
		{args("{s}"), `{"s":"--output=x"}`, `invalid_input: s: cannot start with "-"`},
		{args("{n}"), `{"n":-1}`, "invalid_input: n: cannot start"},
		{args("{list}"), `{"list":["a","-b"]}`, "invalid_input: list: cannot start"},
		{args("{s}{o.k}"), `{"s":"","o":{"k":"-x"}}`, "invalid_input: o.k: cannot start"},
		{args("{s}-x"), `{"s":""}`, "invalid_input: s: cannot be empty"},
		{args("--{s}"), `{"s":"force"}`, "invalid_input: s: must be a whole number"},
		{args("-o", "{o.k}", "--", "{s}"), `{"s":"-x"}`, "invalid_input: s: cannot start"},
		{args("-o", "{s}", "input"), `{}`, "invalid_input: s needs a value"},
		{args("{s}"), `{"s":"a\u0000"}`, "invalid_input: s: cannot hold a NUL"},
		{args("{s}"), `{"s":"` + strings.Repeat("x", 4<<20) + `"}`, "invalid_input: The input is too long"},
	} {
		result := call(t, toolcrib.Tool{}, command.Spec{Command: append(args("printf", "<%s>"), c.args...)}, c.input)
		if got := result.Text(); got != c.want && (result.Err == nil || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%v with %.60s\ngot  %.200s\nwant %s", c.args, c.input, got, c.want)
		}
	}
}

func TestInputIsNeverCode(t *testing.T) {
	for _, argv := range [][]string{
		{"{s}"}, {"./bin/{s}"}, {"env", "{s}"}, {"timeout", "5", "{s}"}, {"sh", "-c", "{s}"}, {"sh", "-c", "ls | {s}"},
		{"python3", "-c", "{s}"}, {"awk", "{s}", "f"},
	} {
		if _, err := open(t, toolcrib.Tool{}, command.Spec{Command: command.Args(argv...)}); !strings.Contains(fmt.Sprint(err), "choose what runs") {
			t.Errorf("%q: got %v", argv, err)
		}
	}
	if _, err := open(t, toolcrib.Tool{}, command.Spec{Command: command.Args("awk", "{print}")}); !strings.Contains(fmt.Sprint(err), "{{print}}") {
		t.Errorf("unknown placeholder: got %v", err)
	}
	if r := call(t, toolcrib.Tool{}, script("echo {s}"), `{"s":"a; id"}`); r.Err == nil || r.Err.Kind != toolcrib.InvalidInput {
		t.Errorf("a value inside a script: %s", r.Text())
	}
	spec := command.Spec{Command: command.Args("sh", "-c", `echo {n} "$1"`, "sh", "{s}")}
	if r := call(t, toolcrib.Tool{}, spec, `{"s":"a; id","n":1}`); r.Text() != "1 a; id\n" {
		t.Errorf("a value beside a script: %s", r.Text())
	}
}

func TestStdinAndEnvironment(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "dummy")
	spec := script(`cat; echo "$GIVEN/$ANTHROPIC_API_KEY"; sleep 300 &`)
	spec.Env = map[string]string{"GIVEN": "yes"}
	if r := call(t, toolcrib.Tool{}, spec, `{"n":9007199254740993}`); r.Text() != `{"n":9007199254740993,"d":7}`+"\nyes/\n" {
		t.Error(r.Text())
	}
	if r := call(t, toolcrib.Tool{}, script("echo unread"), `{"s":"`+strings.Repeat("x", 1<<20)+`"}`); r.Text() != "unread\n" {
		t.Error(r.Text())
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		spec command.Spec
		kind toolcrib.Kind
		want string
	}{
		{script("echo partial; echo no such order >&2; exit 3"), toolcrib.Internal, "exit status 3.\nno such order\npartial"},
		{script("echo There is no such order. >&2; exit 66"), toolcrib.NotFound, "not_found: There is no such order."},
		{script("exit 66"), toolcrib.NotFound, "exit status 66"},
		{script("kill -9 $$"), toolcrib.OutcomeUnknown, "killed"},
		{command.Spec{Command: command.Args("no-such-program")}, toolcrib.Internal, `"no-such-program" is not on PATH`},
	} {
		if r := call(t, toolcrib.Tool{}, c.spec, `{}`); r.Err == nil || r.Err.Kind != c.kind || !strings.Contains(r.Text(), c.want) {
			t.Errorf("%v: %s", c.spec.Command, r.Text())
		}
	}
	if r := call(t, toolcrib.Tool{Timeout: 50 * time.Millisecond}, script("sleep 300"), `{}`); r.Err == nil || r.Err.Kind != toolcrib.OutcomeUnknown {
		t.Errorf("timeout: %s", r.Text())
	}
	spec := script("exit 1")
	spec.SuccessCodes = []int{1}
	if r := call(t, toolcrib.Tool{}, spec, `{}`); r.Err != nil {
		t.Error(r.Text())
	}
}

func TestEndlessOutput(t *testing.T) {
	r := call(t, toolcrib.Tool{Effect: toolcrib.Read}, command.Spec{Command: command.Args("yes")}, `{}`)
	if text := r.Text(); r.Err != nil || len(text) > 17<<20 || !strings.HasSuffix(text, "Ask for less.]") {
		t.Errorf("%d bytes, error %v", len(text), r.Err)
	}
}

func ExampleNew() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, command.New(toolcrib.Tool{
		Name:        "greet",
		Description: "Greets someone by name.",
		InputSchema: []byte(`{"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}`),
	}, command.Spec{Command: command.Args("echo", "Hello,", "{name}")}))
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	result, _ := crib.Dispatch(ctx, toolcrib.Call{Tool: "greet", Input: []byte(`{"name": "$USER; ls"}`)})
	fmt.Print(result.Text())
	// Output: Hello, $USER; ls
}

func TestStderrIsMaskedBeforeItIsCut(t *testing.T) {
	const key = "0123456789-0123456789"
	spec := script(fmt.Sprintf(`{ printf '%%20000s' "$API_TOKEN"; printf '%%%ds' end; } >&2; exit 1`, 8<<10-len(key)+1))
	spec.Env = map[string]string{"API_TOKEN": key}
	result := call(t, toolcrib.Tool{Effect: toolcrib.Read}, spec, "{}")
	if text := result.Text(); strings.Contains(text, "6789") || !strings.HasSuffix(text, "end") {
		t.Errorf("got %.100q", text)
	}
}
