package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const maxAttachment = 32 * textfile.MiB

// A messageSpec is what the flags add to a message.
type messageSpec struct {
	files, resources, args []string
	prompt, choice, schema string
}

func messageFlags(cmd *cobra.Command) *messageSpec {
	m, flags := &messageSpec{}, cmd.Flags()
	flags.StringArrayVar(&m.files, "attach", nil, "add an image, PDF or text `FILE` (repeatable)")
	flags.StringArrayVar(&m.resources, "resource", nil, "add the resource at this `URI` (repeatable)")
	flags.StringVar(&m.prompt, "prompt", "", "start with the configured or mounted prompt of this `NAME`")
	flags.StringArrayVar(&m.args, "arg", nil, "an argument of that prompt, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&m.choice, "tool-choice", "", "auto, any, none or a tool's `NAME`")
	flags.StringVar(&m.schema, "answer-schema", "", "have the answer fit the JSON Schema in this `FILE`")
	return m
}

// first returns the first message, with all that the flags attach.
func (m *messageSpec) first(ctx context.Context, a *app, crib *config.Crib, text string) (*agent.Message, error) {
	message := crib.Message(text)
	if m.choice != "" {
		message.ToolChoice = agent.ParseChoice(m.choice)
	}
	if m.schema != "" {
		node, err := textfile.Load(m.schema, a.input(ctx), textfile.MiB)
		if err != nil {
			return nil, err
		}
		message.AnswerSchema = node.Value.Bytes()
	}
	if err := m.addPrompt(ctx, crib, message); err != nil {
		return nil, err
	}
	for _, uri := range m.resources {
		result, err := crib.ReadResource(ctx, toolcrib.Fetch{Name: uri})
		if err != nil {
			return nil, err
		}
		message.Attach(result)
	}
	for _, name := range m.files {
		block, err := attachment(name)
		if err != nil {
			return nil, usagef("--attach: %w", err)
		}
		message.Content = append(message.Content, block)
	}
	return message, nil
}

func (m *messageSpec) addPrompt(ctx context.Context, crib *config.Crib, message *agent.Message) error {
	args := map[string]string{}
	for _, arg := range m.args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || m.prompt == "" {
			return usagef("--arg takes name=value, and goes with --prompt")
		}
		args[name] = value
	}
	if m.prompt == "" {
		return nil
	}
	result, err := crib.GetPrompt(ctx, toolcrib.Fetch{Name: m.prompt, Args: args})
	message.Attach(result)
	return err
}

func attachment(name string) (toolcrib.Block, error) {
	f, err := os.Open(name)
	if err != nil {
		return toolcrib.Block{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxAttachment)+1))
	if err == nil && len(data) > int(maxAttachment) {
		return toolcrib.Block{}, usagef("%s is over %s", name, maxAttachment)
	}
	if err == nil && len(bytes.TrimSpace(data)) == 0 {
		return toolcrib.Block{}, usagef("%s is empty", name)
	}
	block := toolcrib.Document(filepath.Base(name), data)
	if err == nil && block.Text != "" { // it may have a byte order mark, or be UTF-16
		data, err = textfile.Read(textfile.Stdin, strings.NewReader(block.Text), maxAttachment)
		block.Text = string(data)
	}
	return block, err
}
