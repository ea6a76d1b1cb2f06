package lint

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/words"
)

// A verdict says whether two tools do the same job.
type verdict uint8

const (
	distinct verdict = iota
	// counterpart is a tool of another namespace that may do the same job.
	counterpart
	same
)

// How alike two tools must be if their names mean the same, and if they do not.
const (
	sameNameLikeness  = 0.4
	otherNameLikeness = 0.8
)

// judge decides whether two tools do the same job. likeness is the weighted share
// of terms that they have in common.
func judge(a, b *profile, likeness float64) verdict {
	if a.name == b.name && a.Service == b.Service { // an error, not an overlap
		return distinct
	}
	copied := a.description.text != "" && a.description.text == b.description.text
	if copied && (a.action == b.action || len(a.summaryTerms) > 1) {
		return same
	}
	reworded := paraphrases(a, b) || searchAlike(a, b)
	switch {
	case !reworded && !sameAction(a, b) && !saySameAction(a, b):
		return distinct
	case a.batch != b.batch, reversed(a, b), a.confirmsNamespace(b), b.confirmsNamespace(a):
		return distinct
	case reworded, a.vague && b.vague, !sameAction(a, b):
		return same
	}
	return judgeObjects(a, b, likeness)
}

// judgeObjects judges two tools with the same action by what they act on.
func judgeObjects(a, b *profile, likeness float64) verdict {
	// The words of one name that the other lacks.
	onlyA := without(a.objects, b.objects, b.namespace)
	onlyB := without(b.objects, a.objects, a.namespace)
	extra := len(onlyA) + len(onlyB)
	shared := len(a.objects)+len(b.objects) > extra
	apart := len(without(a.namespace, b.namespace, b.objects))+len(without(b.namespace, a.namespace, a.objects)) > 0
	// One tool is a special case of the other, and says so: list_pods_in_namespace.
	narrower := len(onlyB) == 0 && slices.ContainsFunc(onlyA, a.summarises) ||
		len(onlyA) == 0 && slices.ContainsFunc(onlyB, b.summarises)
	sameNames := extra == 0 && shared && !apart && a.Service == b.Service
	sameSubject := extra == 0 && likeness >= sameNameLikeness && b.has(a.subject) && a.has(b.subject)
	// Each tool speaks of all that the other's name adds.
	coversNames := likeness >= otherNameLikeness && within(onlyA, b.terms) && within(onlyB, a.terms)
	switch {
	case sameNames, sameSubject:
		return same
	case !narrower && (coversNames || sameSummary(a, b)):
		return same
	case !apart && (a.repeats(b, onlyA, onlyB, shared) || b.repeats(a, onlyB, onlyA, shared)):
		return same
	}
	otherNamespaces := apart && len(a.namespace) > 0 && len(b.namespace) > 0
	if !otherNamespaces || len(onlyA) > 1 || len(onlyB) > 1 {
		return distinct
	}
	// A verb without synonyms, such as drag, is evidence enough.
	if shared || extra <= 1 && words.Meaning(words.Stem(a.verb)) == "" {
		return counterpart
	}
	return distinct
}

// repeats reports whether a tool is the other under a reworded or longer name. own and
// others are the words that only one name has, and shared says that both have some.
func (f *profile) repeats(other *profile, own, others []string, shared bool) bool {
	return f.rewords(other, own) || shared && len(others) == 0 && f.addsNothingTo(other, own)
}

// addsNothingTo reports whether nothing explains the extra words of a name, as
// with get_user_full beside get_user.
func (f *profile) addsNothingTo(other *profile, extra []string) bool {
	return len(f.summaryTerms) > 0 && len(f.description.sentences) == 1 &&
		len(without(f.summaryTerms, other.terms)) == 0 && !slices.ContainsFunc(extra, f.summarises)
}

// rewords reports whether a tool is the other under a different name, whose own words are extra.
func (f *profile) rewords(other *profile, extra []string) bool {
	return f.subject == other.subject && f.spellsOut(other) || f.generalises(other) || f.restates(other, extra)
}

// spellsOut reports whether a name only adds what the other tool's summary says, as
// get_file_contents does to read_file, "Read the contents of a file".
func (f *profile) spellsOut(other *profile) bool {
	return len(f.objects) > len(other.objects) && f.subject != "" && !slices.ContainsFunc(f.nameWords, words.Stop) &&
		len(without(other.objects, f.objects)) == 0 &&
		len(without(f.objects, other.terms)) == 0 && len(without(other.summaryTerms, f.terms)) == 0
}

// restates reports whether a brief summary says all that the other tool does, under
// a name of its own that it does not explain: get_quote beside get_stock_price.
func (f *profile) restates(other *profile, extra []string) bool {
	return len(other.objects) > 1 && len(other.terms) > 3 && len(without(other.terms, f.summaryTerms)) == 0 &&
		len(without(f.summaryTerms, other.terms)) <= 2 && len(extra) > 0 && !slices.ContainsFunc(extra, f.summarises)
}

// placeholderTerms holds the terms that may stand for any of the containers.
var placeholderTerms = words.Set(`content text item thing input`)

