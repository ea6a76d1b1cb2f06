package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/textfile"
)

// formatFlag gives cmd a --format that takes one of formats, by default the first.
func formatFlag(cmd *cobra.Command, formats ...string) *string {
	c := &choice{value: formats[0], allowed: formats}
	cmd.Flags().Var(c, "format", "the form of the output")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return &c.value
}

type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if value = strings.ToLower(value); !slices.Contains(c.allowed, value) {
		return textfile.Unknown("format", value, c.allowed)
	}
	c.value = value
	return nil
}
