package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/textfile"
)

var helpGroups = []struct{ title, commands string }{
	{"Use tools:", "init tools call run resume runs"},
	{"Serve and mount over MCP:", "serve tokens lock login"},
	{"Govern calls:", "approvals audit console"},
	{"Get the right tool picked:", "lint eval search check"},
}

// arrangeHelp groups the commands, and adds help and completion.
func arrangeHelp(root *cobra.Command) {
	for _, group := range helpGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(strings.Fields(group.commands), cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Short, cmd.Example = "Print a completion script for a shell", "  toolcrib completion bash --help   # says where to put it"
			bash, _, _ := cmd.Find([]string{"bash"}) // cobra has just added it
			bash.Long, bash.PostRun = bashHelp, func(cmd *cobra.Command, _ []string) { cmd.Print(bashAlone) }
		case "help":
			cmd.Use, cmd.Short, cmd.Long, cmd.Example = "help [COMMAND]", "Explain a command", "", "  toolcrib help approvals approve"
			cmd.Run, cmd.RunE = nil, func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args) // rest holds what it did not find
				if len(rest) > 0 {
					return &exitError{exitUsage, unknownCommand(topic, rest[0])}
				}
				topic.InitDefaultHelpFlag()
				return topic.Help()
			}
		}
	}
}

// explainArgs has a command answer wrong arguments in the words of its usage line, and a
// group of commands answer none with its help.
func explainArgs(cmd *cobra.Command) {
	if cmd.RunE == nil {
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	accept := cmd.Args
	if accept == nil {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err, wanted := accept(cmd, args), strings.Fields(cmd.Use)[1:]
		switch {
		case err == nil || !strings.Contains(err.Error(), "arg(s)") && !strings.HasPrefix(err.Error(), "unknown command"):
			return err // it is not one of cobra's
		case len(args) == 0:
			return fmt.Errorf("%s is missing", strings.TrimRight(wanted[0], ".…"))
		case cmd.HasSubCommands():
			return unknownCommand(cmd, args[0])
		}
		return fmt.Errorf("%q is an argument too many; the usage is: %s", args[len(args)-1], cmd.UseLine())
	}
}

func unknownCommand(parent *cobra.Command, name string) error {
	var names []string
	for _, cmd := range parent.Commands() {
		names = append(names, cmd.Name())
	}
	return textfile.Unknown("command", name, names)
}
