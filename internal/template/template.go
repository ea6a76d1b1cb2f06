// Package template fills {name} placeholders from a tool's input.
//
// A placeholder is a name in braces: it starts with a letter or underscore and
// goes on with letters, digits, underscores and hyphens. Dots reach into objects
// and arrays, as in {customer.id} and {ids.0}. All other braces are text, so JSON,
// stash@{0}, { print $1 } and {{.Name}} need no escaping. A second pair makes
// text of what would be a placeholder: {{tree}} gives {tree}. Only {{end}} and
// {{else}} stay whole, for the sake of Go templates.
package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A Template is a parsed string. No two text parts are adjacent.
type Template []Part

// A Part is text or, if Name is set, a placeholder.
type Part struct{ Text, Name string }

// Parse splits s into text and placeholders. Every string is a valid template.
func Parse(s string) Template {
	var t Template
	var text strings.Builder
	flush := func() {
		if text.Len() > 0 {
			t = append(t, Part{Text: text.String()})
			text.Reset()
		}
	}
	for s != "" {
		if name := placeholder(s); name != "" {
			flush()
			t = append(t, Part{Name: name})
			s = s[len(name)+2:]
			continue
		}
		keep := s[:1]
		skip := 1
		if name := placeholder(s[1:]); s[0] == '{' && name != "" && strings.HasPrefix(s[len(name)+3:], "}") {
			keep = s[1 : len(name)+3]
			skip = len(name) + 4
			if name == "end" || name == "else" {
				keep = s[:skip]
			}
		}
		text.WriteString(keep)
		s = s[skip:]
	}
	flush()
	return t
}

// placeholder returns the name of the placeholder that s starts with, if any.
func placeholder(s string) string {
	s, opened := strings.CutPrefix(s, "{")
	if !opened {
		return ""
	}
	end := strings.IndexFunc(s, func(r rune) bool { return r != '.' && !continuesName(r) })
	if end < 0 || s[end] != '}' {
		return ""
	}
	name := s[:end]
	first, _ := utf8.DecodeRuneInString(name)
	if !startsName(first) || strings.HasSuffix(name, ".") || strings.Contains(name, "..") {
		return ""
	}
	return name
}

func startsName(r rune) bool { return unicode.IsLetter(r) || r == '_' }

func continuesName(r rune) bool {
	return startsName(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '-'
}

// Names lists the placeholders in order, each once.
func (t Template) Names() []string {
	var names []string
	for _, p := range t {
		if p.Name != "" && !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// Sole returns the name if the template is one placeholder and nothing else, and "" otherwise.
func (t Template) Sole() string {
	if len(t) != 1 {
		return ""
	}
	return t[0].Name
}

// A MissingError names a placeholder whose value is absent or null.
type MissingError struct{ Name string }

func (e *MissingError) Error() string { return e.Name + " is missing" }

// Fill replaces each placeholder with what escape returns for its value. A nil
// escape means [Text]. Values are never scanned for further placeholders.
// The error is a [*MissingError], or that of escape after the placeholder's name.
func (t Template) Fill(input *jsontree.Value, escape func(*jsontree.Value) (string, error)) (string, error) {
	var out strings.Builder
	for _, p := range t {
		if p.Name == "" {
			out.WriteString(p.Text)
			continue
		}
		v := Lookup(input, p.Name)
		if v == nil {
			return "", &MissingError{p.Name}
		}
		if escape == nil {
			out.WriteString(Text(v))
			continue
		}
		text, err := escape(v)
		if err != nil {
			return "", fmt.Errorf("%s: %w", p.Name, err)
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

// Lookup returns the value that a name refers to, or nil if it is absent or null.
// A key that itself holds dots wins over a path.
func Lookup(input *jsontree.Value, name string) *jsontree.Value {
	v := input.Get(name)
	if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(input.Elems()) {
		v = input.Items[i]
	}
	if first, rest, nested := strings.Cut(name, "."); v == nil && nested && input != nil {
		return Lookup(Lookup(input, first), rest)
	}
	if v.Is(jsontree.Null) {
		return nil
	}
	return v
}

// Text returns a string's content, and any other value as compact JSON.
func Text(v *jsontree.Value) string {
	if v.Is(jsontree.String) {
		return v.Text
	}
	return string(v.Bytes())
}
