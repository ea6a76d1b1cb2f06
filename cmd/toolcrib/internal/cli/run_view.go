package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/term"
)

// A runView shows a run's events: the model's text on stdout, and the rest on stderr.
type runView struct {
	*app
	crib   *toolcrib.Crib
	format string
	// text is that of the reply so far. A pipe gets it only once it is kept, since
	// what is written there cannot be taken back.
	text    strings.Builder
	replied bool
}

func (v *runView) show(e agent.Event) {
	if v.format == "events" {
		_ = v.stdout.jsonLine(e) // the stream keeps its own failure
	}
	if v.format != "text" {
		return
	}
	color := v.stderr.color
	switch e.Type {
	case agent.EventText:
		if v.text.WriteString(e.Text); v.stdout.terminal {
			v.stdout.printf("%s", term.Safe(e.Text))
		}
	case agent.EventTurn:
		v.replied = true
		if v.endLine(); v.text.Len() > 0 && !v.stdout.terminal {
			v.stdout.text(v.text.String())
		}
		v.text.Reset()
	case agent.EventDiscard:
		v.note(color.Yellow("Reply discarded: " + term.Line(e.Text)))
		v.text.Reset()
	case agent.EventNotice:
		v.note(color.Dim(e.Text))
	case agent.EventResult:
		mark, outcome := color.Green("✓"), gist(e.Result.Text())
		if e.Result.Err != nil {
			mark, outcome = color.Red("✗"), gist(e.Result.Err.Error())
		} else if e.Result.Pending != nil {
			mark, outcome = color.Yellow("?"), "needs approval"
		}
		v.call(mark, e.Call, e.Duration.Round(100*time.Microsecond).String(), outcome)
	case agent.EventServerResult:
		r, mark := e.ServerResult, color.Green("✓")
		outcome := strings.Join(append([]string{r.ErrorCode, r.Stdout, r.Stderr}, r.URLs...), " ")
		if r.ReturnCode != nil && *r.ReturnCode != 0 {
			mark, outcome = color.Red("✗"), fmt.Sprintf("exit status %d %s", *r.ReturnCode, outcome)
		} else if r.ErrorCode != "" {
			mark = color.Red("✗")
		}
		v.call(mark, e.Call, "at Anthropic", gist(outcome))
	case agent.EventEnd:
		v.endLine()
	case agent.EventThinking, agent.EventCall, agent.EventServerCall: // a call is shown with its outcome
	}
}

// endLine ends streamed text that stops in the middle of a line.
func (v *runView) endLine() {
	if v.stdout.terminal && v.text.Len() > 0 && !strings.HasSuffix(v.text.String(), "\n") {
		v.text.WriteString("\n")
		v.stdout.printf("\n")
	}
}

func (v *runView) note(line string) {
	v.endLine()
	v.stderr.printf("%s\n", line)
}

func (v *runView) call(mark string, call *agent.Call, took, outcome string) {
	color := v.stderr.color
	line := fmt.Sprintf("%s %s %s %s", mark, color.Bold(gist(call.Tool)), gist(string(v.crib.Door("call").MaskInput(call.Tool, call.Input))), color.Dim(took))
	if outcome != "" {
		line += "\n  " + color.Dim(outcome)
	}
	v.note(line)
}

// gist returns the start of untrusted text, on one line.
func gist(text string) string {
	return term.Line(cut.Short(strings.Join(strings.Fields(cut.Head(text, 1000)), " "), 96))
}

func usageLine(run *agent.Run) string {
	u, turns := run.Usage, "turns"
	if run.Turns == 1 {
		turns = "turn"
	}
	return fmt.Sprintf("%s · %d %s · %d tokens in (%d from cache) · %d out",
		term.Line(run.ID), run.Turns, turns, u.Input+u.CacheRead+u.CacheWrite, u.CacheRead, u.Output)
}
