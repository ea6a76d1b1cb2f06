package term

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// maxPadding keeps one huge cell from widening every row.
const maxPadding = 130

// A Table aligns rows of untrusted text under a header.
type Table struct {
	Color Color
	// Width, if set, is where the last column is cut.
	Width int
	rows  [][]string
}

// NewTable returns a table with the given header.
func NewTable(header ...string) *Table { return &Table{rows: [][]string{header}} }

// Row adds a row, whose cells pass through [Line].
func (t *Table) Row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Line(cell)
	}
	t.rows = append(t.rows, row)
}

// Print writes the table.
func (t *Table) Print(w io.Writer) error {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(columns(cell), maxPadding))
		}
	}
	var out strings.Builder
	for n, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			if i == len(row)-1 && t.Width > 0 {
				cell = fit(cell, max(t.Width-columns(line.String()), 20))
			}
			line.WriteString(cell + strings.Repeat(" ", 2+max(0, widths[i]-columns(cell))))
		}
		text := strings.TrimRight(line.String(), " ")
		if n == 0 {
			text = t.Color.Bold(text)
		}
		out.WriteString(text + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func fit(text string, room int) string {
	if columns(text) <= room {
		return text
	}
	for i, r := range text {
		room -= runeColumns(r)
		if room < 1 {
			return text[:i] + "…"
		}
	}
	return text
}

func columns(text string) (n int) {
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	case r > unicode.MaxLatin1 && unicode.Is(unicode.Mn, r):
		return 0
	}
	return 1
}
