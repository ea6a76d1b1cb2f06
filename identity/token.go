package identity

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A Right is something that a named token may do.
type Right string

// The rights. A token that has Call never has Console or Admin, since a model that
// got hold of it could then approve its own calls.
const (
	Call    Right = "call"    // use the tools, resources and prompts
	Approve Right = "approve" // with Call: approve its own calls in the client, where no rule names approvers
	Console Right = "console" // open the console, for its own records and the approvals that it is named for
	Admin   Right = "admin"   // open the console for everyone's records, and read the metrics
	Metrics Right = "metrics" // read the metrics
)

const (
	maxName   = 64
	maxGroups = 1000
)

// A Token describes a named token. It never holds the secret.
type Token struct {
	ID string `json:"id"`
	// Name has lower-case letters, digits and . _ - @ +. Tokens of one name are one
	// caller, so a person who calls tools with one cannot approve those calls with another.
	Name string `json:"name"`
	// Subject, if set, makes a token for the console stand for that subject of the
	// OAuth issuer, for the same reason.
	Subject string    `json:"subject,omitempty"`
	Groups  []string  `json:"groups,omitempty"`
	Rights  []Right   `json:"rights"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"` // unset means never
}

// Caller returns whom the token stands for.
func (t *Token) Caller() toolcrib.Caller {
	if t.Subject != "" {
		return toolcrib.Caller{ID: oidcPrefix + t.Subject, Groups: t.Groups}
	}
	return toolcrib.Caller{ID: tokenPrefix + t.Name, Groups: t.Groups}
}

// Has reports whether the token has a right. Admin includes Console and Metrics.
func (t *Token) Has(right Right) bool {
	return slices.Contains(t.Rights, right) || (right == Console || right == Metrics) && slices.Contains(t.Rights, Admin)
}

// Expired reports whether the token's time is up.
func (t *Token) Expired() bool { return !t.Expires.IsZero() && !time.Now().Before(t.Expires) }

// Validate returns what would keep the token from being created.
func (t *Token) Validate() error {
	for _, right := range t.Rights {
		if !slices.Contains([]Right{Call, Approve, Console, Admin, Metrics}, right) {
			return fmt.Errorf("%q is not a right; the rights are call, approve, console, admin and metrics", right)
		}
	}
	for _, group := range t.Groups {
		if !plain(group) || len(group) > keys.MaxID || strings.HasPrefix(group, "group:") {
			return fmt.Errorf("%.300q is not the name of a group, such as finance", group)
		}
	}
	switch {
	case t.Name == "" || len(t.Name) > maxName || strings.Trim(t.Name, "abcdefghijklmnopqrstuvwxyz0123456789._-@+") != "" || strings.HasPrefix(t.Name, idPrefix):
		return fmt.Errorf("%.100q is not a name: use at most %d lower-case letters, digits and . _ - @ +, and do not start with %s", t.Name, maxName, idPrefix)
	case len(t.Groups) > maxGroups:
		return fmt.Errorf("a token can have at most %d groups", maxGroups)
	case len(t.Rights) == 0:
		return errors.New("a token needs a right")
	case t.Has(Call) && t.Has(Console):
		return errors.New("a token that calls tools cannot open the console; create two of the same name, one for each")
	case t.Has(Approve) && !t.Has(Call):
		return errors.New("the right approve is for a client's own calls, so it needs call; to decide others' calls, use console")
	case t.Subject != "" && !t.Has(Console):
		return errors.New("only a token for the console can stand for a subject")
	case t.Subject != "" && !soundSubject(t.Subject):
		return fmt.Errorf("%.300q is not a subject", t.Subject)
	case t.Expired():
		return errors.New("the time of expiry has passed")
	}
	return nil
}

func soundSubject(subject string) bool {
	return plain(subject) && len(oidcPrefix+subject) <= keys.MaxID
}

// plain reports whether a name reads as what it is.
func plain(name string) bool {
	return name != "" && name == strings.TrimSpace(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar })
}
