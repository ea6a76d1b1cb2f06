package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/protect"
	"github.com/toolcrib/toolcrib/internal/sandbox"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func init() { register(doctorCommand) }

// The statuses of a diagnosis. Only a failure makes doctor exit with 1.
const (
	diagnosedOK      = "ok"
	diagnosedWarning = "warning"
	diagnosedFailure = "failed"
)

// A diagnosis is the outcome of one of doctor's checks.
type diagnosis struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Mend   string `json:"mend,omitempty"`
}

type doctor struct {
	*app
	format  *string
	live    bool
	maxCost float64
	model   string

	found []diagnosis
	spent float64
}

func doctorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and with --live the API",
		Long: `Check the configuration, the store, the sandbox, the servers and the credential,
and say how to mend each. With --live, also send the smallest real request for each
feature of the API that the configuration uses. No tool is called.`,
		Example: "  toolcrib doctor\n  toolcrib doctor --live",
		Args:    cobra.NoArgs,
	}
	d := &doctor{app: a, format: formatFlag(cmd, "text", "json")}
	cmd.Flags().BoolVar(&d.live, "live", false, "send real requests to the API, which cost money")
	cmd.Flags().Float64Var(&d.maxCost, "max-cost", 0.50, "with --live, spend at most this many `DOLLARS`")
	cmd.Flags().StringVar(&d.model, "model", "", "the model's `ID`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !(d.maxCost > 0) {
			return usagef("--max-cost must be above zero")
		}
		d.examine(cmd.Context())
		return cmp.Or(cmd.Context().Err(), d.conclude())
	}
	return cmd
}

