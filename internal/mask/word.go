package mask

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// wordMark sets the parts of a [Word] apart. No credential can hold it.
const wordMark = "\x00"

// Word returns what to give [Masker.Add] for a credential that is also an ordinary
// word. It is masked only where it stands as a credential: as the password in a URL,
// or after a name like a credential's. name, if any, is its own variable or flag, or
// its scheme with the space after it.
func Word(name, text string) string { return wordMark + name + wordMark + text }

type word struct{ name, text string }

// parseWord is the reverse of [Word].
func parseWord(secret string) (word, bool) {
	rest, marked := strings.CutPrefix(secret, wordMark)
	name, text, _ := strings.Cut(rest, wordMark)
	return word{name: strings.TrimLeft(name, "-"), text: text}, marked && text != ""
}

func (w word) mask(s string) string {
	var masked strings.Builder
	copied := 0
	for from := 0; ; {
		next := strings.Index(s[from:], w.text)
		if next < 0 {
			break
		}
		start := from + next
		from = start + len(w.text)
		if w.standsBetween(s[:start], s[from:]) {
			masked.WriteString(s[copied:start])
			masked.WriteString(Text)
			copied = from
		}
	}
	if copied == 0 {
		return s
	}
	return masked.String() + s[copied:]
}

// standsBetween reports whether the word is a credential between these two texts.
func (w word) standsBetween(before, after string) bool {
	if next, _ := utf8.DecodeRuneInString(after); isInName(next) {
		return false
	}
	if strings.HasSuffix(before, ":") && strings.HasPrefix(after, "@") {
		return true
	}
	const padding = " \t\"'\\"
	lead := strings.TrimRight(before, padding)
	if strings.HasSuffix(lead, "=") || strings.HasSuffix(lead, ":") {
		return w.isValueOf(lastName(strings.TrimRight(lead[:len(lead)-1], padding)))
	}
	if len(lead) == len(before) {
		return false
	}
	// After a space, prose would match too. So only a flag counts, or the word's own scheme.
	name := lastName(lead)
	return strings.HasPrefix(name, "-") && w.isValueOf(name) || name != "" && name+" " == w.name
}

// isValueOf reports whether the word is a credential under that name.
func (w word) isValueOf(name string) bool {
	name = strings.TrimLeft(name, "-")
	return name != "" && (strings.EqualFold(name, w.name) || IsSecretName(name))
}

func lastName(s string) string { return s[len(strings.TrimRightFunc(s, isInName)):] }

func isInName(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' }
