package lint

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/words"
)

// A profile is what a tool says that it does, as terms that can be compared.
type profile struct {
	*tool
	verb   string // as written
	action string // the verb's term
	// saidAction is the term of the verb that opens the summary, if one does.
	saidAction string
	// namespace is the terms of the name before its verb, and objects the rest.
	namespace, objects []string
	space              string // the namespace as one text
	summaryTerms       []string
	// subject is the first thing that the summary speaks of.
	subject string
	// terms is all of the above, sorted.
	terms []string
	// brands are the products and the service that the summary names.
	brands []string
	// many tells get_users from get_user, and batch tells batch_get_users from both.
	many  bool
	batch bool
	// vague marks a tool that does not say what it covers.
	vague    bool
	bounded  bool    // the description says when not to call it
	named    []*tool // the tools that the description mentions
	required string  // see requiredKey
	// ownNamespace is the part of the namespace that the summary repeats.
	ownNamespace []string
	heading      string // the name and the summary, in lower case
	// These say that the name or the summary has "to", "from" or "into".
	directedName, directedSummary bool
	denied                        []string // the terms that follow a "not" in the description
	intent                        intent
	searchScope                   *searchScope // set for a search of prose
}

// containers are words for a store of information that do not say what is in it.
var containers = words.Set(`knowledge base kb record records data information info content contents docs doc document documents
	documentation article articles item items entry entries resource resources result results text things stuff database db
	system internal company support help wiki faq faqs relevant answers answer index corpus query keyword keywords
	frequently asked questions`)

// briefSummary is the most terms that a description may have and still be called vague.
const briefSummary = 6

func (p *pass) profileOf(t *tool, openers map[string]int) *profile {
	f := &profile{
		tool:         t,
		summaryTerms: p.termsOf(t.summary()),
		bounded:      t.description.says(boundary),
		named:        p.mentions(t),
	}
	if !t.english {
		f.summaryTerms = p.termsOf(slices.DeleteFunc(slices.Clone(t.summary()), func(word string) bool {
			return foreignWords()[word]
		}))
	}
	at := p.findAction(f, t)

	before, after := t.splitName(at, openers)
	if n := len(after); n > 1 && f.action == "get" && wholeThingWords()[after[n-1]] {
		after = after[:n-1]
	}
	f.namespace = p.termsOf(before)
	f.objects = p.termsOf(after)
	f.many = t.actsOnMany(after)
	if f.many && f.action == "get" {
		f.action = "list"
	}
	f.batch = slices.Contains(t.nameWords, "batch") || slices.Contains(t.nameWords, "bulk")
	f.subject = p.subjectOf(t.summary())
	f.brands = productsIn(t.description.opening, words.All(t.Service))
	f.terms = slices.Concat(f.namespace, f.objects, f.summaryTerms, []string{f.action})
	slices.Sort(f.terms)
	f.terms = slices.DeleteFunc(slices.Compact(f.terms), func(term string) bool { return term == "" })

	f.required = t.requiredKey()
	f.space = strings.Join(f.namespace, " ")
	f.ownNamespace = common(f.namespace, f.summaryTerms)
	f.heading = strings.ToLower(t.name + " " + t.description.opening)
	f.directedName = directed(t.nameWords)
	f.directedSummary = directed(t.summary())
	f.denied = p.deniedBy(t.description)
	f.vague = f.isVague()
	f.intent = p.intentOf(f)
	if f.searchesProse() {
		f.searchScope = p.searchScopeOf(f)
	}
	return f
}

// splitName returns the words of the name that are its namespace, and those that say
// what it acts on. The namespace ends at the verb or, if verbAt is -1, after the
// words that other names open with too. openers counts the names that open so.
func (t *tool) splitName(verbAt int, openers map[string]int) (namespace, objects []string) {
	if verbAt >= 0 {
		return t.nameWords[:verbAt], t.nameWords[verbAt+1:]
	}
	n := 0
	for n < len(t.nameWords)-1 && openers[strings.Join(t.nameWords[:n+1], " ")] > 1 {
		n++
	}
	return t.nameWords[:n], t.nameWords[n:]
}

