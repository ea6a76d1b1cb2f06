package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/claude"
)

// preflight finds what the API would refuse in the tools and settings, before
// anything is stored or sent. Each combination is checked once.
func (s *session) preflight() error {
	o := &s.opts
	switch {
	case !slices.Contains([]CacheMode{Cache5m, Cache1h, CacheOff}, o.Cache):
		return fmt.Errorf(`cache mode %q is not "", "1h" or "off"`, o.Cache)
	case !slices.Contains([]ContextMode{ContextCompact, ContextEdit, ContextOff}, o.Context):
		return fmt.Errorf(`context mode %q is not "", "edit" or "off"`, o.Context)
	case !utf8.ValidString(o.System):
		return errors.New("the system prompt is not UTF-8")
	case o.MaxDuration < 0 || min(o.MaxTurns, o.MaxTotalTokens, o.MaxResultSize, o.ContextTokens) < 0 || o.RetryDelay < 0:
		return errors.New("a limit in the agent's options is negative")
	}
	if err := s.stillAllowed(); err != nil {
		return err
	}
	key := strings.Join([]string{s.setup.ID, s.head.Model, s.head.Ask.Choice.Type, s.head.Ask.Choice.Tool, string(s.head.Ask.Format)}, "\n")
	s.mu.Lock()
	known := s.checked[key]
	s.mu.Unlock()
	if known {
		return nil
	}
	probe := session{Agent: s.Agent, ctx: s.ctx, setup: s.setup, head: head{Run: s.head.Run, Ask: s.head.Ask}}
	hello := [][]byte{userSays(".")}
	body, betas, err := probe.encode(request{messages: hello, maxTokens: s.maxTokens()})
	if err != nil {
		return err
	}
	findings := claude.Check(body, &claude.CheckOptions{Betas: betas})
	if len(o.Request) > 0 { // the API may have gained the field since Check was written
		findings = slices.DeleteFunc(findings, func(f claude.Finding) bool { return f.Rule == "unknown-field" && !strings.HasPrefix(f.Path, "tools") })
	}
	if err := findings.Err(); err != nil {
		return fmt.Errorf("the API would refuse the request: %w", err)
	}
	for _, f := range findings {
		if f.Rule == "too-many-tools" {
			s.crib.Logger().Warn("the API may refuse the request: " + f.Error())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.checked) > 1000 {
		clear(s.checked)
	}
	s.checked[key] = true
	return nil
}
