// Package cli is the toolcrib command: flags in, output out. Each command registers
// itself from a file of its own.
package cli

import (
	"context"
	"crypto/tls"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/export"
	"github.com/toolcrib/toolcrib/internal/term"
)

// An app is what all commands share. Data goes to stdout, and all else to stderr.
type app struct {
	stdin          *os.File
	stdout, stderr *stream
	log            *slog.Logger
	level          slog.LevelVar               // of log: warnings, or everything with --verbose
	configs        []string                    // the -c flags
	lookupEnv      func(string) (string, bool) // for the files' variables; nil is the environment
	origin         string                      // where this process serves the console, if it does
	started        bool                        // the command line was accepted
	jsonLog        bool                        // stderr holds nothing but records of log
	tls            *tls.Config                 // of the port that serve listens on; nil for plain HTTP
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
	interrupt := watchSignals(cancel)
	cmd, err := a.root().ExecuteContextC(ctx)
	a.flushTelemetry()
	status := a.report(cmd, err)
	if sig := interrupt(); sig != nil && status != exitOK {
		exitBySignal(sig)
	}
	return status
}

func (a *app) root() *cobra.Command {
	var verbose bool
	root := &cobra.Command{
		Use:   "toolcrib",
		Short: "Define a tool once; run it with Claude, serve it over MCP, and guard every call",
		Long: `toolcrib gives Claude tools. Define a tool once, in toolcrib.yaml: every call then
passes validation, policy, approval and audit, in the Claude loop and over MCP.

Exit status: 0 success, 1 failure, 2 bad usage or configuration, 3 waiting for approval or a result.`,
		Example: `  toolcrib init
  toolcrib call get_time
  toolcrib run "What time is it?"
  toolcrib serve --http 8080`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringArrayVarP(&a.configs, "config", "c", nil,
		"configuration `FILE`; may repeat (default ./toolcrib.yaml)")
	root.PersistentFlags().BoolVar(&verbose, "verbose", false, "log details to stderr")
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v, which reads as verbose
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	arrangeHelp(root)
	walk(root, func(cmd *cobra.Command) {
		a.addCompletion(cmd)
		explainArgs(cmd)
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.started = true
			a.level.Set(slog.LevelWarn)
			if verbose {
				a.level.Set(slog.LevelDebug)
			}
			return run(cmd, args)
		}
	})
	return root
}

// walk visits all commands below parent.
func walk(parent *cobra.Command, visit func(*cobra.Command)) {
	for _, cmd := range parent.Commands() {
		visit(cmd)
		walk(cmd, visit)
	}
}

// version is the tag or the commit that Go has stamped into the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// interactive reports whether a person is there to answer a question.
func (a *app) interactive() bool { return term.IsTerminal(a.stdin) && a.stderr.terminal }