// generalises reports whether two tools that work on what they are given differ only
// where one names a container: "Analyzes content and…", "Analyzes a document and…".
func (f *profile) generalises(other *profile) bool {
	if verbEffect(f.verb) != computes || len(f.summaryTerms) != len(other.summaryTerms) {
		return false
	}
	own := without(f.summaryTerms, other.summaryTerms)
	others := without(other.summaryTerms, f.summaryTerms)
	return len(own) == 1 && placeholderTerms()[own[0]] &&
		slices.ContainsFunc(other.summary(), func(word string) bool {
			return containers()[word] && termOf(word) == others[0]
		})
}

var creating = words.Set(`create add make insert save store register schedule`)

// saySameAction reports whether the summaries agree though the names' verbs do not,
// as run_sql and query_database may, or add_contact and save_contact.
func saySameAction(a, b *profile) bool {
	if creating()[a.verb] && creating()[b.verb] {
		verbs := []string{a.action, b.action}
		return len(without(a.terms, b.terms, verbs))+len(without(b.terms, a.terms, verbs)) == 0
	}
	sameOpening := a.saidAction != "" && a.saidAction == b.saidAction
	return sameOpening && a.many == b.many && a.has(b.action) && b.has(a.action) && sameSummary(a, b)
}

func sameAction(a, b *profile) bool {
	if a.action == b.action {
		return a.many == b.many || a.action == "search" || a.action == "list"
	}
	if b.action == "get" {
		a, b = b, a
	}
	// get_user and find_user, by the same key
	return a.action == "get" && b.action == "search" && b.verb != "query" && a.required == b.required && a.many == b.many
}

// confirmsNamespace reports whether a summary says whose tool it is, as in
// "Create a Jira issue", in a word that the other tool lacks.
func (f *profile) confirmsNamespace(other *profile) bool {
	return slices.ContainsFunc(f.ownNamespace, func(term string) bool { return !other.has(term) }) ||
		slices.ContainsFunc(f.brands, func(brand string) bool {
			return !strings.Contains(other.heading, brand) &&
				(f.Service != other.Service || len(other.brands) > 0)
		})
}

// sameSummary reports whether two short descriptions say the same in other words.
func sameSummary(a, b *profile) bool {
	short := len(a.description.sentences)+len(b.description.sentences) <= 4
	sameLength := len(a.summaryTerms) > 1 && len(a.summaryTerms) == len(b.summaryTerms)
	agreeOn := func(word string) bool {
		return slices.Contains(a.summary(), word) == slices.Contains(b.summary(), word)
	}
	return short && sameLength && within(a.summaryTerms, b.summaryTerms) && agreeOn("not") && agreeOn("my")
}

// within reports whether each of terms is among others.
func within(terms, others []string) bool {
	return !slices.ContainsFunc(terms, func(term string) bool { return !slices.Contains(others, term) })
}

// common returns the terms that are among others too, in order.
func common(terms, others []string) []string { return without(terms, without(terms, others)) }

// without returns the terms that are in none of the others.
func without(terms []string, others ...[]string) []string {
	var rest []string
	for _, term := range terms {
		if !slices.ContainsFunc(others, func(other []string) bool { return slices.Contains(other, term) }) {
			rest = append(rest, term)
		}
	}
	return rest
}

func directed(text []string) bool {
	return slices.ContainsFunc(text, func(word string) bool { return word == "to" || word == "from" || word == "into" })
}

// reversed tells csv_to_json from json_to_csv, by name or by summary.
func reversed(a, b *profile) bool {
	reordered := func(x, y []string) bool { return len(x) == len(y) && !slices.Equal(x, y) && within(x, y) }
	if a.directedName && b.directedName {
		oneSaysFrom := slices.Contains(a.nameWords, "from") != slices.Contains(b.nameWords, "from")
		return oneSaysFrom || reordered(a.nameWords, b.nameWords)
	}
	conversions := a.directedSummary && b.directedSummary && a.action == "convert"
	return conversions && reordered(common(a.summaryTerms, b.summaryTerms), common(b.summaryTerms, a.summaryTerms))
}

// explainsChoice reports whether the descriptions say how to choose between the two.
func (pr pair) explainsChoice() bool {
	a := pr.a
	b := pr.b
	if slices.Contains(a.named, b.tool) || slices.Contains(b.named, a.tool) {
		return true
	}
	statesLimits := a.bounded && b.bounded || a.excludes(b) || b.excludes(a)
	return statesLimits && a.description.text != b.description.text
}

func (p *pass) sharedWords(pr pair) []string {
	var shared, terms []string
	for _, word := range slices.Concat(pr.a.nameWords, pr.a.summary()) {
		term := p.actionTerm(word)
		if words.Stop(word) || slices.Contains(terms, term) || len(terms) == maxTerms {
			continue
		}
		if pr.b.has(term) || p.conceptOf(word).among(pr.b.intent.said) || slices.Contains(pr.b.summary(), word) {
			shared = append(shared, word)
			terms = append(terms, term)
		}
	}
	return shared
}
