package cli

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/transcript"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/term"
)

func init() { register(runsCommand) }

// callerFlag gives cmd a --caller, and returns what puts it in a context.
func callerFlag(cmd *cobra.Command) func(context.Context) context.Context {
	id := cmd.Flags().String("caller", toolcrib.LocalCaller, "the `ID` of the caller whom the run belongs to")
	return func(ctx context.Context) context.Context { return toolcrib.WithCaller(ctx, toolcrib.Caller{ID: *id}) }
}

func runsCommand(a *app) *cobra.Command {
	cmd := runsListCommand(a)
	cmd.Use, cmd.Short = "runs", "List, show and delete stored runs"
	cmd.Example = "  toolcrib runs\n  toolcrib runs show ticket-42"
	cmd.AddCommand(runsListCommand(a), runsShowCommand(a), runsDeleteCommand(a))
	return cmd
}

func runsListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the runs of all callers, the latest first", Example: "  toolcrib runs list --format json", Args: cobra.NoArgs}
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withCrib(cmd.Context(), &config.OpenOptions{StoreOnly: true}, func(crib *config.Crib) error {
			runs, err := agent.ListAll(cmd.Context(), crib.Crib)
			switch {
			case err != nil:
				return err
			case *format == "json":
				return a.stdout.json(map[string][]*agent.Run{"runs": runs})
			case len(runs) == 0:
				a.stderr.printf("There are no runs.%s\n", storeHint(crib))
				return nil
			}
			table := a.stdout.table("RUN", "CALLER", "STATUS", "TURNS", "UPDATED", "FIRST MESSAGE")
			for _, r := range runs {
				table.Row(r.ID, r.Caller, string(r.Status), strconv.Itoa(r.Turns), r.Updated.Local().Format(time.DateTime), r.Title)
			}
			return table.Print(a.stdout)
		})
	}
	return cmd
}

func runsShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "show RUN", Short: "Show a run's conversation", Example: "  toolcrib runs show ticket-42", Args: cobra.ExactArgs(1)}
	format, caller := formatFlag(cmd, "text", "json"), callerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := caller(cmd.Context())
		return a.withCrib(ctx, &config.OpenOptions{StoreOnly: true}, func(crib *config.Crib) error {
			run, err := agent.Load(ctx, crib.Crib, args[0])
			if err != nil {
				return err
			}
			messages, err := agent.Messages(ctx, crib.Crib, run.ID)
			if err != nil {
				return err
			}
			if *format == "json" {
				return a.stdout.json(struct {
					*agent.Run
					Messages []json.RawMessage `json:"messages"`
				}{run, messages})
			}
			for _, step := range transcript.Of(messages) {
				a.stdout.printf("%s\n%s\n\n", a.stdout.color.Bold(term.Line(step.Label())), term.Safe(strings.TrimRight(step.Text, "\r\n")))
			}
			a.stdout.printf("%s · %s\n", run.Status, usageLine(run))
			if len(run.Pending) > 0 {
				a.printPending(run.Pending, a.resumeLine(run))
			}
			return nil
		})
	}
	return cmd
}

func runsDeleteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "delete RUN...", Short: "Delete runs and withdraw their approvals", Example: "  toolcrib runs delete ticket-42", Args: cobra.MinimumNArgs(1)}
	caller := callerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := caller(cmd.Context())
		return a.withCrib(ctx, &config.OpenOptions{StoreOnly: true}, func(crib *config.Crib) error {
			for _, id := range args {
				if err := agent.Delete(ctx, crib.Crib, id); err != nil {
					return err
				}
				a.stderr.printf("Deleted %s.\n", term.Line(id))
			}
			return nil
		})
	}
	return cmd
}
