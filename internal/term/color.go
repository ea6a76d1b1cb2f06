package term

import (
	"os"
	"runtime"

	xterm "golang.org/x/term"
)

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return xterm.IsTerminal(int(f.Fd())) }

// Width returns the number of columns of a terminal, or 0 if f is none.
func Width(f *os.File) int {
	width, _, err := xterm.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return width
}

// Color says whether a stream takes colour. Its methods paint text if so.
type Color bool

// ColorOf reports whether f is a terminal that shows colour, unless NO_COLOR is set.
func ColorOf(f *os.File) Color {
	// Of Windows' consoles only Windows Terminal is sure to understand the codes.
	capable := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	return Color(capable && os.Getenv("NO_COLOR") == "" && IsTerminal(f))
}

func (c Color) paint(code, text string) string {
	if !c || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold marks a heading or a name.
func (c Color) Bold(text string) string { return c.paint("1", text) }

// Dim marks a detail.
func (c Color) Dim(text string) string { return c.paint("2", text) }

// Red marks a failure.
func (c Color) Red(text string) string { return c.paint("31", text) }

// Green marks a success.
func (c Color) Green(text string) string { return c.paint("32", text) }

// Yellow marks a warning or a wait.
func (c Color) Yellow(text string) string { return c.paint("33", text) }
