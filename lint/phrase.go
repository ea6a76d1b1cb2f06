package lint

import (
	"slices"
	"strings"
	"sync"
)

// maxGap is how many words a "*" in a phrase may stand for.
const maxGap = 5

// A phrase is a sequence of steps. A step lists the words that may stand there,
// and an empty step is a gap.
type phrase [][]string

// phrases returns a function that reports whether a sentence's words hold one of
// the comma-separated phrases. In a phrase, "a/b" is either word, "*" is up to
// maxGap words, and a first step of "^" is the sentence's start. On 10,000 tools
// this is many times faster than a regular expression.
func phrases(list string) func(sentence []string) bool {
	parsed := sync.OnceValue(func() phraseSet { return newPhraseSet(list) })
	return func(sentence []string) bool {
		set := parsed()
		for i, word := range sentence {
			if set.opens(word, sentence[i+1:]) {
				return true
			}
		}
		return set.opens("^", sentence)
	}
}

// A phraseSet holds the rest of each phrase under the words that it may start with.
type phraseSet map[string][]phrase

func newPhraseSet(list string) phraseSet {
	set := phraseSet{}
	for text := range strings.SplitSeq(list, ",") {
		var p phrase
		for step := range strings.FieldsSeq(text) {
			p = append(p, strings.FieldsFunc(step, func(r rune) bool { return r == '/' || r == '*' }))
		}
		for _, first := range p[0] {
			set[first] = append(set[first], p[1:])
		}
	}
	return set
}

// opens reports whether a phrase starts with the word first and goes on in rest.
func (s phraseSet) opens(first string, rest []string) bool {
	return slices.ContainsFunc(s[first], func(p phrase) bool { return p.opens(rest) })
}

// opens reports whether the sentence starts with the phrase.
func (p phrase) opens(sentence []string) bool {
	switch {
	case len(p) == 0:
		return true
	case len(p[0]) > 0:
		return len(sentence) > 0 && slices.Contains(p[0], sentence[0]) && p[1:].opens(sentence[1:])
	}
	for skip := range min(maxGap, len(sentence)) + 1 {
		if p[1:].opens(sentence[skip:]) {
			return true
		}
	}
	return false
}
