package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func newRoot() *cobra.Command {
	return (&app{stdout: newStream(os.Stdout, nil), stderr: newStream(os.Stderr, nil)}).root()
}

func TestEveryCommandHasHelpOfOneForm(t *testing.T) {
	lowerCase := regexp.MustCompile(`(?m)^ +(-\w, )?--[\w-]+ [a-z=A]+  `)
	walk(newRoot(), func(cmd *cobra.Command) {
		if cmd.Parent().Name() == "completion" {
			return
		}
		if cmd.Short == "" || strings.HasSuffix(cmd.Short, ".") || !strings.HasPrefix(cmd.Example, "  ") {
			t.Errorf("%s needs a summary with no full stop, and an indented example", cmd.CommandPath())
		}
		for _, flag := range lowerCase.FindAllString(cmd.LocalFlags().FlagUsages(), -1) {
			t.Errorf("%s: name the value in capitals: %s", cmd.CommandPath(), strings.TrimSpace(flag))
		}
		examples, err := syntax.NewParser().Parse(strings.NewReader(cmd.Example), cmd.CommandPath())
		if err != nil {
			t.Fatal(err)
		}
		for node := range syntax.Preorder(examples) {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "toolcrib" {
				if err := accepts(call.Args[1:]); err != nil {
					t.Errorf("an example of %s: %v", cmd.CommandPath(), err)
				}
			}
		}
	})
}

func accepts(words []*syntax.Word) error {
	args, err := expand.Fields(nil, words...)
	if err != nil {
		return err
	}
	cmd, args, err := newRoot().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
