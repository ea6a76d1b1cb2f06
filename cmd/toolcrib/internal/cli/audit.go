package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/store"
)

// defaultAuditLimit is the number of records shown as text, unless --limit says otherwise.
const defaultAuditLimit = 50

func init() { register(auditCommand) }

func auditCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Read the record of every call",
		Long: `Read the audit trail. It has a record of every call, and of events such as verdicts.
A filter that is about calls, such as --tool or --caller, leaves the events out.`,
		Example: `  toolcrib audit --tool refund --since 24h
  toolcrib audit --follow --format json
  toolcrib audit --after 1200 --format json
  toolcrib audit summary --since 7d
  toolcrib audit verify
  toolcrib audit prune --before 90d`,
		Args: cobra.NoArgs,
	}
	query := auditFlags(cmd)
	format := formatFlag(cmd, "text", "json", "jsonl")
	limit := cmd.Flags().UintP("limit", "n", 0, "only the newest `N` records; 0 is all (default 50 as text, all as JSON)")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing new records until interrupted")
	after := cmd.Flags().Uint64("after", 0, "only the records after this `SEQ`; --limit then keeps the oldest")
	var event string
	choiceFlag(cmd, &event, "event", "only calls, or only events of one `KIND`", append([]string{onlyCalls}, auditEvents...)...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		asText := *format == "text"
		query.Event = selectedEvent(event, query)
		query.After = int64(min(*after, math.MaxInt64))
		query.Oldest = cmd.Flags().Changed("after")
		limitedByDefault := asText && !cmd.Flags().Changed("limit") && !query.Oldest
		query.Limit = int(min(*limit, math.MaxInt32))
		if limitedByDefault {
			query.Limit = defaultAuditLimit
		}
		return a.withTrail(ctx, func(crib *config.Crib) error {
			if err := a.notePrunedAfter(ctx, crib, query.After); err != nil {
				return err
			}
			printer := &trailPrinter{out: a.stdout, crib: crib, asText: asText, inSequence: query.Oldest}
			if *follow {
				return printer.follow(ctx, *query)
			}
			if err := printer.print(ctx, *query); err != nil {
				return err
			}
			if asText && printer.printed == 0 {
				a.reportNoCalls(crib)
			}
			if limitedByDefault && printer.printed == defaultAuditLimit {
				a.stderr.printf("These are the newest %d; --limit 0 shows all.\n", printer.printed)
			}
			return nil
		})
	}
	cmd.AddCommand(a.auditSummary(), a.auditPrograms(), a.auditPrune(), a.auditVerify(), a.auditReseal(), a.auditExport())
	return cmd
}

const onlyCalls = "call"

var auditEvents = asStrings(toolcrib.EventVerdict, toolcrib.EventGrant, toolcrib.EventToken, toolcrib.EventReload,
	toolcrib.EventPrune, toolcrib.EventForget, toolcrib.EventReseal, toolcrib.EventCredential)

// selectedEvent returns a query's Event, given --event and the other filters.
func selectedEvent(flag string, q *toolcrib.AuditQuery) toolcrib.AuditEvent {
	aboutCalls := cmp.Or(q.Tool, q.Caller, q.Run, q.Door, q.Outcome, q.Approver, string(q.Decision)) != ""
	switch {
	case flag == onlyCalls, flag == "" && aboutCalls:
		return ""
	case flag == "":
		return toolcrib.AnyEvent
	}
	return toolcrib.AuditEvent(flag)
}

// asOperator returns a context whose changes the trail ascribes to the user of this process.
func asOperator(ctx context.Context) context.Context {
	return toolcrib.WithCaller(ctx, toolcrib.Caller{ID: osUser()})
}

// withTrail is withStore, but first audits the calls that have expired, or died with their process.
func (a *app) withTrail(ctx context.Context, use func(*config.Crib) error) error {
	return a.withStore(ctx, func(crib *config.Crib) error {
		if err := crib.Flush(ctx); err != nil {
			a.log.Warn("the audit trail may be behind", "error", err) // a full disk must not stop pruning
		}
		return use(crib)
	})
}

// notePrunedAfter tells someone who reads on from a seq that they have fallen behind pruning.
func (a *app) notePrunedAfter(ctx context.Context, crib *config.Crib, seq int64) error {
	if seq == 0 {
		return nil
	}
	next, err := crib.Store().Audit(ctx, toolcrib.AuditQuery{Event: toolcrib.AnyEvent, After: seq, Oldest: true, Limit: 1})
	if len(next) > 0 && next[0].Seq > seq+1 {
		a.stderr.printf("The records between %d and %d were pruned.\n", seq, next[0].Seq)
	}
	return err
}

