package claude

import (
	"errors"
	"strings"
)

// Severity says how sure it is that the API refuses a request.
type Severity string

// The severities.
const (
	SeverityError   Severity = "error"   // the API refuses the request
	SeverityWarning Severity = "warning" // it may, or it accepts the request and works less well
)

// A Finding is one violation of a rule or, from [Repair], one change.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Tool     string   `json:"tool,omitempty"` // the tool that it concerns, if any
	Path     string   `json:"path"`           // as the API writes it: tools.3.input_schema.properties.x
	Message  string   `json:"message"`
}

// Error returns the finding on one line.
func (f Finding) Error() string {
	var b strings.Builder
	if f.Path != "" {
		b.WriteString(f.Path + ": ")
	}
	if f.Tool != "" {
		b.WriteString("tool " + excerpt(f.Tool) + ": ")
	}
	b.WriteString(f.Message + " (" + f.Rule + ")")
	return b.String()
}

// Findings is all that was found in one request.
type Findings []Finding

// Err joins the findings that are errors, and is nil if there is none.
// [errors.As] finds the first [Finding] in it.
func (fs Findings) Err() error {
	var errs []error
	for _, f := range fs {
		if f.Severity == SeverityError {
			errs = append(errs, f)
		}
	}
	return errors.Join(errs...)
}
