package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func init() { register(lockCommand) }

func lockCommand(a *app) *cobra.Command {
	opts := &config.LockOptions{}
	cmd := &cobra.Command{
		Use:   "lock [SERVER...]",
		Short: "Pin the definitions of mounted servers",
		Long: `Start the mounted servers, show how their tools and instructions differ from the
lock file, and write them to it. The lock file lies beside the configuration: toolcrib.lock.

With a lock file, a new or changed tool is withheld until lock accepts it, and a
server is not started before its first call.`,
		Example: `  toolcrib lock
  toolcrib lock files
  toolcrib lock --check`,
	}
	cmd.Flags().BoolVar(&opts.Check, "check", false, "write nothing, and exit 1 if anything differs")
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := a.load()
		if err != nil {
			return err
		}
		opts.Servers = args
		opts.Logger = a.log
		reports, err := cfg.Lock(cmd.Context(), opts)
		if err != nil {
			return serverUsage(err)
		}
		if *format == "json" {
			if err := a.stdout.json(map[string][]config.LockReport{"servers": nonNil(reports)}); err != nil {
				return err
			}
		} else {
			a.printLock(reports, opts.Check)
		}
		for _, r := range reports {
			if r.Status == "failed" || opts.Check && r.Status != "unchanged" {
				return errFailed
			}
		}
		return nil
	}
	return cmd
}

// serverUsage turns the error for an unknown server's name into one of bad usage.
func serverUsage(err error) error {
	if errors.Is(err, config.ErrNoServer) {
		return &exitError{exitUsage, err}
	}
	return err
}

func (a *app) printLock(reports []config.LockReport, check bool) {
	if len(reports) == 0 {
		a.stderr.printf("The configuration has no mcpServers, so there is nothing to lock.\n")
	}
	var files []string
	differs := false
	for _, r := range reports {
		if r.Status == "failed" {
			a.log.Error(r.Server + ": " + strings.TrimPrefix(r.Error, r.Server+": "))
			if errors.As(r.Cause, new(*mcptool.CredentialError)) {
				a.stderr.printf("To pin it, %s.\n", a.howToGetOwnCredential())
			}
			continue
		}
		if !slices.Contains(files, r.File) {
			files = append(files, r.File)
		}
		differs = differs || r.Status != "unchanged"
		a.stdout.printf("%s: %s (tools: %d)\n", a.stdout.color.Bold(term.Line(r.Server)), r.Status, r.Tools)
		for _, d := range r.Differences {
			what := term.Line(d.Tool)
			if d.Instructions {
				what = "the server's instructions"
			}
			a.stdout.printf("  %s %s\n", d.Change, what)
			if r.Status == "changed" { // the diff of a new server would be all of its definitions
				a.printDiff(d.Diff)
			}
		}
	}
	if !check {
		for _, path := range files {
			a.stderr.printf("Wrote %s.\n", term.Line(path))
		}
	}
	if check && differs {
		a.stderr.printf("The lock file is not up to date. To accept what differs: %s\n", a.commandLine("lock"))
	}
}

func (a *app) printDiff(diff string) {
	for line := range strings.Lines(term.Safe(diff)) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case strings.HasPrefix(line, "+"):
			line = a.stdout.color.Green(line)
		case strings.HasPrefix(line, "-"):
			line = a.stdout.color.Red(line)
		}
		a.stdout.printf("%s\n", line)
	}
}
