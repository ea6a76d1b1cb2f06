package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/store"
)

const (
	auditPage    = 2048 // records read at once
	auditDefault = 50   // records shown as text, unless --limit says otherwise
	followPause  = 250 * time.Millisecond
	flushPause   = 2 * time.Second // how often a follower looks for expired approvals and dead calls
)

func init() { register(auditCommand) }

func auditCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "Read the record of every call", Args: cobra.NoArgs,
		Example: `  toolcrib audit --tool refund --since 24h
  toolcrib audit --follow --format json
  toolcrib audit summary --since 7d
  toolcrib audit prune --before 90d`,
	}
	query, format := auditFlags(cmd), formatFlag(cmd, "text", "json", "jsonl")
	limit := cmd.Flags().UintP("limit", "n", 0, "only the newest `N` records; 0 is all (default 50 as text, all as JSON)")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing new records until interrupted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query.Limit = int(min(*limit, 1<<31-1))
		asText := *format == "text"
		cropped := !cmd.Flags().Changed("limit") && asText
		if cropped {
			query.Limit = auditDefault
		}
		return a.withTrail(cmd.Context(), func(crib *config.Crib) error {
			shown, err := a.printTrail(cmd.Context(), crib, *query, asText, *follow)
			switch {
			case err != nil || *follow || !asText:
			case shown == 0:
				a.stderr.printf("No calls match in %s.%s\n", term.Line(crib.DB().String()), storeHint(crib))
			case cropped && shown == auditDefault:
				a.stderr.printf("These are the newest %d; --limit 0 shows all.\n", shown)
			}
			return err
		})
	}
	cmd.AddCommand(a.auditSummary(), a.auditPrograms(), a.auditPrune())
	return cmd
}

// withTrail first audits the calls that have expired, or died with their process.
func (a *app) withTrail(ctx context.Context, use func(*config.Crib) error) error {
	return a.withStore(ctx, func(crib *config.Crib) error {
		if err := crib.Flush(ctx); err != nil {
			a.log.Warn("the audit trail may be behind", "error", err) // a full disk must not stop pruning
		}
		return use(crib)
	})
}

// printTrail prints page by page, so that memory does not grow with the trail.
func (a *app) printTrail(ctx context.Context, crib *config.Crib, q toolcrib.AuditQuery, asText, follow bool) (shown int, err error) {
	if q.Limit == 0 {
		q.Limit, q.Oldest = auditPage, true
	}
	for flushed := time.Now(); ; {
		if follow && time.Since(flushed) > flushPause {
			_ = crib.Flush(ctx) // as in withTrail, which has warned if this fails
			flushed = time.Now()
		}
		var newest, records []toolcrib.AuditRecord
		if follow { // so that what did not match is not searched again
			newest, err = crib.DB().Audit(ctx, toolcrib.AuditQuery{After: q.After, Limit: 1})
		}
		if err == nil {
			records, err = crib.DB().Audit(ctx, q)
		}
		if follow && ctx.Err() != nil {
			return shown, nil
		} else if err != nil {
			return shown, err
		}
		for _, r := range records {
			if !asText {
				err = a.stdout.jsonLine(r)
			} else {
				err = a.printRecord(r, shown == 0)
			}
			if shown, q.After = shown+1, r.Seq; err != nil {
				return shown, err
			}
		}
		more := q.Oldest && len(records) == q.Limit
		if !more && !follow {
			return shown, nil
		}
		if q.Limit, q.Oldest = auditPage, true; !more {
			for _, r := range newest {
				q.After = max(q.After, r.Seq)
			}
			select {
			case <-time.After(followPause):
			case <-ctx.Done():
			}
		}
	}
}

// printRecord uses fixed widths, so that records which come later still line up.
func (a *app) printRecord(r toolcrib.AuditRecord, first bool) error {
	const layout = "%-19s  %-10s  %-20s  %-14s  %-17s  %8s  %s"
	if first {
		a.stdout.printf("%s\n", a.stdout.color.Dim(fmt.Sprintf(layout, "TIME", "CALLER", "TOOL", "DECISION", "OUTCOME", "TOOK", "INPUT")))
	}
	decision := cmp.Or(string(r.Decision), "-")
	if r.Approver != "" {
		decision += " (" + r.Approver + ")"
	}
	line := term.Line(fmt.Sprintf(layout, localTime(r.Time), r.Caller, r.Tool, decision, r.Outcome, briefly(r.Duration), cut.Short(string(r.Input), 200)))
	if r.Outcome != toolcrib.OutcomeOK {
		line = a.stdout.color.Red(line)
	}
	_, err := fmt.Fprintln(a.stdout, line)
	return err
}

// briefly rounds a duration to three digits.
func briefly(d time.Duration) string {
	step := time.Nanosecond
	for d/step >= 1000 {
		step *= 10
	}
	return d.Round(step).String()
}

func (a *app) auditSummary() *cobra.Command {
	cmd := &cobra.Command{Use: "summary", Short: "Total the calls, errors and latency of each tool", Args: cobra.NoArgs}
	cmd.Example = "  toolcrib audit summary --since 7d"
	query, format := auditFlags(cmd), formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withTrail(cmd.Context(), func(crib *config.Crib) error {
			tools, err := crib.DB().Summary(cmd.Context(), *query)
			if err != nil {
				return err
			} else if *format == "json" {
				return a.stdout.json(map[string][]store.ToolSummary{"tools": append([]store.ToolSummary{}, tools...)})
			} else if len(tools) == 0 {
				a.stderr.printf("No calls match in %s.%s\n", term.Line(crib.DB().String()), storeHint(crib))
				return nil
			}
			table := a.stdout.table("TOOL", "CALLS", "P50", "P99", "ERRORS")
			for _, t := range tools {
				var kinds []string
				for _, kind := range slices.Sorted(maps.Keys(t.Errors)) {
					kinds = append(kinds, fmt.Sprint(t.Errors[kind], " ", kind))
				}
				table.Row(t.Tool, strconv.Itoa(t.Calls), briefly(t.P50), briefly(t.P99), cmp.Or(strings.Join(kinds, ", "), "-"))
			}
			return table.Print(a.stdout)
		})
	}
	return cmd
}

func (a *app) auditPrograms() *cobra.Command {
	cmd := &cobra.Command{Use: "programs", Short: "Rank the programs that shell commands start, to see which deserve a tool", Args: cobra.NoArgs}
	cmd.Example = "  toolcrib audit programs --since 7d"
	query, format := auditFlags(cmd), formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withTrail(cmd.Context(), func(crib *config.Crib) error {
			programs, err := crib.DB().Programs(cmd.Context(), *query)
			if err != nil {
				return err
			} else if *format == "json" {
				return a.stdout.json(map[string][]store.ProgramCount{"programs": append([]store.ProgramCount{}, programs...)})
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
	cmd := &cobra.Command{Use: "prune --before TIME", Short: "Delete old audit records", Args: cobra.NoArgs}
	cmd.Example = "  toolcrib audit prune --before 90d"
	var before time.Time
	cmd.Flags().Var(&moment{&before}, "before", "delete the records from before this age or time, such as 90d or 2027-01-31")
	_ = cmd.MarkFlagRequired("before") // the flag exists
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if before.After(time.Now()) {
			return usagef("--before %s is in the future; --before 0s deletes every record", localTime(before))
		}
		return a.withTrail(cmd.Context(), func(crib *config.Crib) error {
			pruned, err := crib.DB().Prune(cmd.Context(), before)
			a.stderr.printf("Audit records deleted: %d.\n", pruned)
			return err
		})
	}
	return cmd
}
