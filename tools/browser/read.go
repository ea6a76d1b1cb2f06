package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/words"
)

const (
	maxText    = 500_000
	maxMatches = 20
)

func bounded(text, advice string) string {
	if len(text) <= maxText {
		return text
	}
	return fmt.Sprintf("%s\n[Cut at %d bytes. %s]", cut.Short(text, maxText), maxText, advice)
}

func (n *node) detail(name, value string) {
	if value != "" {
		n.details = append(n.details, name+"="+strconv.Quote(cut.Short(value, 300)))
	}
}

// describe returns a node's line. A page's words are quoted, so that they cannot pass for another element.
func (t *tab) describe(n *node, withRef bool) string {
	parts := []string{n.role}
	if n.name != "" {
		parts = append(parts, strconv.Quote(n.name))
	}
	if withRef && n.id != 0 {
		parts = append(parts, "["+t.ref(n.id)+"]")
	}
	return strings.Join(append(parts, n.details...), " ")
}

func flatten(nodes, into []*node) []*node {
	for _, n := range nodes {
		into = flatten(n.children, append(into, n))
	}
	return into
}

func (t *tab) readPage(ctx context.Context, in *input) (string, error) {
	nodes, err := t.tree(ctx)
	if err != nil {
		return "", err
	}
	if in.Ref != "" {
		id, _ := t.element(in.Ref)
		all := flatten(nodes, nil)
		i := slices.IndexFunc(all, func(n *node) bool { return n.id == id })
		if id == 0 || i < 0 {
			return "", errStale
		}
		nodes = all[i : i+1]
	}
	var out strings.Builder
	outside := 0
	deeper := 0
	var write func(nodes []*node, depth int)
	write = func(nodes []*node, depth int) {
		for _, n := range nodes {
			below := depth
			if wanted := in.Filter != "interactive" || n.interactive; wanted && out.Len() <= maxText {
				switch {
				case !n.inView && in.Filter != "all" && in.Ref == "":
					outside++
				case depth >= cmp.Or(int(in.Depth), 15):
					deeper++
				default:
					fmt.Fprintf(&out, "%s%s\n", strings.Repeat("  ", depth), t.describe(n, n.role != "text"))
					below++
				}
			}
			write(n.children, below)
		}
	}
	write(nodes, 0)
	if outside > 0 {
		fmt.Fprintf(&out, "[%d more are outside the viewport: scroll, use find, or set filter to all.]\n", outside)
	}
	if deeper > 0 {
		fmt.Fprintf(&out, "[%d more lie deeper: raise depth, or give a ref.]\n", deeper)
	}
	return bounded(
		cmp.Or(strings.TrimSpace(out.String()), "The page shows no such elements."),
		"Give a ref, or use find.",
	), nil
}

// kinds are the words that people use for a role.
var kinds = map[string]string{
	"textbox":    "field input box text",
	"searchbox":  "search field input box bar",
	"combobox":   "select dropdown menu list field",
	"listbox":    "select list",
	"checkbox":   "check box toggle",
	"switch":     "toggle",
	"radio":      "option button",
	"spinbutton": "number field input",
	"slider":     "range",
	"heading":    "title header",
	"image":      "picture icon logo",
	"navigation": "menu nav",
	"dialog":     "modal popup",
	"date":       "field input",
}

func stems(text string) (list []string) {
	for _, word := range words.All(text) {
		list = append(list, words.Stem(word))
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// findElements ranks elements by the words that they share with the query. A rare word counts for more.
func (t *tab) findElements(ctx context.Context, in *input) (string, error) {
	nodes, err := t.tree(ctx)
	if err != nil {
		return "", err
	}
	type match struct {
		*node
		terms []string
		score float64
	}
	query := stems(in.Query)
	if content := stems(strings.Join(slices.DeleteFunc(words.All(in.Query), words.Stop), " ")); len(content) > 0 {
		query = content
	}
	var matches []match
	all := flatten(nodes, nil)
	count := map[string]int{}
	for _, n := range all {
		terms := stems(strings.Join(append([]string{n.role, kinds[n.role], n.name}, n.details...), " "))
		m := match{node: n, score: 1 / float64(10+len(n.name))} // a shorter name breaks a tie
		for _, term := range query {
			if _, found := slices.BinarySearch(terms, term); found {
				m.terms = append(m.terms, term)
				count[term]++
			}
		}
		if m.terms != nil && n.id != 0 {
			matches = append(matches, m)
		}
	}
	for i := range matches {
		m := &matches[i]
		for _, term := range m.terms {
			m.score += math.Log(1 + float64(len(all))/float64(count[term]))
		}
		if m.interactive {
			m.score *= 1.2
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	var lines []string
	for _, m := range matches[:min(len(matches), maxMatches)] {
		lines = append(lines, t.describe(m.node, true))
	}
	if len(matches) > maxMatches {
		lines = append(lines, fmt.Sprintf("[%d more match less well.]", len(matches)-maxMatches))
	}
	return cmp.Or(
		strings.Join(lines, "\n"),
		"No element has those words. Try the words on the page, or use read_page.",
	), nil
}

func (t *tab) pageText(ctx context.Context, _ *input) (string, error) {
	l, err := t.layout(ctx)
	if err != nil {
		return "", err
	}
	var texts []string
	for i, doc := range l.Documents[:min(len(l.Documents), maxFrames)] {
		if i > 0 && len(doc.Layout.NodeIndex) == 0 {
			continue // a hidden frame
		}
		text, err := t.script(ctx, doc.Nodes.BackendNodeID[0], "text", maxText+1)
		if err != nil && (i == 0 || !errors.Is(err, errStale)) {
			return "", err
		}
		if text != "" {
			texts = append(texts, text)
		}
	}
	return bounded(
		cmp.Or(strings.Join(texts, "\n\n[In a frame:]\n"), "The page has no text."),
		"Use find, or read_page with a ref.",
	), nil
}
