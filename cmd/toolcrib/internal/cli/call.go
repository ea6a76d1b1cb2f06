package cli

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const maxCallInput = 16 * textfile.MiB

func init() { register(callCommand) }

func callCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call NAME [JSON]",
		Short: "Call one tool, through validation, policy, approval and audit",
		Long: `Call one tool and print its result. Without JSON, or with -, the input is read from
stdin. An error result exits 1. A call that needs approval exits 3; once it is
approved, the same call runs it.`,
		Example: `  toolcrib call get_order '{"order_id": "ord_8a31"}'
  toolcrib call refund --explain < refund.json`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return errors.New(`name the tool to call; "toolcrib tools" lists them`)
			case len(args) > 2:
				return errors.New(`the input is one argument; put it in quotes, as in '{"id": 1}'`)
			}
			return nil
		},
	}
	format := formatFlag(cmd, "text", "json")
	explain := cmd.Flags().Bool("explain", false, "show the decision and the rule behind it, and run nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return a.withCrib(ctx, &config.OpenOptions{Ephemeral: *explain}, func(crib *config.Crib) error {
			input, err := a.callInput(ctx, crib.Tool(args[0]), args[1:])
			if err != nil {
				return err
			}
			call := toolcrib.Call{Tool: args[0], Input: input, Door: "call"}
			if *explain {
				return a.explainCall(ctx, crib.Crib, call, *format)
			}
			defer a.explainWait(ctx)()
			result, err := crib.Dispatch(ctx, call)
			if err != nil {
				return err
			}
			return a.printCallResult(&result, args, *format)
		})
	}
	return cmd
}

func (a *app) callInput(ctx context.Context, tool *toolcrib.Entry, args []string) (json.RawMessage, error) {
	switch {
	case len(args) > 0 && args[0] != textfile.Stdin:
		if text := args[0]; text != "" && !json.Valid([]byte(text)) && !strings.HasPrefix(text, `{"`) {
			a.stderr.printf(`The input is JSON in quotes that the shell leaves whole, as in '{"id": 1}', or else comes on stdin.` + "\n")
		}
		return json.RawMessage(args[0]), nil
	case len(args) == 0 && (tool == nil || takesNoInput(tool) || term.IsTerminal(a.stdin)):
		return nil, nil // a script's open stdin must not hold up a call that needs none
	}
	text, err := textfile.Read(textfile.Stdin, a.input(ctx), maxCallInput)
	if err == nil && !json.Valid(text) { // a file may have comments; any other fault is for Dispatch to report
		if node, err := textfile.Parse("stdin", text); err == nil && node.Value.Is(jsontree.Object) {
			return node.Value.Bytes(), nil
		}
	}
	return text, err
}

func takesNoInput(tool *toolcrib.Entry) bool {
	schema := gjson.ParseBytes(tool.NormalSchema()).Map()
	open := schema["additionalProperties"].IsObject() || schema["additionalProperties"].Bool()
	for key := range schema {
		switch key {
		case "type", "properties", "additionalProperties", "required", "title", "description", "$schema":
		default:
			open = true
		}
	}
	return !open && schema["properties"].Raw == "{}"
}

// callOutput is the documented form of call --format json.
type callOutput struct {
	Status     string              `json:"status"`
	Text       string              `json:"text"`
	Content    []toolcrib.Block    `json:"content"`
	Structured json.RawMessage     `json:"structured,omitempty"`
	Error      *toolcrib.Error     `json:"error,omitempty"`
	Pending    []toolcrib.Approval `json:"pending,omitempty"`
}

func (a *app) printCallResult(result *toolcrib.Result, args []string, format string) error {
	if result.Question != nil {
		result.Err = &toolcrib.Error{Kind: toolcrib.Internal, Verbatim: true,
			Message: "The tool asks its client a question, which only an MCP client can answer."}
	}
	out := callOutput{Status: "ok", Content: []toolcrib.Block{}, Structured: result.Structured, Error: result.Err}
	for _, block := range result.Content {
		if block.Type != toolcrib.OpaqueBlock {
			block.Wire = toolcrib.Wire{} // it repeats the other fields
		}
		out.Content = append(out.Content, block)
	}
	var outcome error
	switch {
	case result.Pending != nil:
		out.Status, out.Pending, outcome = "pending", []toolcrib.Approval{*result.Pending}, errPending
		again := a.commandLine(append([]string{"call"}, args...)...)
		if len(args) == 1 && string(result.Pending.Input) != "{}" || args[len(args)-1] == textfile.Stdin {
			again += "  # with the same input on stdin"
		}
		a.printPending(out.Pending, again)
	case result.Err != nil:
		out.Status, out.Text, outcome = "error", result.Text(), errFailed
	default:
		out.Text = result.Text()
	}
	if format == "json" {
		return errors.Join(a.stdout.json(out), outcome)
	}
	if out.Text != "" {
		a.stdout.text(out.Text)
	}
	return outcome
}
