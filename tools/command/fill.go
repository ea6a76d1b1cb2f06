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
		if !g.enabled(input) {
			continue
		}
		before := len(argv)
		for _, values := range g.repetitions(input) {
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

// enabled reports whether the group's condition holds, if it has one.
func (g group) enabled(input *jsontree.Value) bool {
	if g.when == "" {
		return true
	}
	value := template.Lookup(input, g.when)
	isFalse := value.Is(jsontree.Bool) && !value.True()
	return value != nil && !isFalse
}

// repetitions returns the values for each time that the group appears.
func (g group) repetitions(input *jsontree.Value) []*jsontree.Value {
	for _, w := range g.words {
		if len(w.Template) == 0 {
			continue
		}
		name := w.Template[len(w.Template)-1].Name
		list := template.Lookup(input, name)
		repeatable := w.Sole() != "" || strings.HasPrefix(w.Template[0].Text, "-")
		if name == "" || !list.Is(jsontree.Array) || !repeatable {
			continue
		}
		repetitions := make([]*jsontree.Value, len(list.Items))
		for i, item := range list.Items {
			// The first member of a name wins, and a whole name wins over a path.
			members := append([]jsontree.Member{{Key: name, Value: item}}, input.Members...)
			repetitions[i] = &jsontree.Value{Kind: jsontree.Object, Members: members}
		}
		return repetitions
	}
	return []*jsontree.Value{input}
}

func (g group) fill(input *jsontree.Value) ([]string, error) {
	var words []string
	for _, w := range g.words {
		var text strings.Builder
		for _, part := range w.Template {
			value, err := template.Template{part}.Fill(input, func(v *jsontree.Value) (string, error) {
				return template.Text(v), w.check(text.String(), part.Name, v)
			})
			if err != nil {
				return nil, err
			}
			text.WriteString(value)
		}
		startsWithInput := len(w.Template) > 1 && w.Template[0].Name != "" && !w.isEnum(w.Template[0].Name)
		if startsWithInput && !w.operand && strings.HasPrefix(text.String(), "-") {
			return nil, fmt.Errorf("%s: cannot be empty, as the argument would become a flag", w.Template[0].Name)
		}
		words = append(words, text.String())
	}
	return words, nil
}

// check checks a value that is to follow the given start of its word.
func (w word) check(start, name string, v *jsontree.Value) error {
	value := template.Text(v)
	switch {
	case strings.ContainsRune(value, 0):
		return errors.New("cannot hold a NUL character")
	case w.isEnum(name):
		return nil
	case w.code && !safeInScript(value):
		return errors.New("may hold only letters, digits, _, . and an inner -, as it becomes part of a script")
	case w.operand:
		return nil
	case start == "" && strings.HasPrefix(value, "-"):
		return errors.New(`cannot start with "-", as the program would take it for a flag; ` +
			`write a file of such a name as ./-name`)
	case namesFlag(start) && (value == "" || strings.Trim(value, "0123456789") != ""):
		return fmt.Errorf("must be a whole number, as anything else after %q would choose a flag", start)
	}
	return nil
}

// namesFlag reports whether text that follows start would be part of a flag's name, not its value.
func namesFlag(start string) bool {
	return start == "-" || strings.HasPrefix(start, "--") && !strings.Contains(start, "=")
}

func safeInScript(value string) bool {
	unsafe := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}
	return !strings.HasPrefix(value, "-") && !strings.ContainsFunc(value, unsafe)
}
