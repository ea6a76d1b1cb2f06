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
	stems   []string // by term; empty for all but stems
	sizes   []uint8  // by term: how many trigrams it has
	holders map[trigram][]term
}

// A trigram is three letters in a row.
type trigram [3]rune

const (
	minShared   = 3   // trigrams that two stems must have in common
	minLikeness = 0.5 // and the share of all their trigrams that those must be
	maxAlike    = 8
)

// trigrams returns the distinct runs of three letters in a stem, counting its
// start as a letter. Short stems and numbers have none: they match only exactly.
func trigrams(stem string) []trigram {
	length := utf8.RuneCountInString(stem)
	first, _ := utf8.DecodeRuneInString(stem)
	if length < 4 || length > 40 || !unicode.IsLetter(first) {
		return nil
	}
	all := make([]trigram, 0, length)
	window := trigram{2: ' '}
	for _, letter := range stem {
		window = trigram{window[1], window[2], letter}
		if window[0] != 0 && !slices.Contains(all, window) {
			all = append(all, window)
		}
	}
	return all
}

func newSpelling(stems map[string]term, terms term) *spelling {
	s := &spelling{
		stems:   make([]string, terms),
		sizes:   make([]uint8, terms),
		holders: map[trigram][]term{},
	}
	for stem, t := range stems {
		own := trigrams(stem)
		s.stems[t] = stem
		s.sizes[t] = uint8(len(own))
		for _, g := range own {
			s.holders[g] = append(s.holders[g], t)
		}
	}
	return s
}

// alike returns the stems most like one, weighted from 0 to 1 by the share of
// trigrams that they have in common. shared is working space, one byte a term,
// which is all zeros before and after.
func (s *spelling) alike(stem string, shared []uint8) []match {
	own := trigrams(stem)
	var candidates []term
	for _, g := range own {
		for _, t := range s.holders[g] {
			shared[t]++
			if shared[t] == minShared {
				candidates = append(candidates, t)
			}
		}
	}
	var found []match
	for _, t := range candidates {
		likeness := 2 * float32(shared[t]) / float32(len(own)+int(s.sizes[t]))
		if likeness >= minLikeness {
			found = append(found, match{t, likeness})
		}
	}
	for _, g := range own {
		for _, t := range s.holders[g] {
			shared[t] = 0
		}
	}
	slices.SortFunc(found, func(a, b match) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.term, b.term))
	})
	return found[:min(len(found), maxAlike)]
}
