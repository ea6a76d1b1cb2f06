// Package cli is the toolcrib command: flags in, output out. Each command registers
// itself from a file of its own.
package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/export"
	"github.com/toolcrib/toolcrib/internal/term"
)

// An app is what all commands share. Data goes to stdout, and all else to stderr.
type app struct {
	stdin          *os.File
	stdout, stderr *stream
	log            *slog.Logger
	level          slog.LevelVar // of log: warnings, or everything with --verbose
	configs        []string      // the -c flags
	started        bool          // the command line was accepted
	jsonLog        bool          // stderr holds nothing but records of log
	exporters      *export.Exporters
}

var commands []func(*app) *cobra.Command

// register adds a command. Call it from init.
func register(command func(*app) *cobra.Command) { commands = append(commands, command) }

// Main runs the command line of this process and returns its exit status.
func Main() int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	a := &app{stdin: os.Stdin, stdout: newStream(os.Stdout, cancel), stderr: newStream(os.Stderr, func() {})}
	a.log = slog.New(&logHandler{out: a.stderr, level: &a.level})
	slog.SetDefault(a.log)
	watchSignals(cancel)
	cmd, err := a.root().ExecuteContextC(ctx)
	a.flushTelemetry()
	return a.report(cmd, err)
}

// watchSignals cancels at the first interrupt, which lets running writes finish, and
// exits at the second.
func watchSignals(cancel func()) {
	// A closed pipe must fail a write, not end the process before its audit trail is flushed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupts
		cancel()
		<-interrupts
		os.Exit(exitFailure)
	}()
}

func (a *app) root() *cobra.Command {
	var verbose bool
	root := &cobra.Command{
		Use:   "toolcrib",
		Short: "Define a tool once; run it with Claude, serve it over MCP, and guard every call",
		Long: `toolcrib gives Claude tools. Define a tool once, in toolcrib.yaml: every call then
passes validation, policy, approval and audit, in the Claude loop and over MCP.

Start with "toolcrib init".

Exit status: 0 success, 1 failure, 2 bad usage or configuration, 3 waiting for approval.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringArrayVarP(&a.configs, "config", "c", nil, "configuration `FILE`; may repeat (default ./toolcrib.yaml)")
	root.PersistentFlags().BoolVar(&verbose, "verbose", false, "log details to stderr")
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	wrapRuns(root, func() {
		a.started = true
		a.level.Set(slog.LevelWarn)
		if verbose {
			a.level.Set(slog.LevelDebug)
		}
	})
	return root
}

// wrapRuns has start called once cobra has accepted a command line, and makes a
// group of commands refuse an unknown one.
func wrapRuns(parent *cobra.Command, start func()) {
	for _, cmd := range parent.Commands() {
		run := cmd.RunE
		if run == nil {
			cmd.Args = cobra.NoArgs
			run = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			start()
			return run(cmd, args)
		}
		wrapRuns(cmd, start)
	}
}

// version is that of the module, or the commit that it was built from.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// interactive reports whether a person is there to answer a question.
func (a *app) interactive() bool { return term.IsTerminal(a.stdin) && a.stderr.terminal }
