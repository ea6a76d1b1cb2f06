package cli

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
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
	cmd.Use = "runs"
	cmd.Short = "List, show, follow, stop and delete stored runs"
	cmd.Example = `  toolcrib runs
  toolcrib runs show ticket-42
  toolcrib runs watch ticket-42
  toolcrib runs prune --before 90d`
	cmd.AddCommand(runsWatchCommand(a), runsCancelCommand(a))
	cmd.AddCommand(runsListCommand(a), runsShowCommand(a), runsDeleteCommand(a), runsPruneCommand(a))
	cmd.AddCommand(runsForkCommand(a), runsRefreshCommand(a), runsFilesCommand(a))
	return cmd
}

// withRuns is withStore, but accepts a store in memory, which simply has no runs.
func (a *app) withRuns(ctx context.Context, use func(*config.Crib) error) error {
	return a.withCrib(ctx, &config.OpenOptions{StoreOnly: true}, use)
}

func runsListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the runs of all callers, the latest first",
		Example: "  toolcrib runs list --format json\n  toolcrib runs list --status waiting --since 24h",
		Args:    cobra.NoArgs,
	}
	var query agent.RunQuery
	flags := addListFlags(cmd, "newest")
	status := anyStatus
	choiceFlag(cmd, &status, "status", "only runs with this status", append(asStrings(agent.Statuses()...), anyStatus)...)
	cmd.Flags().StringVar(&query.Caller, "caller", "", "only runs of the caller with this `ID`")
	timeRangeFlags(cmd, &query.Since, &query.Until, "runs last changed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if status != anyStatus {
			query.Status = agent.Status(status)
		}
		none := "No runs match."
		if query == (agent.RunQuery{}) {
			none = "There are no runs."
		}
		query.Oldest = flags.oldestFirst()
		return a.withRuns(cmd.Context(), func(crib *config.Crib) error {
			runs := list[*agent.Run]{
				key: "runs",
				page: func(cursor string, limit int) (toolcrib.Page[*agent.Run], error) {
					query.Cursor = cursor
					query.Limit = limit
					return agent.ListRuns(cmd.Context(), crib.Crib, query)
				},
				header: []string{"RUN", "CALLER", "STATUS", "TURNS", "UPDATED", "FIRST MESSAGE"},
				row: func(r *agent.Run) []string {
					return []string{r.ID, r.Caller, string(r.Status), strconv.Itoa(r.Turns), localTime(r.Updated), r.Title}
				},
				none: none + storeHint(crib),
			}
			return runs.print(a, flags)
		})
	}
	return cmd
}

func runsShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show RUN",
		Short:   "Show a run's conversation",
		Example: "  toolcrib runs show ticket-42",
		Args:    cobra.ExactArgs(1),
	}
	format := formatFlag(cmd, "text", "json")
	caller := callerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := caller(cmd.Context())
		return a.withRuns(ctx, func(crib *config.Crib) error {
			transcript, err := agent.LoadTranscript(ctx, crib.Crib, args[0])
			if err != nil {
				return err
			}
			run := transcript.Run
			if *format == "json" {
				messages, err := agent.Messages(ctx, crib.Crib, run.ID)
				if err != nil {
					return err
				}
				return a.stdout.json(struct {
					*agent.Run
					Messages   []json.RawMessage         `json:"messages"`
					Transcript []agent.TranscriptMessage `json:"transcript"`
				}{run, messages, transcript.Messages})
			}
			a.printTranscript(transcript)
			a.stdout.printf("%s · %s\n", statusLine(run), usageLine(run))
			if len(run.Pending)+len(run.Deferred) > 0 {
				a.printDeferred(run.Deferred)
				a.printPending(run.Pending, a.resumeLine(run))
			}
			return nil
		})
	}
	return cmd
}

func runsDeleteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete RUN...",
		Short:   "Delete runs and withdraw their approvals",
		Example: "  toolcrib runs delete ticket-42",
		Args:    cobra.MinimumNArgs(1),
	}
	caller := callerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := caller(cmd.Context())
		return a.withRuns(ctx, func(crib *config.Crib) error {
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

func runsPruneCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune --before TIME",
		Short: "Delete the old runs of all callers",
		Long: `Delete the runs of all callers that were last changed before a time. A run that is
running, or that waits for a pending approval, is left. The audit trail stays.`,
		Example: "  toolcrib runs prune --before 90d",
		Args:    cobra.NoArgs,
	}
	before := beforeFlag(cmd, "delete the runs last changed before this age or time, such as 90d or 2027-01-31")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if before.After(time.Now()) {
			return usagef("--before %s is in the future; --before 0s deletes runs of any age", localTime(*before))
		}
		return a.withStore(cmd.Context(), func(crib *config.Crib) error {
			pruned, err := pruneRuns(asOperator(cmd.Context()), crib, *before)
			a.stderr.printf("Runs deleted: %d.\n", pruned)
			return err
		})
	}
	return cmd
}
