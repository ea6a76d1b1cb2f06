// Package glob matches names against the one kind of pattern that users write.
//
// A * stands for any text, a ? for one character, and [a-c] for one of a class.
// A backslash makes the next character an ordinary one. Names are not paths, so
// a slash is ordinary too.
package glob

import (
	"path"
	"strings"
)

// Check returns an error if pattern is malformed.
func Check(pattern string) error {
	_, err := path.Match(pattern, "")
	return err
}

// Match reports whether all of name fits pattern. Nothing fits a malformed one.
func Match(pattern, name string) bool {
	matched, err := path.Match(hideSlashes(pattern), hideSlashes(name))
	return err == nil && matched
}

// hideSlashes keeps path.Match from stopping a * at a slash.
func hideSlashes(text string) string {
	return strings.ReplaceAll(text, "/", "\x00")
}
