package search

// A lexicon is a map from text to words. Most words fit in a number, which is
// quicker to hash and compare, and leaves the garbage collector nothing to scan.
type lexicon struct {
	short table[word]
	long  map[string]word
}

func newLexicon(size int) lexicon {
	return lexicon{newTable[word](size / 2), make(map[string]word, size/2)}
}

const shortBytes = 8

// pack is one to one, since no word holds a zero byte.
func pack(text string) (n uint64) {
	for i := range len(text) {
		n = n<<8 | uint64(text[i])
	}
	return n
}

func (l *lexicon) get(text string) (w word, ok bool) {
	if len(text) > shortBytes {
		w, ok = l.long[text]
	} else {
		w, ok = l.short.get(pack(text))
	}
	return w, ok
}

func (l *lexicon) set(text string, w word) {
	if len(text) > shortBytes {
		l.long[text] = w
	} else {
		l.short.set(pack(text), w)
	}
}
