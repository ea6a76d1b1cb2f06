package search

import (
	"math"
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
	nameField: 2, keywordField: 2, serviceField: 1, descriptionField: 1, queryField: 0.5,
	argumentField: 0.5, argumentTextField: 0.5, enumField: 0.5,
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
	pairs    map[[2]term]term
	words    map[string]word // as written; most repeat, and stemming is the dearest step
	postings [][]posting     // by term
	spelling *spelling
	variants []atomic.Pointer[[]match] // by term, filled as queries ask
	scorers  sync.Pool
}

// A document is the text of one tool, by field.
type document [fieldCount][]string

// An occurrence is one use of a term in a field of a tool.
type occurrence struct {
	term  term
	field field
}

type analysis struct {
	occurrences []occurrence
	lengths     [fieldCount]float32
}

// newIndex indexes size tools. read appends a tool's text to an empty document.
func newIndex(size int, read func(tool int, into *document)) *index {
	ix := &index{
		size: size, stems: make(map[string]term, size), meanings: map[string]term{},
		pairs: make(map[[2]term]term, 4*size), words: make(map[string]word, 2*size),
	}
	tools := make([]analysis, size)
	var doc document
	var buffer []occurrence
	for i := range tools {
		read(i, &doc)
		a := analysis{occurrences: buffer[:0]}
		for f, texts := range doc {
			for _, text := range texts {
				ix.analyse(&a, field(f), text)
			}
			doc[f] = texts[:0]
		}
		buffer = a.occurrences
		tools[i] = analysis{append([]occurrence(nil), buffer...), a.lengths}
	}
	ix.post(tools)
	ix.weigh()
	ix.variants = make([]atomic.Pointer[[]match], len(ix.postings))
	ix.spelling = newSpelling(ix.stems, len(ix.postings))
	return ix
}

func (ix *index) analyse(a *analysis, f field, text string) {
	previous := noTerm
	add := func(w word) {
		if w == noWord {
			return
		}
		a.occurrences = append(a.occurrences, occurrence{w.stem, f})
		if w.meaning != w.stem {
			a.occurrences = append(a.occurrences, occurrence{w.meaning, f})
		}
		if previous != noTerm && f <= queryField {
			a.occurrences = append(a.occurrences, occurrence{intern(ix, ix.pairs, [2]term{previous, w.meaning}), f})
		}
		previous = w.meaning
		a.lengths[f]++
	}
	for letters := range words.Runs(text) {
		if w, ok := ix.words[letters]; ok {
			add(w)
			continue
		}
		parts, whole := wordsOf(letters)
		if whole != "" {
			a.occurrences = append(a.occurrences, occurrence{intern(ix, ix.stems, words.Stem(whole)), f})
		}
		for _, part := range parts {
			w := ix.word(part)
			if add(w); len(parts) == 1 && part != letters {
				ix.words[letters] = w
			}
		}
	}
}

// firstUnspaced is where Thai starts, the first script in Unicode that has no spaces.
const firstUnspaced = 0xE00

func (ix *index) word(text string) word {
	w, ok := ix.words[text]
	if ok {
		return w
	}
	if w = noWord; !words.Stop(text) {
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
		if whole = parts[0] + parts[1]; words.Meaning(whole) != "" { // "JavaScript" is not about Java
			return []string{whole}, ""
		}
	}
	return parts, whole
}

func intern[K comparable](ix *index, terms map[K]term, key K) term {
	t, ok := terms[key]
	if !ok {
		t = term(len(ix.stems) + len(ix.meanings) + len(ix.pairs))
		terms[key] = t
	}
	return t
}

// post fills the postings with each term's frequency, weighted by field and length.
func (ix *index) post(tools []analysis) {
	// A field's mean length is over the tools that have it, or else the few with
	// keywords would all look long-winded.
	var total, users [fieldCount]float32
	room, all := make([]int32, len(ix.stems)+len(ix.meanings)+len(ix.pairs)), 0
	for _, a := range tools {
		for f, length := range a.lengths {
			total[f] += length
			users[f] += min(length, 1)
		}
		for _, o := range a.occurrences {
			room[o.term]++
		}
		all += len(a.occurrences)
	}
	ix.postings = make([][]posting, len(room))
	space := make([]posting, all)
	for t, n := range room {
		ix.postings[t], space = space[:0:n], space[n:]
	}
	for i, a := range tools {
		var weights [fieldCount]float32
		for f, length := range a.lengths {
			weights[f] = fieldWeights[f] / (1 - lengthBias + lengthBias*length*users[f]/max(total[f], 1))
		}
		for _, o := range a.occurrences {
			list := ix.postings[o.term]
			if last := len(list) - 1; last >= 0 && list[last].tool == int32(i) {
				list[last].score += weights[o.field]
			} else {
				ix.postings[o.term] = append(list, posting{int32(i), weights[o.field]})
			}
		}
	}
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
