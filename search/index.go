package search

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/words"
)

// A field is a part of a tool's definition with a weight of its own (BM25F).
type field uint8

// The fields up to queryField are phrases, whose pairs of words are indexed too.
const (
	nameField field = iota
	keywordField
	serviceField
	descriptionField
	queryField
	argumentField
	argumentTextField
	enumField
	fieldCount
)

var fieldWeights = [fieldCount]float32{
	nameField:         2,
	keywordField:      2,
	serviceField:      1,
	descriptionField:  1,
	queryField:        0.5,
	argumentField:     0.5,
	argumentTextField: 0.5,
	enumField:         0.5,
}

// BM25's usual k1 and b.
const (
	saturation = 1.2
	lengthBias = 0.75
)

// A term is a stem, a group of synonyms or a pair of words, by its number in an index.
type term int32

const noTerm term = -1

// A word has a term for its stem and one for its meaning, which its synonyms
// share. Without synonyms the two are the same.
type word struct{ stem, meaning term }

// A pair is the meanings of two words in a row.
type pair struct{ first, second term }

// noWord stands for a word that says nothing, such as "the".
var noWord = word{noTerm, noTerm}

// A posting is what one term adds to one tool's score.
type posting struct {
	tool  int32
	score float32
}

// An index is built once, and then any number of queries may share it.
type index struct {
	size     int
	stems    map[string]term
	meanings map[string]term
	pairs    map[pair]term
	words    map[string]word // as written; most repeat, and stemming is the slowest step
	postings [][]posting     // by term
	spelling *spelling
	variants []atomic.Pointer[[]match] // by term, filled as queries ask
	scorers  sync.Pool
}

// A document is the text of one tool, by field.
type document [fieldCount][]string

// An analysis is the terms of one tool, field after field.
type analysis struct {
	terms   []term
	ends    [fieldCount]int32 // of each field in terms
	lengths [fieldCount]float32
}

// A compound is a run of letters that holds several words, such as userId.
type compound struct {
	whole term
	parts []word
}

// newIndex indexes size tools. read appends a tool's text to an empty document.
func newIndex(size int, read func(tool int, into *document)) *index {
	ix := &index{
		size:     size,
		stems:    make(map[string]term, size),
		meanings: map[string]term{},
		pairs:    make(map[pair]term, 4*size),
		words:    make(map[string]word, 2*size),
	}
	tools := make([]analysis, size)
	compounds := map[string]compound{}
	var doc document
	var buffer []term
	for i := range tools {
		read(i, &doc)
		a := &tools[i]
		a.terms = buffer[:0]
		for f, texts := range doc {
			for _, text := range texts {
				ix.analyse(a, field(f), text, compounds)
			}
			doc[f] = texts[:0]
			a.ends[f] = int32(len(a.terms))
		}
		buffer = a.terms
		a.terms = slices.Clone(a.terms)
	}
	ix.fillPostings(tools)
	ix.weigh()
	ix.variants = make([]atomic.Pointer[[]match], len(ix.postings))
	ix.spelling = newSpelling(ix.stems, ix.terms())
	return ix
}

func (ix *index) analyse(a *analysis, f field, text string, compounds map[string]compound) {
	previous := noTerm
	add := func(w word) {
		if w == noWord {
			return
		}
		a.terms = append(a.terms, w.stem)
		if w.meaning != w.stem {
			a.terms = append(a.terms, w.meaning)
		}
		if previous != noTerm && f <= queryField {
			a.terms = append(a.terms, intern(ix, ix.pairs, pair{previous, w.meaning}))
		}
		previous = w.meaning
		a.lengths[f]++
	}
	for letters := range words.Runs(text) {
		if w, ok := ix.words[letters]; ok {
			add(w)
			continue
		}
		c, ok := compounds[letters]
		if !ok {
			parts, whole := wordsOf(letters)
			if len(parts) == 1 {
				w := ix.word(parts[0])
				ix.words[letters] = w
				add(w)
				continue
			}
			c = ix.compound(parts, whole)
			if f != nameField { // where none repeats
				compounds[letters] = c
			}
		}
		if c.whole != noTerm {
			a.terms = append(a.terms, c.whole)
		}
		for _, w := range c.parts {
			add(w)
		}
	}
}

