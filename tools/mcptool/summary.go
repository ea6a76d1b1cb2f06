package mcptool

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// withStructuredText adds the structured result to the content where the text only sums
// it up. As one more text, it passes whatever trims or redacts the others.
func withStructuredText(result toolcrib.Result) toolcrib.Result {
	if len(result.Structured) == 0 {
		return result
	}
	var texts []string
	for _, b := range result.Content {
		if b.Type == toolcrib.TextBlock && strings.TrimSpace(b.Text) != "" {
			texts = append(texts, b.Text)
		}
	}
	// With no text at all, a model reads the structured result anyway.
	if len(texts) > 0 && !holdAllValues(texts, result.Structured) {
		result.Content = append(result.Content, toolcrib.Text(string(result.Structured)))
	}
	return result
}

// holdAllValues reports whether texts have every word of the values in some JSON, as
// they do if they repeat it in any layout.
func holdAllValues(texts []string, data []byte) bool {
	if slices.Contains(texts, string(data)) {
		return true
	}
	known := map[string]bool{}
	for _, text := range texts {
		if encoded := []byte(text); jsontree.Valid(encoded) { // its escapes would hide words
			for word := range valueWords(encoded) {
				known[word] = true
			}
		}
		for word := range wordsOf(text) {
			known[word] = true
		}
	}
	for word := range valueWords(data) {
		if !known[word] {
			return false
		}
	}
	return true
}

func wordsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// valueWords yields the words of the strings, numbers and booleans in some JSON, without those of its keys.
func valueWords(data []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		dec := jsontree.NewDecoder(data, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		defer dec.Release()
		for {
			token, err := dec.ReadToken()
			if err != nil {
				return
			}
			container, position := dec.StackIndex(dec.StackDepth())
			if isKey := container == '{' && position%2 == 1; isKey || token.Kind() == 'n' {
				continue
			}
			for word := range wordsOf(token.String()) {
				if !yield(word) {
					return
				}
			}
		}
	}
}
