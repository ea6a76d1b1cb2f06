package files

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
)

const (
	bom     = "\uFEFF"
	unknown = "\uFFFD"
)

// shown returns text as a view shows it: with LF endings, and U+FFFD for each byte that is not UTF-8.
func shown(raw string) string {
	if !utf8.ValidString(raw) {
		raw = string([]rune(raw))
	}
	return strings.ReplaceAll(raw, "\r\n", "\n")
}

// step returns the length of the first character of raw, and its length once shown.
func step(raw string) (size, shownSize int) {
	if strings.HasPrefix(raw, "\r\n") {
		return 2, 1
	}
	r, size := utf8.DecodeRuneInString(raw)
	return size, utf8.RuneLen(r)
}

// skip returns how many bytes of raw make up n bytes once shown.
func skip(raw string, n int) int {
	i := 0
	for n > 0 {
		size, shownSize := step(raw[i:])
		i += size
		n -= shownSize
	}
	return i
}

// withEndings gives text the ending of the line of raw that holds the offset at, or else of the line before.
func withEndings(text, raw string, at int) string {
	end := strings.IndexByte(raw[at:], '\n') + at
	if end < at {
		end = strings.LastIndexByte(raw, '\n')
	}
	if end < 1 || raw[end-1] != '\r' {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
}

// replace swaps the one occurrence of old, and returns where the new text lies.
func replace(raw, old, with, name string) (edited string, from, to int, err error) {
	// A view never shows CRLF, so a caller that spells it out means those very bytes.
	exact := strings.Contains(old, "\r\n") && strings.Contains(raw, old)
	text := raw
	if !exact {
		if strings.Contains(old, "\r\n") {
			old = shown(old)
			with = shown(with)
		}
		text = shown(raw)
	}
	at, err := findOnce(text, old, name)
	if err != nil {
		return "", 0, 0, err
	}
	if exact {
		return raw[:at] + with + raw[at+len(old):], at, at + len(with), nil
	}

	// What the two texts share at either end is context, whose bytes stay as they are.
	if withEndings("\n", raw, skip(raw, at)) != "\n" {
		with = strings.ReplaceAll(with, "\r\n", "\n") // or its CR would be added to a shared line's own
	}
	head := sharedHead(old, with)
	tail := sharedTail(old[head:], with[head:])
	from = skip(raw, at+head)
	end := from + skip(raw[from:], len(old)-head-tail)
	middle, err := restore(withEndings(with[head:len(with)-tail], raw, from), raw[from:end])
	if err != nil {
		return "", 0, 0, err
	}
	return raw[:from] + middle + raw[end:], from, from + len(middle), nil
}

func findOnce(text, old, name string) (int, error) {
	const maxListed = 20
	var lines []string
	first := strings.Index(text, old)
	line := 1
	counted := 0
	for at := first; at >= 0 && len(lines) < maxListed; {
		line += strings.Count(text[counted:at], "\n")
		counted = at
		lines = append(lines, strconv.Itoa(line))
		next := strings.Index(text[at+1:], old) // occurrences may overlap
		if next < 0 {
			break
		}
		at += 1 + next
	}
	switch quoted := cut.Short(old, 500); len(lines) {
	case 1:
		return first, nil
	case 0:
		return 0, fail(
			toolcrib.InvalidInput,
			"No replacement was performed, old_str `%s` did not appear verbatim in %s.%s",
			quoted,
			name,
			nearMiss(text, old),
		)
	default:
		return 0, fail(
			toolcrib.InvalidInput,
			"No replacement was performed. Multiple occurrences of old_str `%s` in lines: %s. Please ensure it is unique",
			quoted,
			strings.Join(lines, ", "),
		)
	}
}

// nearMiss returns a hint if old occurs in text apart from white space, which is hard to tell apart in a view.
func nearMiss(text, old string) string {
	squeeze := func(s string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) {
				return -1
			}
			return r
		}, s)
	}
	before := strings.Index(squeeze(text), squeeze(old))
	if before < 0 || squeeze(old) == "" {
		return ""
	}
	n := 0
	for line := range strings.Lines(text) {
		n++
		before -= len(squeeze(line))
		if before < 0 {
			break
		}
	}
	return fmt.Sprintf(
		" The text from line %d differs only in white space: tabs, trailing or no-break spaces, or line endings.",
		n,
	)
}

func sharedHead(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

func sharedTail(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	for n > 0 && !utf8.RuneStart(a[len(a)-n]) {
		n--
	}
	return n
}

// restore turns each U+FFFD in text back into the byte of the replaced span that it stood for.
func restore(text, replaced string) (string, error) {
	if utf8.ValidString(replaced) || !strings.Contains(text, unknown) {
		return text, nil
	}
	var originals []string
	for i, r := range replaced {
		if r == utf8.RuneError {
			size, _ := step(replaced[i:])
			originals = append(originals, replaced[i:i+size])
		}
	}
	parts := strings.Split(text, unknown)
	if len(parts) != len(originals)+1 {
		return "", fail(toolcrib.InvalidInput, "No replacement was performed: each %s stands for a byte that is not UTF-8, "+
			"and it is unclear which of them new_str keeps. Make smaller edits around them.", unknown)
	}
	for i, original := range originals {
		parts[i] += original
	}
	return strings.Join(parts, ""), nil
}

// insert adds whole lines after the given one. A file that lacked a final newline still does.
func insert(raw string, after int, text string) (string, error) {
	lines := strings.Count(raw, "\n")
	open := raw != "" && !strings.HasSuffix(raw, "\n")
	if open {
		lines++
	}
	if after < 0 || after > lines {
		return "", fail(
			toolcrib.InvalidInput,
			"Error: Invalid `insert_line` parameter: %d. It should be within the range of lines of the file: [0, %d]",
			after,
			lines,
		)
	}
	body, ended := strings.CutSuffix(text, "\n")
	if open && after == lines {
		if ended {
			body = strings.TrimSuffix(body, "\r")
		}
		return raw + withEndings("\n"+body, raw, len(raw)), nil
	}
	if !ended {
		text += "\n"
	}
	at := 0
	for range after {
		at += strings.IndexByte(raw[at:], '\n') + 1
	}
	return raw[:at] + withEndings(text, raw, max(at-1, 0)) + raw[at:], nil
}

// overwrite returns the content for a file that is created anew, in the line endings that it had.
func overwrite(raw, text string) string { return withEndings(text, raw, 0) }

// excerpt numbers the lines around an edit.
func excerpt(raw string, from, to int, mask func(string) string) string {
	const around, most = 3, 2000
	first := strings.Count(raw[:from], "\n") + 1
	last := first + strings.Count(raw[from:to], "\n")
	text, _ := numbered(strings.NewReader(raw), max(first-around, 1), last+around, most, mask)
	return text
}