func (ix *index) compound(parts []string, whole string) compound {
	c := compound{noTerm, make([]word, len(parts))}
	if whole != "" {
		c.whole = intern(ix, ix.stems, words.Stem(whole))
	}
	for i, part := range parts {
		c.parts[i] = ix.word(part)
	}
	return c
}

// firstUnspaced is where Thai starts, the first script in Unicode that has no spaces.
const firstUnspaced = 0xE00

func (ix *index) word(text string) word {
	w, ok := ix.words[text]
	if ok {
		return w
	}
	w = noWord
	if !words.Stop(text) {
		stem := words.Stem(text)
		w.stem = intern(ix, ix.stems, stem)
		w.meaning = w.stem
		if meaning := words.Meaning(stem); meaning != "" {
			w.meaning = intern(ix, ix.meanings, meaning)
		}
	}
	// A pair of Chinese characters is a word here, but as a run it is three.
	if first, _ := utf8.DecodeRuneInString(text); first < firstUnspaced || utf8.RuneCountInString(text) == 1 {
		ix.words[text] = w
	}
	return w
}

// wordsOf returns the words in one run of letters and, for a run such as "GitHub"
// that people also write as one word, that word too.
func wordsOf(letters string) (parts []string, whole string) {
	parts = words.Split(letters)
	if len(parts) == 2 {
		whole = parts[0] + parts[1]
		if words.Meaning(whole) != "" { // "JavaScript" is not about Java
			return []string{whole}, ""
		}
	}
	return parts, whole
}

func (ix *index) terms() term { return term(len(ix.stems) + len(ix.meanings) + len(ix.pairs)) }

// intern returns the term that terms has for key, or else gives it the index's next one.
func intern[K comparable](ix *index, terms map[K]term, key K) term {
	t, ok := terms[key]
	if !ok {
		t = ix.terms()
		terms[key] = t
	}
	return t
}

// fillPostings gives each posting its term's frequency, weighted by field and length.
func (ix *index) fillPostings(tools []analysis) {
	// A field's mean length is over the tools that have it, or else the few with
	// keywords would all look long-winded.
	var totalLength, toolsWith [fieldCount]float32
	for i := range tools {
		for f, length := range tools[i].lengths {
			totalLength[f] += length
			toolsWith[f] += min(length, 1)
		}
	}
	ix.postings = allocatePostings(tools, ix.terms())
	frequencies := make([]float32, ix.terms()) // in one tool
	for i := range tools {
		a := &tools[i]
		start := int32(0)
		for f, end := range a.ends {
			lengthPenalty := 1 - lengthBias + lengthBias*a.lengths[f]*toolsWith[f]/max(totalLength[f], 1)
			for _, t := range a.terms[start:end] {
				frequencies[t] += fieldWeights[f] / lengthPenalty
			}
			start = end
		}
		for _, t := range a.terms {
			if frequencies[t] > 0 {
				ix.postings[t] = append(ix.postings[t], posting{int32(i), frequencies[t]})
				frequencies[t] = 0
			}
		}
	}
}

// allocatePostings returns an empty list for each term, with room for all its uses.
func allocatePostings(tools []analysis, terms term) [][]posting {
	uses := make([]int32, terms)
	for i := range tools {
		for _, t := range tools[i].terms {
			uses[t]++
		}
	}
	lists := make([][]posting, terms)
	for t, n := range uses {
		lists[t] = make([]posting, 0, n)
	}
	return lists
}

// weigh turns frequencies into scores, so that a query only has to add.
func (ix *index) weigh() {
	for t, list := range ix.postings {
		rarity := ix.rarity(term(t))
		for i, p := range list {
			list[i].score = rarity * p.score * (saturation + 1) / (p.score + saturation)
		}
	}
}

// rarity is BM25's inverse document frequency.
func (ix *index) rarity(t term) float32 {
	n := float64(len(ix.postings[t]))
	return float32(math.Log(1 + (float64(ix.size)-n+0.5)/(n+0.5)))
}
