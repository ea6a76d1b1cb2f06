package search

import (
	"cmp"
	"slices"
	"unicode"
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
	letters := []rune(" " + stem)
	if len(letters) < 5 || len(letters) > 40 || !unicode.IsLetter(letters[1]) {
		return nil
	}
	all := make([]trigram, 0, len(letters))
	for i := range len(letters) - 2 {
		if g := trigram(letters[i])<<42 | trigram(letters[i+1])<<21 | trigram(letters[i+2]); !slices.Contains(all, g) {
			all = append(all, g)
		}
	}
	return all
}

func newSpelling(stems map[string]term, terms int) *spelling {
	s := &spelling{holders: map[trigram][]term{}, trigrams: make([][]trigram, terms)}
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
