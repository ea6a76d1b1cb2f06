// These tests keep the README and the manual true: they follow every link, compile
// every Go snippet, and run every other one. snippets_test.go says how.
package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type page struct {
	path     string
	name     string   // such as README, tools or reference/mount
	prose    []string // the lines, of which those of snippets are empty
	snippets []*snippet
}

type snippet struct {
	place      string // FILE:LINE
	lang, text string
	lead       string // the last line of prose before it
	covered    bool
}

// pages returns the README, and every page in this folder and below it.
func pages(t *testing.T) []*page {
	all := []*page{readPage(t, "../README.md")}
	err := fs.WalkDir(os.DirFS("."), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			all = append(all, readPage(t, path))
		}
		return err
	})
	check(t, err)
	return all
}

var fence = regexp.MustCompile("^( *)(```+|~~~+)(\\w*)")

func readPage(t *testing.T, path string) *page {
	p := &page{path: path, name: strings.TrimSuffix(strings.TrimPrefix(path, "../"), ".md")}
	var open *snippet
	var indent, mark, lead string
	for i, line := range strings.Split(read(t, path), "\n") {
		prose := ""
		switch m := fence.FindStringSubmatch(line); {
		case open != nil && strings.TrimSpace(line) == mark:
			p.snippets, open, lead = append(p.snippets, open), nil, ""
		case open != nil:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		case m != nil:
			open, indent, mark = &snippet{place: fmt.Sprint(path, ":", i+1), lang: m[3], lead: lead}, m[1], m[2]
		case line != "":
			prose, lead = line, line
		}
		p.prose = append(p.prose, prose)
	}
	if open != nil {
		t.Fatalf("%s: the snippet is never closed", open.place)
	}
	return p
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// anchors returns the ids that GitHub gives the headings.
func (p *page) anchors() (ids []string) {
	dropped := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, line := range p.prose {
		if strings.HasPrefix(line, "#") {
			words := dropped.ReplaceAllString(strings.TrimLeft(line, "# "), "")
			ids = append(ids, strings.ReplaceAll(strings.ToLower(words), " ", "-"))
		}
	}
	return ids
}

func TestLinks(t *testing.T) {
	code, link := regexp.MustCompile("`[^`]*`"), regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	for _, p := range append(pages(t), readPage(t, "../CHANGELOG.md")) {
		for i, line := range p.prose {
			for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(line, ""), -1) {
				target := p.path
				if m[1] != "" {
					target = filepath.Join(filepath.Dir(p.path), m[1])
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s:%d: there is no %s", p.path, i+1, m[1])
				} else if m[2] != "" && !slices.Contains(readPage(t, target).anchors(), m[2]) {
					t.Errorf("%s:%d: %s has no heading #%s", p.path, i+1, target, m[2])
				}
			}
		}
	}
}

// The reference has an index of its own, and the README lists all other pages.
func TestEveryPageIsListed(t *testing.T) {
	readme := read(t, "../README.md")
	index := read(t, "reference/README.md")
	for _, p := range pages(t) {
		file, inReference := strings.CutPrefix(p.path, "reference/")
		if inReference && file != "README.md" {
			if !strings.Contains(index, "("+file+")") {
				t.Errorf("reference/README.md has no link to %s", file)
			}
		} else if p.name != "README" && !strings.Contains(readme, "(docs/"+p.path+")") {
			t.Errorf("the README has no link to %s", p.path)
		}
	}
}

func TestTheGuideStaysShort(t *testing.T) {
	const maxPages = 15
	guide, err := filepath.Glob("*.md")
	check(t, err)
	if len(guide) > maxPages {
		t.Errorf("the guide has %d pages, more than %d; move details to reference/", len(guide), maxPages)
	}
}
