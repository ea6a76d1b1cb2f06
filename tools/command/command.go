// Package command makes a tool of a program.
//
// No shell is involved. The input is JSON on stdin and fills the {name}
// placeholders in the arguments, and stdout is the result. An input never
// becomes a flag, a script or the program.
package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/credential"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/media"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/tools/internal/clip"
	"github.com/toolcrib/toolcrib/tools/internal/confine"
	"github.com/toolcrib/toolcrib/tools/internal/folders"
	"github.com/toolcrib/toolcrib/tools/sandbox"
)

const (
	maxOutput = 16 << 20
	// grace lets a program that is out of time tidy up, within what Dispatch waits for.
	grace = 150 * time.Millisecond
)

// A Spec says what to run.
type Spec struct {
	// Command is the program and its arguments; see [Args].
	Command []Arg
	// Dir is where the program runs, and where a relative program is found. Empty means the current folder.
	Dir string
	// Env is the environment, besides a few inherited basics such as PATH and HOME.
	Env map[string]string
	// SuccessCodes are the exit statuses besides 0 that are no failure, such as 1 for grep.
	SuccessCodes []int
	// Sandbox, if set, confines the program. Otherwise it has all the rights of this process.
	Sandbox *sandbox.Options
}

// New returns a source of one tool, which is defined by tool and runs the
// command. [toolcrib.New] reports a mistake in either, such as a placeholder
// that the input schema does not declare or that could choose the program.
func New(tool toolcrib.Tool, spec Spec) toolcrib.Source { return &source{tool, spec} }

type source struct {
	tool toolcrib.Tool
	spec Spec
}

func (s *source) List(context.Context) (toolcrib.Listing, error) {
	tool := s.tool
	spec := s.spec
	if !startsWithProgram(spec.Command) {
		err := errors.New("command: it must start with a program")
		return toolcrib.Listing{}, &toolcrib.DefinitionError{Tool: tool.Name, Err: err}
	}
	path, missing := proc.Spec{Argv: spec.Command[0].Words, Dir: spec.Dir, Env: spec.Env}.LookPath()
	line, err := compile(spec.Command, path, tool.InputSchema)
	if err != nil {
		return toolcrib.Listing{}, &toolcrib.DefinitionError{Tool: tool.Name, Err: fmt.Errorf("command: %w", err)}
	}
	if err := spec.Sandbox.Validate(); err != nil {
		return toolcrib.Listing{}, &toolcrib.DefinitionError{Tool: tool.Name, Err: err}
	}
	r := &runner{spec: spec, line: line, reads: tool.Effect == toolcrib.Read}
	tool.Handler = r.handle
	tool.Revision += fmt.Sprintf("%q%q", spec.Command, spec.Dir)
	if box := spec.Sandbox; box != nil {
		tool.Revision += fmt.Sprintf("%q%q%q%t", box.Read, box.Write, box.Hosts, box.Network)
	}
	var args []string
	for _, arg := range spec.Command {
		args = append(args, arg.Words...)
	}
	tool.Folders = slices.Concat(tool.Folders, folders.Of(spec.Dir, args[1:]))
	listing := toolcrib.Listing{Tools: []toolcrib.Tool{tool}, Secrets: credential.InEnv(spec.Env)}
	if problem := cmp.Or(missing, confine.Check(spec.Sandbox)); problem != nil { // what it lacks may yet be installed
		listing.Problems = []toolcrib.Problem{{Tool: tool.Name, Message: problem.Error()}}
	}
	return listing, nil
}

func startsWithProgram(command []Arg) bool {
	if len(command) == 0 || len(command[0].Words) == 0 {
		return false
	}
	return command[0].Words[0] != "" && command[0].If == ""
}

type runner struct {
	spec  Spec
	line  []group
	reads bool
}

