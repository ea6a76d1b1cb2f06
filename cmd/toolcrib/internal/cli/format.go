package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/textfile"
)

// formatFlag gives cmd a --format that takes one of formats, by default the first.
func formatFlag(cmd *cobra.Command, formats ...string) *string {
	format := formats[0]
	choiceFlag(cmd, &format, "format", "the form of the output", formats...)
	return &format
}

// choiceFlag gives cmd a flag that takes one of some words. Its default is what value holds.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	cmd.Flags().Var(&choice{value, allowed}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

type choice struct {
	value   *string
	allowed []string
}

func (c *choice) String() string { return *c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if *c.value = strings.ToLower(value); !slices.Contains(c.allowed, *c.value) {
		return textfile.Unknown("value", value, c.allowed)
	}
	return nil
}
