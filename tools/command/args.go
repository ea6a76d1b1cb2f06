package command

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/shellscan"
	"github.com/toolcrib/toolcrib/internal/template"
)

// An Arg is one argument, or several that stand or fall together, such as "-n" and "{count}".
//
// It is left out if the value of a placeholder is absent. It is repeated for
// each item of an array that makes up a whole word or ends a flag.
type Arg struct {
	Words []string
	// If, when set, names an input without which the Arg is left out, as it is when that input is false.
	If string
}

// Args makes an [Arg] of each word.
func Args(words ...string) []Arg {
	args := make([]Arg, len(words))
	for i, w := range words {
		args[i].Words = []string{w}
	}
	return args
}

type group struct {
	words []word
	when  string
	// flag is set if leaving the group out could hand the next argument to the flag before it.
	flag string
}

type word struct {
	template.Template
	operand bool // follows --, so it may start with a dash
	code    bool // is read by a shell or interpreter
	// chosen holds the names whose values the author has listed, which are safe anywhere.
	chosen func(name string) bool
}

// forwarders hand what follows -- to another program, or read flags there all the same.
var forwarders = strings.Fields(`npm npx pnpm yarn bun deno node cargo go dotnet uv poetry bundle kubectl docker podman
	env sudo doas timeout nice nohup xargs find ssh`)

// stand stands for a value while the command is examined.
const stand = "INPUT\u2063"

func compile(spec Spec, inputSchema []byte) ([]group, error) {
	if len(spec.Command) == 0 || len(spec.Command[0].Words) == 0 || spec.Command[0].Words[0] == "" || spec.Command[0].If != "" {
		return nil, errors.New("it must start with a program")
	}
	compiled, err := schema.Adapt(inputSchema)
	if err != nil {
		return nil, fmt.Errorf("the input schema: %w", err)
	}
	root := compiled.Normal()
	chosen := func(name string) bool { return root.Get("properties").Get(name).Get("enum") != nil }
	// Windows hands the arguments of a batch file to its shell.
	path, _ := proc.Spec{Argv: spec.Command[0].Words, Dir: spec.Dir, Env: spec.Env}.LookPath()
	batch := slices.Contains([]string{".bat", ".cmd"}, strings.ToLower(filepath.Ext(path)))

	var line []group
	var argv []string
	operands := false
	for i, arg := range spec.Command {
		g := group{when: arg.If}
		if arg.If != "" {
			if err := (template.Template{{Name: arg.If}}).Check(root); err != nil {
				return nil, fmt.Errorf("the condition %s is not a property of the input schema", arg.If)
			}
		}
		if i > 0 && i+1 < len(spec.Command) && arg.If == "" && len(arg.Words) == 1 && !operands && !strings.HasPrefix(arg.Words[0], "-") {
			if last := argv[len(argv)-1]; strings.HasPrefix(last, "-") && !strings.Contains(last, "=") && !strings.Contains(last, stand) {
				g.flag = last
			}
		}
		for _, text := range arg.Words {
			w := word{Template: template.Parse(text), operand: operands, code: batch || shellscan.IsCode(argv), chosen: chosen}
			if err := w.Check(root); err != nil {
				return nil, err
			}
			sample := ""
			for _, part := range w.Template {
				if sample += part.Text; part.Name != "" {
					sample += stand
				}
			}
			if len(argv) == 0 && len(w.Names()) > 0 || !batch && w.code && w.Sole() != "" && !chosen(w.Sole()) && argv[0] != "ssh" {
				return nil, fmt.Errorf("%s would let the input choose what runs; for that, use the bash tool, which has a sandbox", text)
			}
			operands = operands || text == "--" && arg.If == "" && len(arg.Words) == 1 && len(argv) > 0 && !slices.Contains(forwarders, filepath.Base(argv[0]))
			g.words, argv = append(g.words, w), append(argv, sample)
		}
		line = append(line, g)
	}
	if slices.ContainsFunc(shellscan.Programs(argv), func(p string) bool { return strings.Contains(p, stand) }) {
		return nil, fmt.Errorf("%s would start a program that the input chooses; for that, use the bash tool, which has a sandbox", argv[0])
	}
	return line, nil
}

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
