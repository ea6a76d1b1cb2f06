package bash

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/internal/shellscan"
)

const (
	maxShells = 64
	maxIdle   = time.Hour
	afresh    = "The next command gets a new shell in the workspace, without the earlier directory, variables and jobs."
)

// A session is one scope's shell, and its successors.
type session struct {
	turn chan struct{} // held while a call runs

	knownMu sync.Mutex
	known   shellscan.Shell

	// Guarded by the source's lock.
	shell *shell
	idle  *time.Timer
	used  time.Time
}

func (s *source) known(scope toolcrib.Scope) shellscan.Shell {
	s.mu.Lock()
	se := s.sessions[scope]
	s.mu.Unlock()
	if se == nil {
		return shellscan.Shell{}
	}
	se.knownMu.Lock()
	defer se.knownMu.Unlock()
	return se.known
}

// learn notes what a command does to the meaning of later ones.
func (se *session) learn(command string) shellscan.Result {
	se.knownMu.Lock()
	defer se.knownMu.Unlock()
	scan := se.known.Scan(command)
	se.known = scan.After
	return scan
}

func (s *source) handle(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
	in, err := decode(call)
	if err != nil {
		return toolcrib.Result{}, err
	}
	se, err := s.session(call.Scope())
	if err != nil {
		return toolcrib.Result{}, err
	}
	if len(se.turn) > 0 {
		se.learn(in.Command) // a call that is judged while this one waits may run after it
	}
	select {
	case se.turn <- struct{}{}:
		defer func() { <-se.turn }()
	case <-ctx.Done():
		return toolcrib.Result{}, toolcrib.Errorf(
			toolcrib.TransientFailure,
			"The shell is busy with another command, so this one was not run.",
		)
	}
	if in.Restart {
		s.drop(se)
	}
	sh, fresh, err := s.shellOf(ctx, call.Scope(), se)
	if err != nil {
		return toolcrib.Result{}, err
	}
	if in.Command == "" {
		return toolcrib.TextResult("The shell has been restarted."), nil
	}
	result := s.run(ctx, se, sh, in.Command, se.learn(in.Command).Unparsed)
	// Claude's own declaration has no description to name the folder, and a run that resumes in another
	// process has lost its shell.
	if fresh && call.Run != "" {
		note := "This ran in a new shell, started in " + s.protect.Workspace + "."
		if sh.inPlace {
			note += " Put temporary files in $TMPDIR, not in /tmp."
		}
		result.Content = append(result.Content, toolcrib.Text("["+note+"]"))
	}
	return result, nil
}

func (s *source) run(ctx context.Context, se *session, sh *shell, command string, doubtful bool) toolcrib.Result {
	ctx, cancel := context.WithTimeout(ctx, s.opts.Timeout)
	defer cancel()
	output, status, err := sh.run(ctx, command, doubtful, s.opts.MaxOutput)
	var result toolcrib.Result
	if output != "" {
		result = toolcrib.TextResult(output)
	}
	if err != nil {
		s.drop(se)
	}
	switch {
	case errors.Is(err, errExited):
		result.Content = append(result.Content, toolcrib.Text("[The shell has exited. "+afresh+"]"))
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf(
			"it timed out after %s (run long jobs in the background, with & and output to a file)",
			s.opts.Timeout,
		)
		fallthrough
	case err != nil:
		result.Err = &toolcrib.Error{
			Kind:    toolcrib.OutcomeUnknown,
			Message: fmt.Sprintf("The command was killed with its shell: %v. %s", err, afresh),
		}
		return result
	}
	if status != 0 {
		result.Err = &toolcrib.Error{
			Kind:     toolcrib.Internal,
			Message:  fmt.Sprintf("Exit status %d", status),
			Verbatim: true,
		}
	}
	return result
}

func (s *source) session(scope toolcrib.Scope) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions == nil {
		return nil, toolcrib.ErrClosed
	}
	se := s.sessions[scope]
	if se == nil {
		se = &session{turn: make(chan struct{}, 1)}
		se.idle = time.AfterFunc(maxIdle, func() { s.expire(scope, se) })
		s.sessions[scope] = se
	}
	se.idle.Reset(s.opts.Timeout + maxIdle)
	se.used = time.Now()
	return se, nil
}

// shellOf returns the session's shell, which it starts if there is none.
func (s *source) shellOf(ctx context.Context, scope toolcrib.Scope, se *session) (sh *shell, fresh bool, err error) {
	s.mu.Lock()
	sh = se.shell
	s.mu.Unlock()
	if sh != nil {
		// A command that was meant for another directory must not run in the workspace.
		if err := sh.usable(); err != nil {
			s.drop(se)
			return nil, false, toolcrib.Errorf(
				toolcrib.TransientFailure,
				"The command was not run, as the shell has ended: %v. %s",
				err,
				afresh,
			)
		}
		return sh, false, nil
	}
	s.makeRoom()
	sh, err = s.start(ctx)
	if err != nil {
		return nil, false, toolcrib.Errorf(toolcrib.Internal, "bash did not start: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[scope] != se {
		sh.close()
		return nil, false, toolcrib.Errorf(toolcrib.TransientFailure, "The command was not run, as its shell was closed.")
	}
	se.shell = sh
	return sh, true, nil
}

// makeRoom ends the shell that has been idle longest, if there are too many. Its session learns so on the next call.
func (s *source) makeRoom() {
	s.mu.Lock()
	var oldest *session
	live := 0
	for _, se := range s.sessions {
		if se.shell != nil && !se.shell.ended() {
			live++
			if len(se.turn) == 0 && (oldest == nil || se.used.Before(oldest.used)) {
				oldest = se
			}
		}
	}
	if live >= maxShells && oldest != nil {
		defer oldest.shell.close()
	}
	s.mu.Unlock()
}

// expire ends an idle shell. The session stays for a day, so that the next call learns of it.
func (s *source) expire(scope toolcrib.Scope, se *session) {
	s.mu.Lock()
	sh := se.shell
	s.mu.Unlock()
	if sh == nil || sh.ended() {
		s.CloseScope(scope)
		return
	}
	sh.close()
	se.idle.Reset(24 * time.Hour)
}

// drop ends a session's shell and forgets what was known of it.
func (s *source) drop(se *session) {
	s.mu.Lock()
	sh := se.shell
	se.shell = nil
	s.mu.Unlock()
	se.knownMu.Lock()
	se.known = shellscan.Shell{}
	se.knownMu.Unlock()
	if sh != nil {
		sh.close()
	}
}

// CloseScope ends the scope's shell.
func (s *source) CloseScope(scope toolcrib.Scope) {
	s.mu.Lock()
	se := s.sessions[scope]
	delete(s.sessions, scope)
	s.mu.Unlock()
	if se != nil {
		se.idle.Stop()
		s.drop(se)
	}
}

// Close ends all shells.
func (s *source) Close() error {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions = nil
	s.mu.Unlock()
	for _, se := range sessions {
		se.idle.Stop()
		s.drop(se)
	}
	return nil
}
