package claude

import (
	"strconv"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// MaxRequestBytes is the largest body that the API takes.
const MaxRequestBytes = 32 << 20

// CheckOptions are the facts about a request that are not in its body.
type CheckOptions struct {
	Betas       []string // the anthropic-beta header
	Version     string   // the anthropic-version header; the current version by default
	CountTokens bool     // the body is for count_tokens, which takes no max_tokens
}

// Check judges the body of a Messages request. opts may be nil.
func Check(body []byte, opts *CheckOptions) Findings {
	if _, err := jsontree.Parse(body); err != nil {
		return Findings{{Rule: "invalid-json", Severity: SeverityError, Message: err.Error()}}
	}
	return nil
}

func excerpt(s string) string { return strconv.Quote(s) }