func (r *runner) handle(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
	input, err := jsontree.Parse(call.Input)
	if err != nil {
		return toolcrib.Result{}, err
	}
	argv, err := fill(r.line, input)
	if err != nil {
		return toolcrib.Result{}, toolcrib.Errorf(toolcrib.InvalidInput, "%w", err)
	}
	var stderr clip.Tail
	p, release, err := confine.Start(proc.Spec{Argv: argv, Dir: r.spec.Dir, Env: r.spec.Env, Stderr: &stderr}, r.spec.Sandbox)
	if errors.Is(err, syscall.E2BIG) {
		return toolcrib.Result{}, toolcrib.Errorf(toolcrib.InvalidInput, "The input is too long for a command line.")
	}
	if err != nil {
		return toolcrib.Result{}, toolcrib.Errorf(toolcrib.Internal, "Nothing was run: %w", err)
	}
	defer release()
	defer p.Kill()
	defer context.AfterFunc(ctx, func() { p.Terminate(grace) })()
	go func() { // a program need not read its input
		_, _ = p.Stdin.Write(append(slices.Clip(call.Input), '\n'))
		_ = p.Stdin.Close()
	}()

	out, _ := io.ReadAll(io.LimitReader(p.Stdout, maxOutput+clip.Margin))
	if len(out) > maxOutput && r.reads {
		return resultOf(out, call.Mask), nil
	}
	_, _ = io.Copy(io.Discard, p.Stdout) // a program that changes things must get to finish
	err = p.Wait()
	result := resultOf(out, call.Mask)
	exit, _ := errors.AsType[*exec.ExitError](err)
	succeeded := err == nil || exit != nil && slices.Contains(r.spec.SuccessCodes, exit.ExitCode())
	if !succeeded || ctx.Err() != nil {
		result.Err = r.failure(ctx, argv[0], exit, p.KillCause(), stderr.Text(call.Mask))
	}
	return result, nil
}

func resultOf(out []byte, mask clip.MaskFunc) toolcrib.Result {
	switch _, _, _, err := media.Image(out); {
	case len(out) == 0:
		return toolcrib.Result{}
	case len(out) > maxOutput:
		return toolcrib.TextResult(strings.ToValidUTF8(clip.Head(string(out), maxOutput, mask), "\uFFFD") +
			fmt.Sprintf("\n[The output was cut at %d bytes. Ask for less.]", maxOutput))
	case err == nil:
		return toolcrib.Result{Content: []toolcrib.Block{toolcrib.Image(out)}}
	case bytes.HasPrefix(out, []byte("%PDF-")):
		return toolcrib.Result{Content: []toolcrib.Block{toolcrib.Document("", out)}}
	}
	return toolcrib.TextResult(strings.ToValidUTF8(string(out), "\uFFFD"))
}

// kinds follows sysexits.h, so that a script can say what the model should do next.
var kinds = map[int]toolcrib.Kind{
	64: toolcrib.InvalidInput,
	65: toolcrib.InvalidInput,
	66: toolcrib.NotFound,
	75: toolcrib.TransientFailure,
	77: toolcrib.PermissionDenied,
}

func (r *runner) failure(ctx context.Context, program string, exit *exec.ExitError, killCause error, stderr string) *toolcrib.Error {
	e := &toolcrib.Error{Kind: toolcrib.OutcomeUnknown}
	if r.reads {
		e.Kind = toolcrib.TransientFailure
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		e.Message = program + " timed out and was stopped."
	case ctx.Err() != nil:
		e.Message = program + " was cancelled before it finished."
	case killCause != nil:
		e.Message = fmt.Sprintf("%s was stopped by its sandbox: %v.", program, killCause)
	case exit == nil || !exit.Exited():
		e.Message = fmt.Sprintf("%s was ended from outside or crashed (%v).", program, exit)
	default:
		kind, known := kinds[exit.ExitCode()]
		if known && stderr != "" {
			return &toolcrib.Error{Kind: kind, Message: stderr} // the kind says all that the status does
		}
		e.Kind = cmp.Or(kind, toolcrib.Internal)
		e.Message = fmt.Sprintf("%s failed with exit status %d.", program, exit.ExitCode())
		// The usual advice for Internal, that another call will not help, is wrong for a mistyped name.
		e.Verbatim = !known
	}
	if stderr != "" {
		e.Message += "\n" + stderr
	}
	return e
}
