// Package cut shortens text between characters.
package cut

import "unicode/utf8"

// Head returns the longest start of s that has at most n bytes and splits no character.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	n = max(n, 0)
	for back := 0; n > 0 && back < utf8.UTFMax-1 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// Short is like [Head], and marks a cut with an ellipsis.
func Short(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return Head(s, n) + "…"
}
