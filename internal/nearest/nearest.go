// Package nearest guesses which name a misspelt one was meant to be.
package nearest

import (
	"cmp"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Name returns the known name most like word, or "" if none is close.
func Name(word string, known []string) string {
	word = strings.ToLower(word)
	best := ""
	bestDistance := 2 + len(word)/3
	for _, name := range known {
		if gap := len(name) - len(word); gap >= bestDistance || -gap >= bestDistance {
			continue
		}
		if d := levenshtein.ComputeDistance(word, strings.ToLower(name)); d < bestDistance {
			best = name
			bestDistance = d
		}
	}
	// One slip turns a very short word into many others: cmd is command, not cwd.
	if best != "" && bestDistance > 0 && len(word) <= 3 {
		return cmp.Or(abbreviated(word, known), best)
	}
	return best
}

// abbreviated returns the shortest name that starts as word does and has its letters in order.
func abbreviated(word string, known []string) (best string) {
	for _, name := range known {
		lower := strings.ToLower(name)
		rest := word
		for i := 0; i < len(lower) && rest != "" && lower[0] == word[0]; i++ {
			rest = strings.TrimPrefix(rest, lower[i:i+1])
		}
		if rest == "" && len(name) <= 4*len(word) && (best == "" || len(name) < len(best)) {
			best = name
		}
	}
	return best
}
