package lint

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Bounds that keep the comparison linear in the number of tools.
const (
	maxCandidates = 100 // tools that each tool is compared with: those that share its rarest terms
	maxPairs      = 5   // overlaps reported with the tools that follow one tool
)

// An Overlap is a pair of tools that Claude may take for each other.
type Overlap struct {
	A, B   string   // the tools' names, in the order of their definitions
	Shared []string // the words that they share, as A spells them
	Score  float64  // how alike their names and summaries are, from 0 to 1
}

// Overlaps returns the pairs that the overlap rule reports, most alike first.
func Overlaps(definitions []Definition) []Overlap {
	p := newPass(definitions)
	var all []Overlap
	for _, pair := range p.comparison().overlaps {
		all = append(all, Overlap{pair.a.name, pair.b.name, p.sharedWords(pair), pair.likeness})
	}
	return all
}

func overlap(p *pass) {
	for _, pair := range p.comparison().overlaps {
		other := quote(pair.b.name)
		if pair.a.name == pair.b.name {
			other += " of " + quote(pair.b.Service)
		}
		finding := p.report(pair.a.tool, pair.a.descriptionPath(), "nothing tells it apart from %s; they share: %s",
			other, clip(strings.Join(p.sharedWords(pair), ", ")))
		finding.Related = []string{pair.b.name}
	}
}

type pair struct {
	a, b     *profile
	likeness float64
	verdict  verdict
}

// minNearness is how alike a sibling must be to be worth naming.
const minNearness = 0.3

type comparison struct {
	overlaps []pair
	nearest  map[*tool]*tool
}

func (p *pass) compare() *comparison {
	profiles, holders := p.profiles()
	// Terms are numbered, since the inner loop runs a million times for 10,000 tools.
	numbers := map[string]int{}
	numbered := make([][]int, len(profiles))
	var weights []float64
	norms := make([]float64, len(profiles))
	for i, f := range profiles {
		for _, term := range f.terms {
			n, ok := numbers[term]
			if !ok {
				n = len(weights)
				weights = append(weights, math.Log(1+float64(len(profiles))/float64(len(holders[term]))))
				numbers[term] = n
			}
			numbered[i] = append(numbered[i], n)
			norms[i] = norms[i] + weights[n]
		}
	}

	c := &comparison{nearest: map[*tool]*tool{}}
	var alike []pair
	seen := map[[2]int]bool{}
	heldBy := make([]*profile, len(weights))
	chosenFor := make([]*profile, len(profiles))
	for i, a := range profiles {
		for _, n := range numbered[i] {
			heldBy[n] = a
		}
		nearest := minNearness
		for _, j := range candidates(i, a, holders, chosenFor) {
			b := profiles[j]
			shared := 0.0
			for _, n := range numbered[j] {
				if heldBy[n] == a {
					shared += weights[n]
				}
			}
			likeness := min(1, shared/math.Sqrt(norms[i]*norms[j]))
			if likeness > nearest && a.name != b.name {
				nearest = likeness
				c.nearest[a.tool] = b.tool
			}
			if key, v := [2]int{min(i, j), max(i, j)}, judge(a, b, likeness); v != distinct && !seen[key] {
				seen[key] = true
				alike = append(alike, pair{profiles[key[0]], profiles[key[1]], likeness, v})
			}
		}
	}
	c.overlaps = settle(alike)
	return c
}

// settle returns the pairs to report, most alike first. Counterparts count where
// two namespaces already have tools in common, and neither tool has a closer match.
func settle(alike []pair) []pair {
	type side struct {
		tool  *profile
		rival string
	}
	taken := map[side]bool{}
	common := map[[2]string]int{}
	slices.SortStableFunc(alike, func(x, y pair) int {
		return cmp.Or(cmp.Compare(y.verdict, x.verdict), cmp.Compare(y.likeness, x.likeness))
	})
	var overlaps []pair
	reported := map[*profile]int{}
	for _, pr := range alike {
		a := pr.a.space
		b := pr.b.space
		spaces := [2]string{min(a, b), max(a, b)}
		if pr.verdict == same {
			common[spaces]++
		} else if common[spaces] < 2 || taken[side{pr.a, b}] || taken[side{pr.b, a}] {
			continue
		}
		taken[side{pr.a, b}] = true
		taken[side{pr.b, a}] = true
		if reported[pr.a] < maxPairs && !pr.guided() {
			reported[pr.a]++
			overlaps = append(overlaps, pr)
		}
	}
	slices.SortStableFunc(overlaps, func(x, y pair) int { return cmp.Compare(y.likeness, x.likeness) })
	return overlaps
}

// filed returns the further terms under which a tool meets those that may share no
// word with it: the senses of its subject, and one for all vague tools.
func (f *profile) filed() (terms []string) {
	if f.vague || f.pitch != nil {
		terms = append(terms, " ")
	}
	if len(f.gist.said) > 0 {
		for _, sense := range f.gist.said[0].senses {
			terms = append(terms, "="+string(sense))
		}
	}
	return terms
}

// profiles returns the tools' profiles, and which of them hold each term.
func (p *pass) profiles() ([]*profile, map[string][]int) {
	openers := map[string]int{}
	for _, t := range p.tools {
		for n := range min(len(t.nameWords), 4) {
			openers[strings.Join(t.nameWords[:n+1], " ")]++
		}
	}
	profiles := make([]*profile, len(p.tools))
	holders := map[string][]int{}
	for i, t := range p.tools {
		profiles[i] = p.profileOf(t, openers)
		for _, term := range slices.Concat(profiles[i].terms, profiles[i].filed()) {
			holders[term] = append(holders[term], i)
		}
	}
	return profiles, holders
}

// candidates returns the tools worth comparing with tool i, which it marks in chosenFor.
func candidates(i int, f *profile, holders map[string][]int, chosenFor []*profile) []int {
	var lists [][]int
	for _, term := range slices.Concat(f.filed(), f.terms) {
		lists = append(lists, holders[term])
	}
	slices.SortStableFunc(lists, func(a, b []int) int { return cmp.Compare(len(a), len(b)) })
	found := make([]int, 0, maxCandidates)
	for _, list := range lists {
		// Of too many, take those nearest in order, which are most often of the same service.
		room := maxCandidates - len(found)
		at, _ := slices.BinarySearch(list, i)
		from := max(0, min(at-room/2, len(list)-room))
		for _, j := range list[from:min(from+room, len(list))] {
			if j != i && chosenFor[j] != f {
				found = append(found, j)
				chosenFor[j] = f
			}
		}
		if len(list) >= room {
			break
		}
	}
	return found
}
