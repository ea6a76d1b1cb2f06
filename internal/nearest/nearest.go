// Package nearest guesses which name a misspelt one was meant to be.
package nearest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Name returns the known name most like word, or "" if none is close.
func Name(word string, known []string) string {
	word = strings.ToLower(word)
	best, least := "", 2+len(word)/3
	for _, name := range known {
		if gap := len(name) - len(word); gap >= least || -gap >= least {
			continue
		}
		if d := levenshtein.ComputeDistance(word, strings.ToLower(name)); d < least {
			best, least = name, d
		}
	}
	return best
}
