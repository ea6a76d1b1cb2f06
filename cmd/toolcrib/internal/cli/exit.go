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
	err = a.withWriteError(err)
	if err == nil {
		return exitOK
	}
	a.printError(err)
	if !a.started {
		a.stderr.printf("Run \"%s --help\" for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitStatus(err)
}

// withWriteError returns a command's error, taking account of a failure to write to stdout.
func (a *app) withWriteError(err error) error {
	writeErr := a.stdout.failure()
	if writeErr == nil {
		return err
	}
	if errors.Is(err, writeErr) || errors.Is(err, context.Canceled) {
		err = nil // the failed write caused it
	}
	if brokenPipe(writeErr) { // a reader such as head has simply had enough
		return err
	}
	return errors.Join(err, writeErr)
}

func (a *app) printError(err error) {
	message := strings.TrimSpace(err.Error())
	if errors.Is(err, context.Canceled) {
		message = strings.ReplaceAll(message, context.Canceled.Error(), "interrupted")
	}
	if message == "" {
		return
	}
	if a.jsonLog {
		a.log.Error(message)
		return
	}
	message = strings.TrimPrefix(message, "toolcrib: ")
	a.stderr.printf("%s %s\n", a.stderr.color.Red("toolcrib:"), term.Safe(message))
}

func exitStatus(err error) int {
	if errors.Is(err, context.Canceled) {
		return exitFailure
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	if _, ok := errors.AsType[*textfile.Error](err); ok {
		return exitUsage
	}
	return exitFailure
}
