package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

func init() { register(approvalsCommand) }

func approvalsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "Decide the calls that wait for a person",
		Example: `  toolcrib approvals list
  toolcrib approvals approve apr_5f0c2a9e41b7d386`,
	}
	cmd.AddCommand(a.approvalsList(), a.approvalsShow(), a.approvalsApprove(), a.approvalsDeny())
	cmd.AddCommand(a.approvalsGrants(), a.approvalsRevoke())
	return cmd
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func (a *app) approvalsShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show an approval with its whole input",
		Args:    cobra.ExactArgs(1),
		Example: "  toolcrib approvals show apr_5f0c2a9e41b7d386",
	}
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withStore(cmd.Context(), func(crib *config.Crib) error {
			p, err := crib.Approval(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if *format == "json" {
				return a.stdout.json(p)
			}
			printApproval(a.stdout, p)
			printDetail(a.stdout, "status", string(p.Status))
			printDetail(a.stdout, "run", p.Run)
			printDetail(a.stdout, "asked", localTime(p.Created))
			printDetail(a.stdout, "expires", localTime(p.Expires))
			if !p.Decided.IsZero() {
				printDetail(a.stdout, "decided", localTime(p.Decided)+" by "+p.DecidedBy.Label())
			}
			printDetail(a.stdout, "note", p.Note)
			printDetail(a.stdout, "edited to", string(p.Edited))
			return nil
		})
	}
	return cmd
}

func (a *app) approvalsApprove() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a call run once, as it is or with edited input",
		Args:  cobra.ExactArgs(1),
		Example: `  toolcrib approvals approve apr_5f0c2a9e41b7d386
  toolcrib approvals approve apr_5f0c2a9e41b7d386 --input '{"order_id": "ord_8a31", "cents": 500}'`,
	}
	verdict := toolcrib.Verdict{Approved: true}
	format := verdictFlags(cmd, &verdict, "a `NOTE` that is kept with the approval")
	input := cmd.Flags().String("input", "", "run with this `JSON` instead; @FILE reads a file, and - stdin")
	forRun := cmd.Flags().Bool("for-run", false, "also allow the tool for the rest of the call's run")
	always := cmd.Flags().Bool("always", false, "also allow the tool for the call's caller, until revoked")
	cmd.MarkFlagsMutuallyExclusive("for-run", "always")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *forRun {
			verdict = verdict.ForRun()
		} else if *always {
			verdict = verdict.Always()
		}
		decide := func(crib *config.Crib) error { return a.decide(cmd.Context(), crib, args[0], verdict, *format) }
		if !cmd.Flags().Changed("input") {
			return a.withStore(cmd.Context(), decide)
		}
		edited, err := a.readInputFlag(cmd.Context(), *input)
		if err != nil {
			return err
		}
		if strings.TrimSpace(string(edited)) == "" {
			return usagef("--input is empty; give the whole new input as a JSON object")
		}
		verdict.Input = edited
		return a.withCrib(cmd.Context(), nil, decide) // the tools are started, to validate the edit
	}
	return cmd
}

// readInputFlag returns the flag's own text, that of a file for @FILE, or stdin for -.
func (a *app) readInputFlag(ctx context.Context, value string) ([]byte, error) {
	name, isFile := strings.CutPrefix(value, "@")
	if !isFile && name != textfile.Stdin {
		return []byte(value), nil
	}
	return textfile.Read(name, a.input(ctx), maxCallInput)
}

func (a *app) approvalsDeny() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "deny ID",
		Short:   "Refuse a call, or take back an approval whose call has not run",
		Args:    cobra.ExactArgs(1),
		Example: `  toolcrib approvals deny apr_5f0c2a9e41b7d386 --reason "It was refunded in May."`,
	}
	var verdict toolcrib.Verdict
	format := verdictFlags(cmd, &verdict, "a `TEXT` that tells the model why")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withStore(cmd.Context(), func(crib *config.Crib) error {
			return a.decide(cmd.Context(), crib, args[0], verdict, *format)
		})
	}
	return cmd
}

func verdictFlags(cmd *cobra.Command, verdict *toolcrib.Verdict, reasonHelp string) (format *string) {
	cmd.Flags().StringVar(&verdict.By.ID, "by", "", "the `NAME` of who decides (default: your user name)")
	cmd.Flags().StringSliceVar(&verdict.By.Groups, "group", nil,
		"a `GROUP` that you decide for, where a rule names approvers")
	cmd.Flags().StringVar(&verdict.Reason, "reason", "", reasonHelp)
	return formatFlag(cmd, "text", "json")
}

func (a *app) decide(ctx context.Context, crib *config.Crib, id string, verdict toolcrib.Verdict, format string) error {
	if verdict.By.ID == "" {
		verdict.By.ID = osUser()
	}
	err := crib.Decide(ctx, id, verdict)
	if errors.Is(err, toolcrib.ErrNotApprover) {
		return fmt.Errorf("%w\nAn approver gives their id with --by NAME, and their group with --group GROUP", err)
	}
	if err != nil {
		return err
	}
	p, err := crib.Approval(context.WithoutCancel(ctx), id)
	if err != nil {
		return err
	}
	if format == "json" {
		return a.stdout.json(p)
	}
	done := "Denied"
	if verdict.Approved {
		done = "Approved"
	}
	a.stderr.printf("%s %s (%s).\n", done, term.Line(p.Tool), p.ID)
	if verdict.Grant != "" {
		a.stderr.printf("Its other waiting calls are approved too, and later ones will not ask. To end that, see: %s\n", a.commandLine("approvals", "grants"))
	}
	isOwnRun := p.Run != "" && p.Caller.ID == toolcrib.LocalCaller
	switch {
	case isOwnRun && crib.ServesRuns():
		a.stderr.printf("The run goes on by itself if a server drives it, or else with:\n  %s\n", a.commandLine("resume", p.Run))
	case isOwnRun:
		a.stderr.printf("Go on with:\n  %s\n", a.commandLine("resume", p.Run))
	case p.Run != "":
		a.stderr.printf("The run %s goes on by itself if a server drives it, or else when %s resumes it.\n", term.Line(p.Run), term.Line(p.Caller.Label()))
	case verdict.Approved:
		a.stderr.printf("It runs now if its caller still waits, or else when the same call is made again.\n")
	}
	return nil
}

func (a *app) approvalsRevoke() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke GRANT",
		Short:   "Take a grant back, so that its tool asks again",
		Args:    cobra.ExactArgs(1),
		Example: "  toolcrib approvals revoke grant_9b1e44c07a2d5f68",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStore(cmd.Context(), func(crib *config.Crib) error {
				if err := crib.Revoke(asOperator(cmd.Context()), args[0]); err != nil {
					return err
				}
				a.stderr.printf("Revoked %s.\n", term.Line(args[0]))
				return nil
			})
		},
	}
}