func (d *doctor) examine(ctx context.Context) {
	cfg, err := d.load()
	if err != nil {
		d.note("configuration", diagnosedFailure, err.Error(), "Correct that, and run doctor again for the other checks.")
		return
	}
	d.checkStore(ctx, cfg)
	d.checkSandbox()
	// The servers' faults are reported below, and need not be logged as well.
	crib, err := d.open(ctx, cfg, &config.OpenOptions{Ephemeral: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		d.note("configuration", diagnosedFailure, err.Error(), "Correct that, and run doctor again for the other checks.")
		return
	}
	defer crib.Close()
	d.note("configuration", diagnosedOK, countOffered(ctx, crib)+" from "+strings.Join(cfg.Files(), ", "), "")
	d.checkSources(ctx, cfg, crib)
	d.checkLoop(ctx, crib)
}

func (d *doctor) checkStore(ctx context.Context, cfg *config.Config) {
	const mend = "Check that the place which store names exists, has room, and may be written by this user."
	crib, err := d.open(ctx, cfg, &config.OpenOptions{StoreOnly: true})
	if exitStatus(err) == exitUsage {
		return // it is a fault in the configuration, which has a check of its own
	}
	if err != nil {
		d.note("store", diagnosedFailure, err.Error(), mend)
		return
	}
	defer crib.Close()
	if crib.DB() == nil {
		d.note("store", diagnosedWarning, "it is in memory, so runs, approvals and the audit trail end with the process",
			"Set store to a file, or leave the key out.")
		return
	}
	trial := toolcrib.Record{Key: "doctor/", Version: keys.NewVersion(), Value: []byte("{}")}
	for _, batch := range []toolcrib.Batch{{Put: []toolcrib.Record{trial}}, {Delete: []string{trial.Key}}} {
		if err := crib.Store().Commit(ctx, &batch); err != nil {
			d.note("store", diagnosedFailure, err.Error(), mend)
			return
		}
	}
	if err := crib.DB().Chain(ctx, crib.Keys()); err != nil {
		d.note("store", diagnosedFailure, err.Error(),
			"Give all that share the store the same store_key. If the key is lost, see: "+d.commandLine("audit", "reseal", "--help"))
		return
	}
	d.note("store", diagnosedOK, crib.DB().String()+" can be read and written", "")
}

// checkSandbox only warns, since a configuration that needs the sandbox does not open without it.
func (d *doctor) checkSandbox() {
	if err := trySandbox(); err != nil {
		d.note("sandbox", diagnosedWarning, err.Error(),
			"Only bash and sandboxed servers need it. Use Linux with user namespaces on, or with version 6.12 or later.")
		return
	}
	d.note("sandbox", diagnosedOK, "it works on this machine", "")
}

func trySandbox() error {
	workspace, err := os.MkdirTemp("", "toolcrib-doctor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(workspace)
	protected, err := protect.New(workspace, nil, nil)
	if err != nil {
		return err
	}
	return sandbox.Check(sandbox.Spec{Protect: protected})
}

// checkSources starts each server, also one that a lock file stands in for.
func (d *doctor) checkSources(ctx context.Context, cfg *config.Config, crib *config.Crib) {
	reports, err := cfg.Lock(ctx, &config.LockOptions{Check: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		d.note("servers", diagnosedFailure, err.Error(), "Correct the entry or the lock file.")
	}
	failed := map[string]bool{}
	for _, report := range reports {
		check := "server " + report.Server
		switch report.Status {
		case "failed":
			failed[report.Server] = true
			d.noteUnlisted(check, report)
		case "changed", "removed":
			d.note(check, diagnosedWarning, "it is no longer as "+report.File+" has it",
				"Read what has changed, and accept it: "+d.commandLine("lock"))
		default:
			d.note(check, diagnosedOK, fmt.Sprintf("it answers; tools: %d", report.Tools), "")
		}
	}
	for _, problem := range crib.Problems() {
		if !failed[problem.Service] {
			d.note("tools", diagnosedWarning, problem.String(), "Correct it in its source, or leave it out with exclude.")
		}
	}
}

// noteUnlisted judges a server whose tools could not be read. Whoever looks after a team's
// servers need not have an account on each.
func (d *doctor) noteUnlisted(check string, report config.LockReport) {
	lacking, ok := errors.AsType[*mcptool.CredentialError](report.Cause)
	switch {
	case !ok:
		cause := strings.TrimPrefix(report.Error, report.Server+": ")
		d.note(check, diagnosedFailure, cause, "Check its command or its URL, and its variables.")
	case lacking.Answered:
		d.note(check, diagnosedOK, "it answers, and lists its tools only with each person's own credential", "")
	default:
		d.note(check, diagnosedWarning, "it can be tried only with a person's own credential",
			"To try it, "+d.howToGetOwnCredential()+".")
	}
}

// checkLoop checks the settings of the loop and its credential, and then the API.
func (d *doctor) checkLoop(ctx context.Context, crib *config.Crib) {
	opts, err := crib.AgentOptions()
	opts.Model = cmp.Or(d.model, opts.Model)
	if err == nil {
		_, _, err = agent.New(anthropic.Client{}, crib.Crib, opts).Request(ctx, crib.Message("."))
	}
	if err != nil {
		d.note("loop", diagnosedFailure, err.Error(), "Change that setting or tool.")
		return
	}
	d.note("loop", diagnosedOK, "its requests to "+cmp.Or(opts.Model, claude.DefaultModel)+" keep the API's rules", "")

	client, err := providerClient(ctx, opts, nil)
	if err == nil {
		err = credentialProbe(client)(ctx)
	}
	if err != nil {
		status := diagnosedFailure
		if !d.live && opts.Model == "" && opts.Provider == "" {
			status = diagnosedWarning // a gateway needs no model
		}
		cause, _, _ := strings.Cut(err.Error(), "\n")
		d.note("credential", status, cause, provider.Advice(opts.Provider)+".")
		return
	}
	if d.live {
		d.checkAPI(ctx, crib, opts, client)
		return
	}
	d.note("credential", diagnosedOK, "there is one; to try it: "+d.commandLine("doctor", "--live"), "")
}

// note records a diagnosis, and in text shows it at once.
func (d *doctor) note(check, status, detail, mend string) {
	d.found = append(d.found, diagnosis{Check: check, Status: status, Detail: detail, Mend: mend})
	if *d.format != "text" {
		return
	}
	color := d.stdout.color
	marks := map[string]string{
		diagnosedOK:      color.Green("✓"),
		diagnosedWarning: color.Yellow("!"),
		diagnosedFailure: color.Red("✗"),
	}
	text := strings.TrimSpace(detail + "\n" + mend)
	d.stdout.printf("%s %s: %s\n", marks[status], color.Bold(term.Line(check)), strings.ReplaceAll(term.Safe(text), "\n", "\n    "))
}

func (d *doctor) conclude() error {
	if *d.format == "json" {
		err := d.stdout.json(struct {
			Checks []diagnosis `json:"checks"`
			Cost   float64     `json:"cost_usd"`
		}{d.found, d.spent})
		if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(d.found, func(found diagnosis) bool { return found.Status == diagnosedFailure }) {
		return errFailed
	}
	return nil
}