// subjectOf returns the term of the first thing that a summary speaks of, or "".
func (p *pass) subjectOf(summary []string) string {
	for _, word := range summary {
		saysLittle := words.Stop(word) || fillers()[word] || products()[word] || quantifiers()[word]
		if !saysLittle && verbEffect(word) == unknownEffect {
			return p.termOf(word)
		}
	}
	return ""
}

// requiredKey returns a text that is the same for tools that require the same arguments.
func (t *tool) requiredKey() string {
	var required []string
	for name := range requiredOf(t.schema) {
		required = append(required, words.Key(name))
	}
	slices.Sort(required)
	return strings.Join(required, " ")
}

// findAction notes what the tool does, and returns the place of the verb in its name, or -1.
func (p *pass) findAction(f *profile, t *tool) (at int) {
	// A verb that is not known shows itself by opening the description too.
	opening := p.termOf(t.openingWord())
	f.verb, _, at = t.action()
	if f.verb == "" || at > 0 && actionWords()[t.nameWords[0]] && p.termOf(t.nameWords[0]) == opening {
		at = slices.IndexFunc(t.nameWords, func(word string) bool { return p.termOf(word) == opening })
		if at >= 0 {
			f.verb = t.nameWords[at]
		}
	}
	f.action = p.actionTerm(f.verb)
	if said, e := verb(t.openingWord()); e != unknownEffect {
		f.saidAction = p.actionTerm(said)
	}
	switch {
	case f.verb == "open" && (slices.Contains(t.summary(), "new") || slices.Contains(t.nameWords, "ticket")):
		f.action = "create"
	case f.verb == "check" && slices.Contains(t.nameWords, "status"):
		f.action = "get"
	}
	return at
}

// wholeThingWords at the end of a name still mean the thing itself: get_user_profile.
var wholeThingWords = words.Set(`profile summary overview`)

var quantifiers = words.Set(`all multiple many batch bulk several`)

// actsOnMany reports whether the words after a name's verb are about several things.
func (t *tool) actsOnMany(objects []string) bool {
	for _, word := range objects {
		if words.Stop(word) { // "get_user_by_tags"
			break
		}
		singular, endsInS := strings.CutSuffix(word, "s")
		if endsInS && !fillers()[word] && word != "contents" && words.Stem(word) == words.Stem(singular) {
			return true
		}
	}
	opening := t.summary()[:min(2, len(t.summary()))]
	return slices.ContainsFunc(slices.Concat(t.nameWords, opening), func(word string) bool { return quantifiers()[word] })
}

func (p *pass) actionTerm(verb string) string {
	switch verb {
	case "look":
		return "search"
	case "return", "provide":
		return "get"
	case "cancel", "end", "abort":
		return "stop"
	}
	return p.termOf(verb)
}

// isVague reports whether a short description is only about containers, or is
// about them and not about what the name promises.
func (f *profile) isVague() bool {
	brief := len(f.description.sentences) == 1 && len(f.summaryTerms) <= briefSummary
	looksUp := f.action == "search" || f.action == "get" || f.action == "list"
	if !f.english || !brief || !looksUp {
		return false
	}
	general := 0
	particular := 0
	for _, word := range f.summary() {
		switch {
		case containers()[word]:
			general++
		case !words.Stop(word) && !fillers()[word] && verbEffect(word) == unknownEffect && word != "up":
			particular++
		}
	}
	confirmed := slices.ContainsFunc(slices.Concat(f.namespace, f.objects), f.summarises)
	return general > 0 && (particular == 0 || !confirmed && f.action == "search")
}

func (f *profile) has(term string) bool {
	_, found := slices.BinarySearch(f.terms, term)
	return found
}

func (f *profile) summarises(term string) bool { return slices.Contains(f.summaryTerms, term) }

// maxTerms bounds what is compared of a name or a sentence.
const maxTerms = 40

// termsOf returns the distinct terms of the words that carry meaning.
func (p *pass) termsOf(all []string) []string {
	var terms []string
	for _, word := range all {
		if words.Stop(word) || fillers()[word] || len(terms) == maxTerms {
			continue
		}
		if term := p.termOf(word); !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}
