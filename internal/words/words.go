// Package words turns prose and identifiers into the terms that search and
// lint compare.
package words

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

type class uint8

const (
	separator class = iota
	spaced          // a digit, or a letter of a script that puts spaces between words
	unspaced        // a letter of a script whose words run together
)

func classOf(r rune) class {
	if r >= utf8.RuneSelf {
		return classBeyondASCII(r)
	}
	return asciiClasses[r]
}

var asciiClasses = func() (classes [utf8.RuneSelf]class) {
	for _, r := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" {
		classes[r] = spaced
	}
	return classes
}()

func classBeyondASCII(r rune) class {
	switch {
	case r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return unspaced
	case unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark):
		return spaced
	default:
		return separator
	}
}

// Runs yields the unbroken runs of letters and digits in text, as they are
// written. It does not allocate, so callers can cache [Split] by run.
func Runs(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		open := separator
		for i, r := range text {
			c := classOf(r)
			if c == open || r >= utf8.RuneSelf && open != separator && unicode.IsMark(r) {
				continue
			}
			if open != separator && !yield(text[start:i]) {
				return
			}
			start = i
			open = c
		}
		if open != separator {
			yield(text[start:])
		}
	}
}

// Split returns the words of one run, in lower case and without accents:
// "parseHTTPHeaders" gives parse, http and headers. A script without spaces
// gives each character and each pair of neighbours.
func Split(run string) []string { return appendWords(make([]string, 0, 4), run) }

func appendWords(parts []string, run string) []string {
	if !strings.ContainsFunc(run, func(r rune) bool { return r >= utf8.RuneSelf || 'A' <= r && r <= 'Z' }) {
		return append(parts, run)
	}
	if first, _ := utf8.DecodeRuneInString(run); classOf(first) == unspaced {
		return append(parts, characterPairs([]rune(norm.NFKC.String(run)))...)
	}
	run = unaccent(run)
	// With the accents gone, lower case has the same offsets in all but a few old scripts.
	lower := strings.ToLower(run)
	if len(lower) != len(run) {
		return append(parts, lower)
	}
	start := 0
	previous := rune(0)
	for i, r := range run {
		if i > 0 && (r < 'a' || r > 'z') && startsWord(previous, r, run[i+utf8.RuneLen(r):]) {
			parts = append(parts, lower[start:i])
			start = i
		}
		previous = r
	}
	return append(parts, lower[start:])
}

func startsWord(previous, r rune, rest string) bool {
	if !unicode.IsUpper(r) {
		return false
	}
	next, size := utf8.DecodeRuneInString(rest)
	if !unicode.IsUpper(previous) {
		return unicode.IsLower(previous) || unicode.IsLower(next)
	}
	after, _ := utf8.DecodeRuneInString(rest[size:])
	plural := next == 's' && !unicode.IsLower(after) // as in "URLs"
	return unicode.IsLower(next) && !plural
}

func characterPairs(run []rune) []string {
	parts := make([]string, 0, 2*len(run))
	for i := range run {
		parts = append(parts, string(run[i]))
		if i+1 < len(run) {
			parts = append(parts, string(run[i:i+2]))
		}
	}
	return parts
}

// strokes spells the letters that Unicode does not take apart into a base and an accent.
var strokes = strings.NewReplacer("ß", "ss", "æ", "ae", "Æ", "AE", "œ", "oe", "Œ", "OE", "ø", "o", "Ø", "O",
	"ł", "l", "Ł", "L", "đ", "d", "Đ", "D", "ı", "i", "ς", "σ")

func unaccent(s string) string {
	if utf8.RuneCountInString(s) == len(s) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36f {
			return -1
		}
		return r
	}, strokes.Replace(norm.NFKD.String(s)))
}

// All returns the words of text in order, as [Split] gives them.
func All(text string) []string {
	all := make([]string, 0, len(text)/5+1)
	for run := range Runs(text) {
		all = appendWords(all, run)
	}
	return all
}

// Key returns text with its case, accents and punctuation removed, so that
// "createIssue", "create_issue" and "Create issue" are the same.
func Key(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for run := range Runs(text) {
		b.WriteString(strings.ToLower(unaccent(run)))
	}
	return b.String()
}