func (a *app) reportNoCalls(crib *config.Crib) {
	a.stderr.printf("No calls match in %s.%s\n", term.Line(crib.DB().String()), storeHint(crib))
}

// roundDuration rounds a duration to three digits.
func roundDuration(d time.Duration) string {
	step := time.Nanosecond
	for d/step >= 1000 {
		step *= 10
	}
	return d.Round(step).String()
}

func (a *app) auditSummary() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "summary",
		Short:   "Total the calls, errors and latency of each tool",
		Example: "  toolcrib audit summary --since 7d",
		Args:    cobra.NoArgs,
	}
	query := auditFlags(cmd)
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withTrail(cmd.Context(), func(crib *config.Crib) error {
			tools, err := crib.DB().Summary(cmd.Context(), *query)
			if err != nil {
				return err
			}
			if *format == "json" {
				return a.stdout.json(map[string][]store.ToolSummary{"tools": nonNil(tools)})
			}
			if len(tools) == 0 {
				a.reportNoCalls(crib)
				return nil
			}
			table := a.stdout.table("TOOL", "CALLS", "P50", "P99", "ERRORS")
			for _, t := range tools {
				table.Row(t.Tool, strconv.Itoa(t.Calls), roundDuration(t.P50), roundDuration(t.P99), errorCounts(t.Errors))
			}
			return table.Print(a.stdout)
		})
	}
	return cmd
}

// errorCounts lists counts by kind, as in "2 internal, 1 not_found".
func errorCounts(byKind map[string]int) string {
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		counts = append(counts, fmt.Sprint(byKind[kind], " ", kind))
	}
	return cmp.Or(strings.Join(counts, ", "), "-")
}

func (a *app) auditPrograms() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "programs",
		Short:   "Rank the programs that shell commands start, to see which deserve a tool",
		Example: "  toolcrib audit programs --since 7d",
		Args:    cobra.NoArgs,
	}
	query := auditFlags(cmd)
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withTrail(cmd.Context(), func(crib *config.Crib) error {
			programs, err := crib.DB().Programs(cmd.Context(), *query)
			if err != nil {
				return err
			}
			if *format == "json" {
				return a.stdout.json(map[string][]store.ProgramCount{"programs": nonNil(programs)})
			}
			table := a.stdout.table("CALLS", "PROGRAM")
			for _, p := range programs {
				table.Row(strconv.Itoa(p.Calls), p.Program)
			}
			return table.Print(a.stdout)
		})
	}
	return cmd
}

func (a *app) auditPrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prune --before TIME",
		Short:   "Delete old audit records",
		Example: "  toolcrib audit prune --before 90d",
		Args:    cobra.NoArgs,
	}
	before := beforeFlag(cmd, "delete the records from before this age or time, such as 90d or 2027-01-31")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if before.After(time.Now()) {
			return usagef("--before %s is in the future; --before 0s deletes every record", localTime(*before))
		}
		return a.withTrail(cmd.Context(), func(crib *config.Crib) error {
			pruned, err := crib.PruneAudit(asOperator(cmd.Context()), *before)
			a.stderr.printf("Audit records deleted: %d.\n", pruned)
			if exporters, _ := crib.Exporters(); len(exporters) > 0 {
				a.stderr.printf("Records that are yet to be exported are kept.\n")
			}
			return err
		})
	}
	return cmd
}

// auditFlags gives cmd the filters of the audit trail.
func auditFlags(cmd *cobra.Command) *toolcrib.AuditQuery {
	q := &toolcrib.AuditQuery{}
	flags := cmd.Flags()
	flags.StringVar(&q.Tool, "tool", "", "only calls to the tool of this `NAME`")
	flags.StringVar(&q.Caller, "caller", "", "only calls by the caller with this `ID`")
	flags.StringVar(&q.Run, "run", "", "only calls in the run with this `ID`")
	flags.StringVar(&q.Door, "door", "", "only calls that came through this `DOOR`")
	flags.StringVar(&q.Approver, "approver", "", "only calls that were decided by the approver with this `ID`")
	choiceFlag(cmd, (*string)(&q.Decision), "decision", "only calls that policy decided so", "allow", "ask", "deny")
	choiceFlag(cmd, &q.Outcome, "outcome", "only calls with this `OUTCOME`: ok, or a kind of failure",
		toolcrib.OutcomeOK,
		toolcrib.OutcomeQuestion,
		string(toolcrib.InvalidInput),
		string(toolcrib.NotFound),
		string(toolcrib.PermissionDenied),
		string(toolcrib.TransientFailure),
		string(toolcrib.OutcomeUnknown),
		string(toolcrib.Internal),
	)
	timeRangeFlags(cmd, &q.Since, &q.Until, "calls")
	return q
}
