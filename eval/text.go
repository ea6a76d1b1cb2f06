package eval

import (
	"fmt"
	"io"
	"strings"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/term"
)

// The text form shows at most so many of each.
const (
	textTools = 14
	textCases = 15
	textMoves = 8
)

// WriteText writes the report for a terminal, in colour if asked.
func (r *Report) WriteText(w io.Writer, color bool) error {
	paint := term.Color(color)
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", term.Line(r.heading()))
	for _, f := range r.figures() {
		detail := f.Meaning
		if f.Rate.Total > 0 {
			detail = fmt.Sprintf("%d of %d: %s", f.Rate.Count, f.Rate.Total, f.Meaning)
		}
		fmt.Fprintf(&b, "%s %-20s %s\n", paint.Bold(fmt.Sprintf("%-18s", f.Name)), f.Rate, paint.Dim(detail))
	}
	r.matrix(textTools).write(&b, paint)
	r.writeMistakes(&b, paint)
	if c := r.Comparison; c != nil {
		fmt.Fprintf(&b, "\n%s %s\n", paint.Bold("Against the baseline:"), c)
		for _, m := range c.Moved[:min(len(c.Moved), textMoves)] {
			fmt.Fprintf(&b, "  %3.0f%% → %3.0f%%  %s\n", 100*m.Before, 100*m.After, term.Line(m.Name))
		}
	}
	if r.Suggestion != nil {
		r.Suggestion.write(&b, paint)
	}
	b.WriteString("\n")
	for _, note := range r.caveats() {
		fmt.Fprintln(&b, paint.Yellow(term.Line(note)))
	}
	footer := "Ranges are 95% intervals."
	if !r.Scripted {
		footer += " " + r.Usage.String() + "."
	}
	_, err := fmt.Fprintln(w, b.String()+paint.Dim(footer))
	return err
}

// write numbers the tools, since their names would not fit above the columns.
func (m matrix) write(b *strings.Builder, paint term.Color) {
	if len(m.Rows) == 0 {
		return
	}
	const corner = "expected ↓ called →"
	labels := map[string]string{}
	width := len([]rune(corner))
	var header string
	for i, name := range m.Columns {
		labels[name] = fmt.Sprintf("%2d %s", i+1, term.Line(cut.Short(name, 40)))
		width = max(width, len([]rune(labels[name])))
		header += fmt.Sprintf("%5d", i+1)
	}
	fmt.Fprintf(b, "\n%s\n", paint.Bold(fmt.Sprintf("%-*s%s", width, corner, header)))
	rows := m.Rows
	for _, name := range m.Columns {
		fmt.Fprintf(b, "%-*s", width, labels[name])
		if len(rows) > 0 && rows[0].Name == name {
			for i, n := range rows[0].Counts {
				switch cell := fmt.Sprintf("%5d", n); {
				case n == 0:
					b.WriteString(paint.Dim("    ·"))
				case m.Columns[i] == name:
					b.WriteString(paint.Green(cell))
				default:
					b.WriteString(paint.Red(cell))
				}
			}
			rows = rows[1:]
		} else {
			b.WriteString(paint.Dim("    no case expects it"))
		}
		b.WriteString("\n")
	}
	if m.Trimmed {
		fmt.Fprintln(b, paint.Dim("Only the most confused tools are shown."))
	}
}

func (r *Report) writeMistakes(b *strings.Builder, paint term.Color) {
	wrong := 0
	for _, c := range r.worstFirst() {
		t := c.tally()
		if t.count == t.total {
			break
		}
		wrong++
		if wrong == 1 {
			fmt.Fprintf(b, "\n%s\n", paint.Bold("Cases that went wrong"))
		}
		if wrong <= textCases {
			fmt.Fprintf(b, "  %s  %s\n       %s\n", paint.Red(fmt.Sprintf("%d/%d", t.count, t.total)), term.Line(c.Name),
				paint.Dim(term.Line(cut.Short("expects "+c.expected()+"; "+strings.Join(c.mistakes(), "; "), 400))))
		}
	}
	if wrong > textCases {
		fmt.Fprintf(b, "  … and %d more\n", wrong-textCases)
	}
}

func (s *Suggestion) write(b *strings.Builder, paint term.Color) {
	fmt.Fprintf(b, "\n%s\n", paint.Bold("Model-written descriptions, from the mistakes in "+plural(s.Shown, "case")))
	for _, r := range s.Rewrites {
		fmt.Fprintf(b, "@@ %s\n", r.Tool)
		for line := range strings.Lines(r.Old) {
			fmt.Fprintln(b, paint.Red("- "+term.Line(strings.TrimRight(line, "\r\n"))))
		}
		for line := range strings.Lines(r.New) {
			fmt.Fprintln(b, paint.Green("+ "+term.Line(strings.TrimRight(line, "\r\n"))))
		}
	}
	fmt.Fprintf(b, "%s %s\n", paint.Bold("On the cases that the writer did not see:"), s.HeldOut)
}
