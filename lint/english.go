package lint

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/words"
)

// prose is a text with its sentences split into words.
type prose struct {
	text      string
	opening   string // the first sentence
	sentences [][]string
}

func newProse(text string) prose {
	p := prose{text: strings.TrimSpace(text)}
	for _, sentence := range words.Sentences(text) {
		p.opening = cmp.Or(p.opening, sentence)
		p.sentences = append(p.sentences, words.All(sentence))
	}
	return p
}

// says reports whether any sentence holds one of the [phrases].
func (p prose) says(holds func([]string) bool) bool { return slices.ContainsFunc(p.sentences, holds) }

// englishness is above zero for English, below for another language, and zero
// for a text that gives no sign.
func (p prose) englishness() int {
	score := 0
	for _, sentence := range p.sentences {
		for _, word := range sentence {
			switch {
			case sharedWords()[word]:
				continue
			case words.Stop(word), verbEffect(word) != unknownEffect:
				score += 2
			case foreignWords()[word]:
				score -= 3
			case word[0] > unicode.MaxASCII:
				score--
			}
		}
	}
	return score
}

var (
	// sharedWords are English, and as common in another language.
	sharedWords = words.Set(`a am an as d do i in is m me no of on or re s so t us was we also will her i ll ve for to by at`)
	// foreignWords are frequent in other languages of the Latin script, without their accents.
	foreignWords = words.Set(`de del el la las los un una unos y en con por para que se su sus al es lo cuando como
		le les des du une et est pour dans avec sur au aux ou qui par ce cette pas
		der die das den dem ein eine einen einer eines und oder mit von fur zu zum zur ist nach aus auf im nicht wenn
		um uma da dos na nas em ao pelo pela nao il di della dei degli che gli nel
		een het van voor met naar och att ett som av og til na z w dla nie jest się bir ve icin ile yang dan untuk dari cua va`)
)

// An effect is what a verb says that a tool does.
type effect uint8

const (
	unknownEffect effect = iota
	reads
	computes // or otherwise acts, without saying whether anything changes
	writes
	destroys
)

var verbs = [...]func() map[string]bool{
	reads: words.Set(`get fetch retrieve read show view obtain search find lookup look query list enumerate describe
		inspect count peek browse return provide`),
	computes: words.Set(`calculate compute convert transform check verify validate analyze analyse explain generate
		download export extract parse run execute exec evaluate invoke call start launch open close stop navigate
		click hover press fill select drag resize wait capture manage handle process translate summarize compare resolve`),
	writes: words.Set(`create add make insert update edit modify change patch set put post send publish save store write
		upload append replace rename move merge copy clone duplicate fork push commit assign submit apply install
		upgrade deploy import enable disable mark buy purchase pay refund charge transfer book reserve approve reject
		cancel archive restore upsert subscribe unsubscribe reply invite register schedule`),
	destroys: words.Set(`delete del remove erase destroy drop purge wipe truncate kill terminate uninstall revoke clear`),
}

func verbEffect(word string) effect {
	_, e := verb(word)
	return e
}

// verb returns the plain form of a verb such as "searches", and its effect.
func verb(word string) (string, effect) {
	all := effects()
	if e := all[word]; e != unknownEffect {
		return word, e
	}
	plain, inflected := strings.CutSuffix(word, "s")
	if stem, ok := strings.CutSuffix(plain, "ie"); ok && all[plain] == unknownEffect {
		plain = stem + "y"
	} else if all[plain] == unknownEffect {
		plain = strings.TrimSuffix(plain, "e")
	}
	if e := all[plain]; inflected && e != unknownEffect {
		return plain, e
	}
	return "", unknownEffect
}

var effects = sync.OnceValue(func() map[string]effect {
	all := map[string]effect{}
	for e := reads; e <= destroys; e++ {
		for word := range verbs[e]() {
			all[word] = e
		}
	}
	return all
})

// termOf returns what a word shares with its other forms and its synonyms.
func termOf(word string) string {
	stem := words.Stem(word)
	if stem == "entri" {
		return "record"
	}
	if meaning := words.Meaning(stem); meaning != "" {
		return meaning
	}
	return stem
}

// fillers are words that add nothing to what a tool is said to do.
var fillers = words.Set(`tool tools function api mcp info information details detail data specific specified given
	provided particular single one new existing current all available using use uses used via based
	allows allow helper util utils endpoint operation operations v1 v2 v3 perform performs take takes against another`)
