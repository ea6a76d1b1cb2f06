package search

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// spelling finds the stems that are spelt like a word: its longer and shorter
// forms ("mongo" and "mongodb"), compounds that hold it, and slips of typing.
type spelling struct {
	holders  map[trigram][]term
	trigrams [][]trigram // by term; nil for all but stems
}

// A trigram is three letters of 21 bits each.
type trigram uint64

// trigrams returns the distinct runs of three letters in a stem, counting its
// start as a letter. Short stems and numbers have none: they match only exactly.
func trigrams(stem string) []trigram {
	n := utf8.RuneCountInString(stem)
	if first, _ := utf8.DecodeRuneInString(stem); n < 4 || n > 40 || !unicode.IsLetter(first) {
		return nil
	}
	all := make([]trigram, 0, n)
	g := trigram(' ')
	for _, letter := range stem {
		if g = (g<<21 | trigram(letter)) & (1<<63 - 1); g>>42 != 0 && !slices.Contains(all, g) {
			all = append(all, g)
		}
	}
	return all
}

func newSpelling(stems map[string]term, terms int) *spelling {
	s := &spelling{holders: make(map[trigram][]term, min(len(stems), 4096)), trigrams: make([][]trigram, terms)}
	for stem, t := range stems {
		s.trigrams[t] = trigrams(stem)
		for _, g := range s.trigrams[t] {
			s.holders[g] = append(s.holders[g], t)
		}
	}
	return s
}

const (
	minLikeness = 0.5
	maxAlike    = 8
)

// alike returns the stems most like the one with the trigrams all, weighted
// from 0 to 1 by the share that they have in common. shared is zeroed space,
// one byte a term.
func (s *spelling) alike(all []trigram, shared []uint8) []match {
	var candidates []term
	for _, g := range all {
		for _, t := range s.holders[g] {
			if shared[t]++; shared[t] == 3 {
				candidates = append(candidates, t)
			}
		}
	}
	var found []match
	for _, t := range candidates {
		if likeness := 2 * float32(shared[t]) / float32(len(all)+len(s.trigrams[t])); likeness >= minLikeness {
			found = append(found, match{t, likeness})
		}
	}
	for _, g := range all {
		for _, t := range s.holders[g] {
			shared[t] = 0
		}
	}
	slices.SortFunc(found, func(a, b match) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.term, b.term)) })
	return found[:min(len(found), maxAlike)]
}
