package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const matchTimeout = 500 * time.Millisecond

// compilePattern prefers Go's engine, which takes linear time. The other one adds
// lookaround and backreferences.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = matchTimeout
	return backtracker{re}, nil
}

type backtracker struct{ *regexp2.Regexp }

func (b backtracker) MatchString(s string) bool {
	matched, err := b.Regexp.MatchString(s)
	if err != nil {
		// Neither answer is safe: under "not", a failed match lets the value in.
		panic(overrun(fmt.Sprintf("matching a value against the pattern %s took too long; send a shorter value that fits it", clip(b.String()))))
	}
	return matched
}

func patternFault(pattern string) string {
	if _, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		return ""
	}
	if _, err := compilePattern(pattern); err != nil {
		return "is not a regular expression: " + clip(err.Error())
	}
	return ""
}
