// Package ident holds the Messages API's rule for the names of tools and the ids of calls.
package ident

import "strings"

// MaxLen is the length of the longest name of a tool.
const MaxLen = 128

// Nearest returns s with an underscore for each character that a name cannot have.
func Nearest(s string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, s)
}

// Valid reports whether s has only the characters of a name, and at least one.
func Valid(s string) bool { return s != "" && Nearest(s) == s }
