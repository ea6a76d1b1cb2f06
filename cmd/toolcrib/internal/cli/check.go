package cli

import (
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// shownRequestFindings bounds the text form, since one fault can repeat in every turn.
const shownRequestFindings = 100

// maxIndented keeps indentation from taking a body past the API's limit.
const maxIndented = 100 << 10

func init() { register(checkCommand) }

func checkCommand(a *app) *cobra.Command {
	var opts claude.CheckOptions
	var fix bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Say why the Messages API would refuse a request, or mend it",
		Long: `Judge the JSON body of a Messages API request, without sending it. FILE may be - for stdin.

With --fix, the mended body goes to stdout and the changes to stderr. The exit
status is 1 if an error is found or, with --fix, remains.`,
		Example: "  toolcrib check request.json\n  toolcrib check --fix request.json > mended.json",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&fix, "fix", false, "print the body, mended")
	cmd.Flags().StringSliceVar(&opts.Betas, "beta", nil, "a `NAME` in the anthropic-beta header; may repeat")
	cmd.Flags().StringVar(&opts.APIVersion, "api-version", "", "the anthropic-version header, a `DATE` (default 2026-10-21)")
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !regexp.MustCompile(`^(\d{4}-\d\d-\d\d)?$`).MatchString(opts.APIVersion) {
			return usagef("--api-version takes a date, such as 2023-06-01")
		}
		body, err := textfile.Read(args[0], a.input(cmd.Context()), claudewire.MaxRepairBytes)
		if err != nil {
			return err
		}
		if !fix {
			return a.printCheck(a.stdout, checkResult{Findings: nonNil(claude.Check(body, &opts))}, *format)
		}
		fixed, changes, _ := claude.Repair(body, &opts) // Check reports what remains, with its warnings
		if fixed != nil {
			a.printBody(body, fixed)
			body = fixed
		}
		result := checkResult{Findings: nonNil(claude.Check(body, &opts)), Changes: nonNil(changes)}
		return a.printCheck(a.stderr, result, *format)
	}
	return cmd
}

// checkResult is the documented form of check --format json.
type checkResult struct {
	Findings claude.Findings `json:"findings"`
	Changes  claude.Findings `json:"changes,omitzero"`
}

// printCheck prints a result and returns the command's outcome.
func (a *app) printCheck(out *stream, result checkResult, format string) error {
	if format == "json" {
		if err := out.json(result); err != nil {
			return err
		}
	} else {
		printRequestFindings(out, result.Changes, true)
		printRequestFindings(out, result.Findings, false)
		if len(result.Findings) == 0 {
			a.stderr.printf("The request passes.\n")
		}
	}
	if result.Findings.Err() != nil {
		return errFailed
	}
	return nil
}

// printBody prints a mended body, on several lines if the given one was.
func (a *app) printBody(given, fixed []byte) {
	text := string(fixed)
	changed := !bytes.Equal(given, fixed)
	multiline := bytes.ContainsRune(bytes.TrimSpace(given), '\n')
	if changed && multiline && len(fixed) < maxIndented {
		var indented bytes.Buffer
		_ = json.Indent(&indented, fixed, "", "  ") // Repair has encoded it
		text = indented.String()
	}
	if a.stdout.terminal {
		text = term.JSON(text)
	}
	a.stdout.printf("%s", text)
	if changed {
		a.stdout.printf("\n")
	}
}

func printRequestFindings(out *stream, findings claude.Findings, mended bool) {
	for i, f := range findings {
		if i == shownRequestFindings {
			out.printf("… and %d more; --format json lists all\n", len(findings)-i)
			return
		}
		label := out.color.Yellow("warning:")
		switch {
		case mended:
			label = out.color.Green("mended:")
		case f.Severity == claude.SeverityError:
			label = out.color.Red("error:")
		}
		out.printf("%s %s\n", label, term.Line(f.Error()))
	}
}
