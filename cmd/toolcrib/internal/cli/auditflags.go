package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// auditFlags gives cmd the filters of the audit trail.
func auditFlags(cmd *cobra.Command) *toolcrib.AuditQuery {
	q, flags := &toolcrib.AuditQuery{}, cmd.Flags()
	flags.StringVar(&q.Tool, "tool", "", "only calls to the tool of this `NAME`")
	flags.StringVar(&q.Caller, "caller", "", "only calls by the caller with this `ID`")
	flags.StringVar(&q.Run, "run", "", "only calls in the run with this `ID`")
	flags.StringVar(&q.Door, "door", "", "only calls that came through this `DOOR`")
	choiceFlag(cmd, (*string)(&q.Decision), "decision", "only calls that policy decided so", "allow", "ask", "deny")
	outcomes := []string{
		toolcrib.OutcomeOK, toolcrib.OutcomeQuestion, string(toolcrib.InvalidInput), string(toolcrib.NotFound), string(toolcrib.PermissionDenied),
		string(toolcrib.TransientFailure), string(toolcrib.OutcomeUnknown), string(toolcrib.Internal),
	}
	choiceFlag(cmd, &q.Outcome, "outcome", "only calls with this `OUTCOME`: ok, or a kind of failure", outcomes...)
	flags.Var(&moment{&q.Since}, "since", "only calls from this age or time on, such as 24h or 2027-01-31")
	flags.Var(&moment{&q.Until}, "until", "only calls before this age or time")
	return q
}

// A moment is a flag that takes an age, or a time that is local unless it has a zone.
type moment struct{ value *time.Time }

func (*moment) String() string { return "" }
func (*moment) Type() string   { return "TIME" }

func (m *moment) Set(text string) (err error) {
	if age, ok := textfile.ParseDuration(text); ok {
		*m.value = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if *m.value, err = time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return nil
		}
	}
	return errors.New("give an age such as 90m or 7d, or a time such as 2027-01-31 or 2027-01-31T09:00:00Z")
}
