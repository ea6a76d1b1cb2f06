package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const maxAttachment = 32 * textfile.MiB

// A messageSpec is what the flags add to a message.
type messageSpec struct {
	files, resources, args []string
	prompt, choice, schema string
}

func messageFlags(cmd *cobra.Command) *messageSpec {
	m := &messageSpec{}
	flags := cmd.Flags()
	flags.StringArrayVar(&m.files, "attach", nil, "add an image, PDF or text `FILE` (repeatable)")
	flags.StringArrayVar(&m.resources, "resource", nil, "add the resource at this `URI` (repeatable)")
	flags.StringVar(&m.prompt, "prompt", "", "start with the configured or mounted prompt of this `NAME`")
	flags.StringArrayVar(&m.args, "arg", nil, "an argument of that prompt, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&m.choice, "tool-choice", "", "auto, any, none or a tool's `NAME`")
	flags.StringVar(&m.schema, "answer-schema", "", "have the answer fit the JSON Schema in this `FILE`")
	return m
}

// firstMessage returns the first message, with all that the flags attach.
func (l *loop) firstMessage(ctx context.Context, m *messageSpec, text string) (*agent.Message, error) {
	message := l.crib.Message(text)
	if m.choice != "" {
		message.ToolChoice = agent.ParseChoice(m.choice)
	}
	if m.schema != "" {
		node, err := textfile.Load(m.schema, l.input(ctx), textfile.MiB)
		if err != nil {
			return nil, err
		}
		message.AnswerSchema = node.Value.Bytes()
	}
	// Files come last in the message, but are read first: a missing one must not waste an approval.
	var files []toolcrib.Block
	for _, name := range m.files {
		block, err := attachment(name)
		if err != nil {
			return nil, usagef("--attach: %w", err)
		}
		files = append(files, block)
	}
	fetches, err := m.fetches(l.crib.Door(agentDoor))
	if err != nil {
		return nil, err
	}
	results, err := l.fetchAll(ctx, fetches)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		message.Attach(result)
	}
	message.Content = append(message.Content, files...)
	return message, nil
}

// agentDoor is the loop's. What a message attaches reaches the model, as the result of its call would.
const agentDoor = "agent"

// A fetchFunc gets a prompt or reads a resource.
type fetchFunc func(context.Context) (toolcrib.Result, error)

// fetches returns one fetch for the prompt, if there is one, and one for each resource.
func (m *messageSpec) fetches(crib toolcrib.Door) ([]fetchFunc, error) {
	args := map[string]string{}
	for _, arg := range m.args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || m.prompt == "" {
			return nil, usagef("--arg takes name=value, and goes with --prompt")
		}
		args[name] = value
	}
	var all []fetchFunc
	if m.prompt != "" {
		all = append(all, func(ctx context.Context) (toolcrib.Result, error) {
			return crib.GetPrompt(ctx, toolcrib.Fetch{Name: m.prompt, Args: args})
		})
	}
	for _, uri := range m.resources {
		all = append(all, func(ctx context.Context) (toolcrib.Result, error) {
			return crib.ReadResource(ctx, toolcrib.Fetch{Name: uri})
		})
	}
	return all, nil
}

// fetchAll returns the results of fetches, in order. If any needs an approval that is
// not decided now, it says how to decide and returns errPending. It asks for all
// approvals at once, because repeating the command spends each that has been given.
func (l *loop) fetchAll(ctx context.Context, fetches []fetchFunc) ([]toolcrib.Result, error) {
	results := make([]toolcrib.Result, len(fetches))
	fetched := make([]bool, len(fetches))
	for {
		var pending []toolcrib.Approval
		for i, fetch := range fetches {
			if fetched[i] {
				continue
			}
			result, err := fetch(ctx)
			if err != nil {
				return nil, err
			}
			if result.Question != nil {
				return nil, errors.New("a prompt or resource asks its client a question, which only an MCP client can answer")
			}
			if result.Pending != nil {
				pending = append(pending, *result.Pending)
				continue
			}
			results[i] = result
			fetched[i] = true
		}
		if len(pending) == 0 {
			return results, nil
		}
		decided, err := l.seekDecisions(ctx, &agent.Run{Pending: pending})
		if err != nil {
			return nil, err
		}
		if !decided {
			return nil, l.reportPendingFetches(pending)
		}
	}
}

// reportPendingFetches tells of the approvals that a message waits for, and returns errPending.
func (l *loop) reportPendingFetches(pending []toolcrib.Approval) error {
	l.printPending(pending, "")
	l.stderr.printf("Nothing was sent to the model. Once all are approved, run the same command again.\n")
	if *l.format == "json" {
		waiting := struct {
			Status  agent.Status        `json:"status"`
			Pending []toolcrib.Approval `json:"pending"`
		}{agent.Waiting, pending}
		if err := l.stdout.json(waiting); err != nil {
			return err
		}
	}
	return errPending
}

// attachment reads a file as an image, a PDF or a text document.
func attachment(name string) (toolcrib.Block, error) {
	f, err := os.Open(name)
	if err != nil {
		return toolcrib.Block{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxAttachment)+1))
	switch {
	case err != nil:
		return toolcrib.Block{}, err
	case len(data) > int(maxAttachment):
		return toolcrib.Block{}, usagef("%s is over %s", name, maxAttachment)
	case len(bytes.TrimSpace(data)) == 0:
		return toolcrib.Block{}, usagef("%s is empty", name)
	}
	block := toolcrib.Document(filepath.Base(name), data)
	if block.Text == "" {
		return block, nil
	}
	// The text may have a byte order mark, or be UTF-16.
	text, err := textfile.Read(textfile.Stdin, strings.NewReader(block.Text), maxAttachment)
	block.Text = string(text)
	return block, err
}
