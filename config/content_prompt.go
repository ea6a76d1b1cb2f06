package config

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/template"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const maxPromptFile = textfile.MiB

type promptEntry struct {
	At          textfile.Node    `json:"-"`
	Name        string           `json:"name" required:"true" desc:"The name that a client shows, often as a slash command."`
	Title       string           `json:"title" desc:"A name for people."`
	Description string           `json:"description" desc:"What it is for."`
	Arguments   []promptArgument `json:"arguments" desc:"The blanks to fill in."`
	Messages    []promptMessage  `json:"messages" desc:"Several messages, in place of text or file."`
	promptBody
}

type promptArgument struct {
	At          textfile.Node    `json:"-"`
	Name        string           `json:"name" required:"true" desc:"Its name, which is {name} in the text."`
	Description string           `json:"description" desc:"What to fill in."`
	Required    bool             `json:"required" desc:"Whether it must be given."`
	Default     string           `json:"default" desc:"Its value when it is not given."`
	Values      textfile.Strings `json:"values" desc:"Values to suggest."`
}

type promptMessage struct {
	At   textfile.Node `json:"-"`
	Role string        `json:"role" enum:"user,assistant" desc:"Who says it. Default: user."`
	promptBody
}

type promptBody struct {
	Text     string `json:"text" desc:"The message, with {name} for an argument."`
	File     text   `json:"file" desc:"A file that holds that text."`
	Resource string `json:"resource" desc:"The URI of a resource to include, with {name} for an argument."`
}

// A promptPart is a message, ready to be filled in.
type promptPart struct {
	content    template.Template
	isResource bool
	assistant  bool
}

func (b *build) prompt(e promptEntry) (toolcrib.Prompt, error) {
	p := toolcrib.Prompt{Name: e.Name, Title: e.Title, Description: e.Description}
	var (
		names []string
		parts []promptPart
		errs  []error
	)
	if strings.TrimSpace(e.Name) == "" {
		errs = append(errs, e.At.Key("name").Errorf("a prompt needs a name"))
	}
	for _, arg := range e.Arguments {
		if slices.Contains(names, arg.Name) {
			errs = append(errs, arg.At.Errorf("another argument is also %q", arg.Name))
		}
		names = append(names, arg.Name)
		p.Arguments = append(p.Arguments, toolcrib.PromptArgument{
			Name:        arg.Name,
			Description: arg.Description,
			Required:    arg.Required,
		})
	}
	if len(e.Messages) == 0 {
		e.Messages = []promptMessage{{At: e.At, promptBody: e.promptBody}}
	} else if e.forms() > 0 {
		errs = append(errs, e.At.Errorf("a prompt with messages has no text, file or resource of its own"))
	}
	for _, m := range e.Messages {
		part, err := b.promptPart(m, names)
		parts = append(parts, part)
		errs = append(errs, err)
	}
	p.Get = func(ctx context.Context, fetch *toolcrib.Fetch) (toolcrib.Result, error) {
		values := map[string]string{}
		maps.Copy(values, fetch.Args)
		for _, arg := range e.Arguments {
			if values[arg.Name] == "" { // clients send a blank for a field left empty
				values[arg.Name] = arg.Default
			}
		}
		return b.fillPrompt(ctx, parts, values)
	}
	p.Complete = func(_ context.Context, argument, typed string, _ map[string]string) ([]string, error) {
		var values []string
		if i := slices.Index(names, argument); i >= 0 {
			values = e.Arguments[i].Values
		}
		return startingWith(typed, values), nil
	}
	return p, errors.Join(errs...)
}

// forms counts how many of text, file and resource are set.
func (body *promptBody) forms() (n int) {
	for _, set := range []bool{body.Text != "", body.File.set(), body.Resource != ""} {
		if set {
			n++
		}
	}
	return n
}

func (b *build) promptPart(m promptMessage, arguments []string) (promptPart, error) {
	part := promptPart{isResource: m.Resource != "", assistant: m.Role == "assistant"}
	content := m.Text
	at := m.At.Key("text")
	switch {
	case m.forms() != 1:
		return part, m.At.Errorf("it needs exactly one of text, file and resource")
	case part.isResource:
		content = m.Resource
		at = m.At.Key("resource")
	case m.File.set():
		path, err := b.expandPath(m.File)
		if err != nil {
			return part, err
		}
		data, err := textfile.Read(path, nil, maxPromptFile)
		if err != nil {
			return part, m.File.at.Wrap(err)
		}
		content = strings.ReplaceAll(string(data), "\r\n", "\n")
		at = m.File.at
	}
	part.content = template.Parse(content)
	return part, checkPlaceholders(part.content, arguments, "argument of the prompt", at)
}

func (b *build) fillPrompt(ctx context.Context, parts []promptPart, values map[string]string) (result toolcrib.Result, err error) {
	escaped := make(map[string]string, len(values))
	for name, value := range values {
		escaped[name] = escapeInURI(value)
	}
	for _, part := range parts {
		message := toolcrib.TextResult(fill(part.content, values))
		if part.isResource {
			message, err = b.crib.ReadResource(ctx, toolcrib.Fetch{Name: fill(part.content, escaped)})
			if err != nil {
				return toolcrib.Result{}, err
			}
			if message.Pending != nil {
				return message, nil // the prompt waits for the same approval
			}
		}
		for _, block := range message.Content {
			block.Assistant = part.assistant
			result.Content = append(result.Content, block)
		}
		result.Untrusted = result.Untrusted || message.Untrusted
	}
	return result, nil
}

func escapeInURI(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }
