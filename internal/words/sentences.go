package words

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sentences splits text into sentences. A paragraph, a heading and an item of a
// list each count as one, but a line that merely wraps does not.
func Sentences(text string) []string {
	var all []string
	start := 0
	lettered := false
	cut := func(end int) {
		if lettered { // a list's "1." belongs to what follows
			all = append(all, strings.TrimSpace(text[start:end]))
			start = end
			lettered = false
		}
	}
	for i, r := range text {
		lettered = lettered || unicode.IsLetter(r)
		switch r {
		case '。', '！', '？', '।', '؟':
			cut(i + utf8.RuneLen(r))
		case '.', '!', '?':
			if next, _ := utf8.DecodeRuneInString(text[i+1:]); unicode.IsSpace(next) && !abbreviated(text[:i]) {
				cut(i + 1)
			}
		case '\n':
			if next, _ := utf8.DecodeRuneInString(strings.TrimLeft(text[i+1:], " \t\r")); !unicode.IsLower(next) {
				cut(i)
			}
		}
	}
	lettered = lettered || strings.ContainsFunc(text[start:], unicode.IsDigit)
	cut(len(text))
	return all
}

func abbreviated(before string) bool {
	for _, short := range []string{"e.g", "E.g", "i.e", " vs", " cf", " approx", " incl"} {
		if strings.HasSuffix(before, short) {
			return true
		}
	}
	return false
}
