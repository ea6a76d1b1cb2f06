package command

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/template"
)

// fill returns the command line for an input. Its errors are for the model.
func fill(line []group, input *jsontree.Value) ([]string, error) {
	var argv []string
	for _, g := range line {
		if on := template.Lookup(input, g.when); g.when != "" && (on == nil || on.Is(jsontree.Bool) && !on.True()) {
			continue
		}
		before := len(argv)
		for _, values := range g.rounds(input) {
			words, err := g.fill(values)
			if _, absent := errors.AsType[*template.MissingError](err); err != nil && !absent {
				return nil, err
			}
			argv = append(argv, words...)
		}
		if len(argv) == before && g.flag != "" {
			return nil, fmt.Errorf("%s needs a value here: without one, the command's %s could take the wrong argument",
				strings.Join(g.words[0].Names(), " and "), g.flag)
		}
	}
	return argv, nil
}

// rounds returns the values for each time that the group appears.
func (g group) rounds(input *jsontree.Value) []*jsontree.Value {
	for _, w := range g.words {
		if len(w.Template) == 0 {
			continue
		}
		name := w.Template[len(w.Template)-1].Name
		list := template.Lookup(input, name)
		if name == "" || !list.Is(jsontree.Array) || w.Sole() == "" && !strings.HasPrefix(w.Template[0].Text, "-") {
			continue
		}
		rounds := make([]*jsontree.Value, len(list.Items))
		for i, item := range list.Items {
			// The first member of a name wins, and a whole name wins over a path.
			rounds[i] = &jsontree.Value{Kind: jsontree.Object, Members: append([]jsontree.Member{{Key: name, Value: item}}, input.Members...)}
		}
		return rounds
	}
	return []*jsontree.Value{input}
}

func (g group) fill(input *jsontree.Value) ([]string, error) {
	var words []string
	for _, w := range g.words {
		var text strings.Builder
		for _, part := range w.Template {
			value, err := template.Template{part}.Fill(input, func(v *jsontree.Value) (string, error) {
				return template.Text(v), w.admit(text.String(), part.Name, v)
			})
			if err != nil {
				return nil, err
			}
			text.WriteString(value)
		}
		if len(w.Template) > 1 && w.Template[0].Name != "" && !w.operand && !w.chosen(w.Template[0].Name) && strings.HasPrefix(text.String(), "-") {
			return nil, fmt.Errorf("%s: cannot be empty, as the argument would become a flag", w.Template[0].Name)
		}
		words = append(words, text.String())
	}
	return words, nil
}

// admit checks a value that is to follow the given start of its word.
func (w word) admit(start, name string, v *jsontree.Value) error {
	value := template.Text(v)
	switch {
	case strings.ContainsRune(value, 0):
		return errors.New("cannot hold a NUL character")
	case w.chosen(name):
	case w.code && (strings.HasPrefix(value, "-") || strings.ContainsFunc(value, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	})):
		return errors.New("may hold only letters, digits, _, . and an inner -, as it becomes part of a script")
	case w.operand:
	case start == "" && strings.HasPrefix(value, "-"):
		return errors.New(`cannot start with "-", as the program would take it for a flag; write a file of such a name as ./-name`)
	case namesFlag(start) && (value == "" || strings.Trim(value, "0123456789") != ""):
		return fmt.Errorf("must be a whole number, as anything else after %q would choose a flag", start)
	}
	return nil
}

// namesFlag reports whether text that follows start would be part of a flag's name, not its value.
func namesFlag(start string) bool {
	return start == "-" || strings.HasPrefix(start, "--") && !strings.Contains(start, "=")
}
