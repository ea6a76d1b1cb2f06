package lint

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/words"
)

// An intent is what a brief tool does, loosely enough to match a paraphrase.
type intent struct {
	actions []concept // the verbs of the name and of the summary
	named   []concept // what the name says that it acts on
	said    []concept // what the summary says, its subject first
}

// briefSentences is the longest description that its first sentence can stand for.
const briefSentences = 3

var (
	// incidental words in a summary qualify a thing without making it another.
	incidental = words.Set(`record records entry item latest today recent level whether many up full`)
	// readings are what "check" gets, where it otherwise tests.
	readings = words.Set(`status balance funds stock inventory availability weather price rate time level progress`)
)

func (p *pass) intentOf(f *profile) (g intent) {
	long := len(f.description.sentences) > briefSentences || len(f.summaryTerms) > 2*briefSummary
	if long || !f.english && f.description.englishness() < 0 {
		return g
	}
	add := func(to *[]concept, word string) {
		if word == "check" && slices.ContainsFunc(f.nameWords, func(word string) bool { return readings()[word] }) {
			word = "get"
		}
		if c := p.conceptOf(word); !words.Stop(word) && !fillers()[word] && !slices.Contains(*to, c) {
			*to = append(*to, c)
		}
	}
	name := f.nameWords[:min(len(f.nameWords), maxTerms)]
	at := slices.Index(name, f.verb)
	if len(name) > 0 && actionWords()[name[0]] {
		at = 0
	}
	for i, word := range name {
		if i == at {
			add(&g.actions, word)
		} else {
			add(&g.named, word)
		}
	}
	opening := f.openingWord()
	knownAction := f.saidAction != "" || actionWords()[opening] || actionWords()[strings.TrimSuffix(opening, "s")]
	opens := knownAction || p.conceptOf(opening).among(g.actions)
	for _, word := range f.summary()[:min(len(f.summary()), maxTerms)] {
		if opens && word == opening {
			add(&g.actions, word)
			opens = false
		} else if !incidental()[word] || slices.Contains(name, word) {
			add(&g.said, word)
		}
	}
	return g
}

// paraphrases reports whether two brief tools do the same to the same thing, in
// other words, and neither says much that the other does not.
func paraphrases(a, b *profile) bool {
	x := &a.intent
	y := &b.intent
	if len(x.said) == 0 || len(y.said) == 0 || !x.isAbout(y.said[0]) || !y.isAbout(x.said[0]) || !actAlike(a, b) {
		return false
	}
	ownX := y.lacks(x.said)
	ownY := x.lacks(y.said)
	// Where each has words of its own, they are probably the difference.
	if min(ownX, ownY) > 0 || max(ownX, ownY) > min(len(x.said)-ownX, len(y.said)-ownY) {
		return false
	}
	return !a.specialises(y, ownX+ownY > 0) && !b.specialises(x, ownX+ownY > 0)
}

func (g *intent) isAbout(subject concept) bool {
	return subject.like(g.said[0]) || subject.among(g.named)
}

func (g *intent) has(c concept) bool {
	return c.among(g.said) || c.among(g.named) || c.among(g.actions)
}

// lacks counts the concepts that the tool does not speak of.
func (g *intent) lacks(concepts []concept) (n int) {
	for _, c := range concepts {
		if !g.has(c) {
			n++
		}
	}
	return n
}

func actAlike(a, b *profile) bool {
	x := a.intent.actions
	y := b.intent.actions
	if a.many != b.many && (a.action == "list" || b.action == "list") && len(a.intent.named) > 0 && len(b.intent.named) > 0 {
		return false
	}
	return sameAction(a, b) && a.action != "" || len(x) > 0 && len(y) > 0 && x[len(x)-1].like(y[len(y)-1])
}

// specialises reports whether a name has a word that is the point of its tool: one
// that the other name lacks, and that its summary or a word such as "by" confirms.
func (f *profile) specialises(other *intent, summariesDiffer bool) bool {
	g := &f.intent
	return slices.ContainsFunc(g.named, func(c concept) bool {
		switch {
		case c.among(other.named) || c.among(other.actions):
			return false
		case !other.has(c):
			return c.among(g.said) || len(g.named) > 1
		}
		hasStopWord := slices.ContainsFunc(f.nameWords, words.Stop)
		return len(other.named) > 0 && c.among(g.said) && (summariesDiffer || hasStopWord)
	})
}

