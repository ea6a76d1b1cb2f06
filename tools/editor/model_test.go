package editor_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
)

// A model is a file as a list of characters: each is what a view shows, and the bytes behind it.
type model []char

type char struct{ shown, raw string }

func (m model) text() (shown, raw string) {
	for _, c := range m {
		shown, raw = shown+c.shown, raw+c.raw
	}
	return shown, raw
}

// lineStarts returns where each line starts, and where one more would.
func (m model) lineStarts() []int {
	starts := []int{0}
	for i, c := range m {
		if c.shown == "\n" {
			starts = append(starts, i+1)
		}
	}
	return starts
}

func TestAgainstModel(t *testing.T) {
	tool, dir := open(t, nil, nil)
	rng := rand.New(rand.NewPCG(1, 2))
	replaced := 0
	for range 150 {
		newline := char{"\n", []string{"\n", "\r\n"}[rng.IntN(2)]}
		alphabet := model{newline, newline, {"\t", "\t"}, {" ", " "}, {"a", "a"}, {"b", "b"}, {"é", "é"}, {"è", "è"}, {"😀", "😀"}, {"\uFFFD", "\xff"}, {"\uFFFD", "\xe9"}}
		some := func(most int, from model) (m model) {
			for range rng.IntN(most + 1) {
				m = append(m, from[rng.IntN(len(from))])
			}
			return m
		}
		typed := alphabet[:len(alphabet)-2]
		file := slices.Concat(model{{"#", "#"}, newline}, some(30, alphabet)) // the first line fixes the endings, and stays
		_, raw := file.text()
		cribtest.Write(t, dir, map[string]string{"f": raw})

		for range 4 {
			if starts := file.lineStarts(); rng.IntN(3) == 0 {
				line, text := 1+rng.IntN(len(starts)-1), append(some(5, typed), newline)
				shown, _ := text.text()
				tool.OK(insert("f", line, shown))
				file = slices.Insert(file, starts[line], text...)
			} else if len(file) > 2 {
				from := 2 + rng.IntN(len(file)-2)
				to := from + 1 + rng.IntN(min(8, len(file)-from))
				with := some(5, typed)
				if rng.IntN(2) == 0 {
					with = slices.Concat(with, file[from:to], some(2, typed)) // what was seen is typed back
				}
				all, _ := file.text()
				old, _ := file[from:to].text()
				shown, _ := with.text()
				if strings.Index(all, old) != strings.LastIndex(all, old) {
					tool.Fails(replace("f", old, shown), "Multiple occurrences")
				} else {
					tool.OK(replace("f", old, shown))
					file = slices.Replace(file, from, to, with...)
					replaced++
				}
			}
			shown, raw := file.text()
			cribtest.Holds(t, dir, "f", raw)
			want := "Here's the content of f with line numbers:"
			for i, line := range strings.Split(strings.TrimSuffix(shown, "\n"), "\n") {
				want += fmt.Sprintf("\n%6d\t%s", i+1, line)
			}
			if got := tool.OK(view("f")); got != want || t.Failed() {
				t.Fatalf("view of %q:\n%q", raw, got)
			}
		}
	}
	if replaced < 150 {
		t.Errorf("only %d replacements were tried", replaced)
	}
}
