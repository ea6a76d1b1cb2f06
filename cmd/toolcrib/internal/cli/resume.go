package cli

import (
	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/config"
)

func init() { register(resumeCommand) }

func resumeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume RUN",
		Short: "Go on with a stored run",
		Long: `Go on with a run that waited for approval or a result, reached a limit or was
interrupted, with the tools and system prompt that it started with. To add a
message to a run, use: toolcrib run --id RUN PROMPT`,
		Example: "  toolcrib resume ticket-42\n  toolcrib resume ticket-42 --wait",
		Args:    cobra.ExactArgs(1),
	}
	l := loopFlags(a, cmd)
	caller := callerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l.id = args[0]
		ctx := caller(cmd.Context())
		return l.with(ctx, func(*config.Crib) error { return l.advance(ctx, nil) })
	}
	return cmd
}