var (
	// stores hold prose, so that a question could be put to any of them.
	stores = words.Set(`docs doc documentation documents kb knowledge base wiki faq faqs articles help manual manuals guides handbook notes
		tickets ticket issues cases support records history content answers information info`)
	// asking words fit a description of any search.
	asking = words.Set(`user users customer customers question questions ask asks asked answer answering topic topics anything something
		match matches matching best top most related term terms phrase text full semantic search searching up through across over
		needs problem problems issue issues solution solutions helpful useful material source sources stored archive passages past previous
		known history helpdesk center centre product locate dig report reports`)
)

// searchesProse reports whether a tool's name says no more than that it searches some store of text.
func (f *profile) searchesProse() bool {
	briefSearch := f.english && f.action == "search" && len(f.description.sentences) <= briefSentences+1
	if !briefSearch || len(f.objects) == 0 {
		return false
	}
	afterVerb := f.nameWords[slices.Index(f.nameWords, f.verb)+1:]
	return !slices.ContainsFunc(afterVerb, func(word string) bool { return !stores()[word] })
}

// searchAlike reports whether two searches of prose are described so that the same
// question fits both: neither says what is particular to it, and they either do not
// even name their stores or claim the same purpose.
func searchAlike(a, b *profile) bool {
	if a.searchScope == nil || b.searchScope == nil || a.Service != b.Service || !slices.Equal(a.namespace, b.namespace) {
		return false
	}
	x := a.searchScope
	y := b.searchScope
	own := 0
	shared := 0
	for _, sides := range [][2]*searchScope{{x, y}, {y, x}} {
		for _, c := range sides[0].particular {
			if c.among(sides[1].particular) {
				shared++
			} else {
				own++
			}
		}
	}
	samePurpose := slices.ContainsFunc(x.purpose, func(c concept) bool { return c.among(y.purpose) })
	namesOtherStore := slices.ContainsFunc(a.objects, b.summarises) || slices.ContainsFunc(b.objects, a.summarises)
	return own <= max(1, shared/2) && (!x.namesStore || !y.namesStore || samePurpose || namesOtherStore)
}

// A searchScope is what the description of a search says that it covers.
type searchScope struct {
	namesStore bool      // it says what the name says
	particular []concept // what would not fit any search
	purpose    []concept // what it searches for
}

func (p *pass) searchScopeOf(f *profile) *searchScope {
	var all searchScope
	for _, sentence := range f.description.sentences {
		inPurpose := false
		for _, word := range sentence[:min(len(sentence), maxTerms)] {
			c := p.conceptOf(word)
			switch {
			case word == "for" || word == "about" || word == "by" || word == "in" || word == "using":
				inPurpose = word == "for" || word == "about"
			case slices.Contains(f.objects, c.term) && (word != "issues" || slices.Contains(f.nameWords, word)):
				all.namesStore = true
			case !words.Stop(word) && verbEffect(word) != reads:
				if inPurpose {
					all.purpose = append(all.purpose, c)
				}
				generic := containers()[word] || asking()[word] || fillers()[word] || stores()[word]
				if !generic && !slices.Contains(all.particular, c) {
					all.particular = append(all.particular, c)
				}
			}
		}
	}
	return &all
}

// deniedBy returns the terms that closely follow a negation.
func (p *pass) deniedBy(text prose) (terms []string) {
	const reach = 4
	for _, sentence := range text.sentences {
		for i, word := range sentence {
			if (word == "not" || word == "no" || word == "never") && len(terms) < maxTerms {
				terms = append(terms, p.termsOf(sentence[i+1:min(len(sentence), i+1+reach)])...)
			}
		}
	}
	return terms
}

// excludes reports whether a description says that it is not for what the other tool's name is about.
func (f *profile) excludes(other *profile) bool {
	return slices.ContainsFunc(f.denied, func(term string) bool {
		return slices.Contains(other.objects, term) && !slices.Contains(f.objects, term)
	})
}
