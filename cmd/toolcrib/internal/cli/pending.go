package cli

import (
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/term"
)

const maxShownInput = 4000 // bytes

// printPending tells the user how to decide approvals. next is the command to run afterwards, or "".
func (a *app) printPending(approvals []toolcrib.Approval, next string) {
	out := a.stderr
	for _, approval := range approvals {
		input := term.JSON(cut.Short(string(approval.Input), maxShownInput))
		out.printf("%s %s %s\n", out.color.Yellow("Waiting for approval:"), term.Line(approval.Tool), input)
		if len(approval.Input) > maxShownInput {
			out.printf("  That is only its start. Read it all first: %s\n", a.commandLine("approvals", "show", approval.ID))
		}
		if approval.Reason != "" {
			out.printf("  %s\n", out.color.Dim(term.Line(approval.Reason)))
		}
		for _, name := range slices.Sorted(maps.Keys(approval.Facts)) {
			if values := approval.Facts[name]; len(values) > 0 {
				out.printf("  %s: %s\n", term.Line(name), term.Line(strings.Join(values, ", ")))
			}
		}
		if approval.Partial {
			out.printf("  It may do more than can be known beforehand.\n")
		}
		out.printf("  %s\n", a.verdictCommand("approve", approval))
		out.printf("  %s\n", a.verdictCommand("deny", approval))
	}
	if next != "" {
		out.printf("Then go on with:\n  %s\n", next)
	}
}

// verdictCommand returns the command that approves or denies a call, as one of its approvers if it has any.
func (a *app) verdictCommand(verdict string, approval toolcrib.Approval) string {
	return a.commandLine(append([]string{"approvals", verdict, approval.ID}, approverFlags(approval)...)...)
}

// approverFlags prefers a group, since the trail then names whoever runs the command.
func approverFlags(approval toolcrib.Approval) []string {
	for _, approver := range approval.Approvers {
		if group, ok := strings.CutPrefix(approver, "group:"); ok {
			return []string{"--group", group}
		}
	}
	isCaller := func(approver string) bool { return approval.Caller.Among([]string{approver}) }
	others := slices.DeleteFunc(slices.Clone(approval.Approvers), isCaller)
	switch len(others) {
	case 0:
		return nil
	case 1:
		return []string{"--by", others[0]}
	default:
		return []string{"--by", "YOUR_ID"} // with one of their ids, the trail could name the wrong person
	}
}

// printDeferred tells the user how to complete external calls.
func (a *app) printDeferred(calls []toolcrib.ExternalCall) {
	out := a.stderr
	for _, call := range calls {
		input := term.JSON(cut.Short(string(call.Input), maxShownInput))
		if call.Form == nil {
			out.printf("%s %s %s\n", out.color.Yellow("Waiting for a result:"), term.Line(call.Tool), input)
			out.printf("  %s\n", a.commandLine("complete", call.ID, "RESULT"))
			continue
		}
		out.printf("%s %s %s\n", out.color.Yellow("Waiting for an answer:"), term.Line(call.Tool), input)
		out.printf("  %s\n  %s\n", term.Line(call.Form.Message), out.color.Dim(term.JSON(string(call.Form.Schema))))
		out.printf("  %s\n", a.commandLine("complete", call.ID, "ANSWER"))
	}
}

// commandLine returns a toolcrib command with this one's -c flags, fit to paste into a shell.
func (a *app) commandLine(args ...string) string {
	words := []string{"toolcrib"}
	for _, path := range a.configs {
		words = append(words, "-c", shellQuote(path))
	}
	for _, arg := range args {
		words = append(words, shellQuote(arg))
	}
	return strings.Join(words, " ")
}

// shellQuote quotes a word for a POSIX shell, or on Windows for PowerShell.
func shellQuote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	switch {
	case word != "" && strings.Trim(word, plain) == "":
		return word
	case runtime.GOOS == "windows":
		return "'" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’").Replace(term.Line(word)) + "'"
	case term.Line(word) != word:
		return "$'" + term.Line(strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(word)) + "'"
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
