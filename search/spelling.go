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
	numbers table[int32]
	// The stems with trigram number n are terms[starts[n]:starts[n+1]].
	starts []int32
	terms  []term
}

// A trigram is three letters of 21 bits each.
type trigram = uint64

// appendTrigrams adds the distinct runs of three letters in a stem, counting its
// start as a letter. Short stems and numbers have none: they match only exactly.
func appendTrigrams(all []trigram, stem string) []trigram {
	n := utf8.RuneCountInString(stem)
	if first, _ := utf8.DecodeRuneInString(stem); n < 4 || n > 40 || !unicode.IsLetter(first) {
		return all
	}
	g, start := trigram(' '), len(all)
	for _, letter := range stem {
		if g = (g<<21 | trigram(letter)) & (1<<63 - 1); g>>42 != 0 && !slices.Contains(all[start:], g) {
			all = append(all, g)
		}
	}
	return all
}

func newSpelling(stems map[string]term, terms term) *spelling {
	s := &spelling{stems: make([]string, terms), sizes: make([]uint8, terms), numbers: newTable[int32](min(len(stems), 4000))}
	for stem, t := range stems {
		s.stems[t] = stem
	}
	type holding struct {
		number int32
		term   term
	}
	holdings := make([]holding, 0, 6*len(stems))
	var own []trigram
	for t, stem := range s.stems {
		own = appendTrigrams(own[:0], stem)
		s.sizes[t] = uint8(len(own))
		for _, g := range own {
			n, ok := s.numbers.get(g)
			if !ok {
				n, s.starts = int32(len(s.starts)), append(s.starts, 0)
				s.numbers.set(g, n)
			}
			s.starts[n]++
			holdings = append(holdings, holding{n, term(t)})
		}
	}
	// A counting sort: counts become ends, and then, as terms are placed, starts.
	s.starts, s.terms = append(s.starts, 0), make([]term, len(holdings))
	for n := 1; n < len(s.starts); n++ {
		s.starts[n] += s.starts[n-1]
	}
	for _, h := range holdings {
		s.starts[h.number]--
		s.terms[s.starts[h.number]] = h.term
	}
	return s
}

func (s *spelling) holders(g trigram) []term {
	if n, ok := s.numbers.get(g); ok {
		return s.terms[s.starts[n]:s.starts[n+1]]
	}
	return nil
}

const (
	minLikeness = 0.5
	maxAlike    = 8
)

// alike returns the stems most like one, weighted from 0 to 1 by the share
// of trigrams that they have in common. shared is zeroed space,
// one byte a term.
func (s *spelling) alike(stem string, shared []uint8) []match {
	all := appendTrigrams(make([]trigram, 0, 16), stem)
	var candidates []term
	for _, g := range all {
		for _, t := range s.holders(g) {
			if shared[t]++; shared[t] == 3 {
				candidates = append(candidates, t)
			}
		}
	}
	var found []match
	for _, t := range candidates {
		if likeness := 2 * float32(shared[t]) / float32(len(all)+int(s.sizes[t])); likeness >= minLikeness {
			found = append(found, match{t, likeness})
		}
	}
	for _, g := range all {
		for _, t := range s.holders(g) {
			shared[t] = 0
		}
	}
	slices.SortFunc(found, func(a, b match) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.term, b.term)) })
	return found[:min(len(found), maxAlike)]
}
