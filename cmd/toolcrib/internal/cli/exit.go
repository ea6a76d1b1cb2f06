package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
	exitPending = 3
)

// An exitError sets the exit status. Any other error gives exitFailure, or exitUsage
// if it is a fault in a user's file.
type exitError struct {
	status int
	err    error // nil if the command has said all there is to say
}

// These end a command that has already printed its outcome.
var (
	errFailed  = &exitError{status: exitFailure}
	errPending = &exitError{status: exitPending}
)

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usagef returns an error of bad usage or configuration.
func usagef(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// report prints what ended a command, and returns the exit status.
func (a *app) report(cmd *cobra.Command, err error) int {
	if written := a.stdout.failure(); written != nil {
		if errors.Is(err, written) || errors.Is(err, context.Canceled) {
			err = nil
		}
		if !brokenPipe(written) { // a reader such as head has simply had enough
			err = errors.Join(err, written)
		}
	}
	if err == nil {
		return exitOK
	}
	status, message := exitFailure, err.Error()
	if exit, ok := errors.AsType[*exitError](err); ok {
		status = exit.status
	} else if _, ok := errors.AsType[*textfile.Error](err); ok {
		status = exitUsage
	}
	if errors.Is(err, context.Canceled) {
		status, message = exitFailure, strings.ReplaceAll(message, context.Canceled.Error(), "interrupted")
	}
	if message = strings.TrimSpace(message); message != "" && a.jsonLog {
		a.log.Error(message)
	} else if message != "" {
		a.stderr.printf("%s %s\n", a.stderr.color.Red("toolcrib:"), term.Safe(strings.TrimPrefix(message, "toolcrib: ")))
	}
	if !a.started {
		a.stderr.printf("Run \"%s --help\" for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return status
}
