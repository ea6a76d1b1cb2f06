package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/agent/internal/history"
	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/claude"
)

// prepare makes m the task of a run, and returns it encoded if the API would take
// it. It stores nothing.
func (a *Agent) prepare(ctx context.Context, run *openRun, m *Message) ([][]byte, error) {
	if err := run.head.startTask(m); err != nil {
		return nil, err
	}
	messages, err := m.encode()
	if err != nil {
		return nil, err
	}
	if err := a.prepareSetup(ctx, run); err != nil {
		return nil, err
	}
	if err := history.CheckSize(messages, run.setup.size()); err != nil {
		return nil, err
	}
	return messages, nil
}

// prepareSetup gives a run its model and, if it is new, its setup, and checks them.
func (a *Agent) prepareSetup(ctx context.Context, run *openRun) error {
	run.head.chooseModel(&a.opts)
	if run.setup == nil {
		setup, err := a.setupFor(ctx, run.head.Model, run.head.Task.Choice.Tool)
		if err != nil {
			return err
		}
		run.setup = setup
		run.history.SetSetup(setup.encoded)
	}
	return a.preflight(&run.head, run.setup)
}

// preflight finds what the API would refuse in a run's tools and settings, before
// anything is stored or sent.
func (a *Agent) preflight(h *head, setup *setup) error {
	if err := a.opts.validate(); err != nil {
		return err
	}
	if err := a.checkStillAllowed(h.ID, setup); err != nil {
		return err
	}
	key := checkKey{setupID: setup.ID, model: h.Model, choice: h.Task.Choice, format: string(h.Task.Format)}
	if a.checked.has(key) {
		return nil
	}
	if err := a.checkRequest(&head{Run: h.Run, Task: h.Task}, setup); err != nil {
		return err
	}
	a.checked.add(key)
	return nil
}

// checkRequest applies the API's rules to a first request with a minimal message.
func (a *Agent) checkRequest(h *head, setup *setup) error {
	data, betas, err := newRequest(&a.opts, h, setup, [][]byte{wire.UserText(".")}).encode(new(body))
	if err != nil {
		return err
	}
	findings := claude.Check(data, &claude.CheckOptions{Betas: betas})
	if len(a.opts.Request) > 0 {
		// The user's field may be one that the API has gained since Check was written.
		findings = slices.DeleteFunc(findings, func(f claude.Finding) bool {
			return f.Rule == "unknown-field" && !strings.HasPrefix(f.Path, "tools")
		})
	}
	if err := findings.Err(); err != nil {
		return fmt.Errorf("the API would refuse the request: %w", err)
	}
	for _, f := range findings {
		if f.Rule == "too-many-tools" {
			a.crib.Logger().Warn("the API may refuse the request: " + f.Error())
		}
	}
	return nil
}

// A checkKey is all that can differ between two of an agent's calls of checkRequest.
type checkKey struct {
	setupID string
	model   string
	choice  Choice
	format  string
}

// A checkCache remembers which requests have passed. It is safe for concurrent use.
type checkCache struct {
	mu     sync.Mutex
	passed map[checkKey]bool
}

const maxCachedChecks = 1000

func (c *checkCache) has(key checkKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.passed[key]
}

func (c *checkCache) add(key checkKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.passed == nil || len(c.passed) >= maxCachedChecks {
		c.passed = map[checkKey]bool{}
	}
	c.passed[key] = true
}
