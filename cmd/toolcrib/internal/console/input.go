package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
)

const (
	// maxShown is the most of an input or a result that a page holds.
	maxShown = 256 << 10
	// maxFields is the most fields that are shown or filled in one by one.
	maxFields = 200
)

// An inputView is a call's input, laid out to be read at a glance.
type inputView struct {
	Parts []part
	Cut   bool // the page does not hold all of it
}

// A part is one field of an input, or the two that make an edit.
type part struct {
	Name   string
	Text   string
	String bool // Text is a string's content, and otherwise JSON
	Block  bool
	Secret bool
	Diff   []diffLine
}

type diffLine struct{ Kind, Text string }

// secretsOf returns input with the values hidden that the tool's schema marks as secret.
func secretsOf(tool *toolcrib.Entry, input *jsontree.Value) *jsontree.Value {
	if tool == nil || !bytes.Contains(tool.InputSchema, []byte(`"writeOnly"`)) && !bytes.Contains(tool.InputSchema, []byte(`"password"`)) {
		return input // which saves compiling
	}
	s, err := schema.Adapt(tool.NormalSchema()) // which, unlike Compile, takes a mounted tool's schema
	if err != nil {
		return jsontree.NewString("[redacted]")
	}
	return s.Redact(input)
}

// masked returns a copy of value without the credentials of the configuration.
func (v *visit) masked(value *jsontree.Value) *jsontree.Value {
	out := &jsontree.Value{Kind: value.Kind, Text: v.crib.Door(Door).Mask(value.Text)}
	for _, item := range value.Items {
		out.Items = append(out.Items, v.masked(item))
	}
	for _, m := range value.Members {
		out.Members = append(out.Members, jsontree.Member{Key: v.crib.Door(Door).Mask(m.Key), Value: v.masked(m.Value)})
	}
	return out
}

func (v *visit) readInput(tool string, raw []byte) inputView {
	input, err := jsontree.Parse(raw)
	if err != nil {
		input = jsontree.NewString(string(raw))
	}
	input = v.masked(input)
	if whole := input.Bytes(); len(whole) > maxShown {
		return inputView{Parts: []part{{Name: "input", Text: cut.Short(string(whole), maxShown), Block: true}}, Cut: true}
	}
	if !input.Is(jsontree.Object) || len(input.Members) > maxFields {
		return inputView{Parts: []part{newPart("input", input)}}
	}
	return inputView{Parts: partsOf("", input, secretsOf(v.crib.Tool(tool), input))}
}

// partsOf lays out an object. redacted differs from it where it holds a secret.
func partsOf(prefix string, object, redacted *jsontree.Value) (parts []part) {
	for _, m := range object.Members {
		name := prefix + m.Key
		before, after := editPair(object, m.Key)
		switch {
		case !redacted.Get(m.Key).Equal(m.Value):
			p := newPart(name, m.Value)
			p.Secret = true
			parts = append(parts, p)
		case before != "" && redacted.Get(before).Equal(object.Get(before)) && redacted.Get(after).Equal(object.Get(after)):
			if m.Key == before {
				parts = append(parts, part{Name: name + " → " + after, Diff: diff(m.Value.Text, object.Get(after).Text)})
			}
		case slices.Contains([]string{"file_text", "insert_text"}, m.Key) && m.Value.Str() != "":
			parts = append(parts, part{Name: name, Diff: diff("", m.Value.Text)})
		case prefix == "" && isEditList(m.Value):
			for i, edit := range m.Value.Items {
				parts = append(parts, partsOf(fmt.Sprintf("%s[%d].", name, i), edit, edit)...)
			}
		default:
			parts = append(parts, newPart(name, m.Value))
		}
	}
	return parts
}

// editPair returns the keys of a replacement, such as old_str and new_str or oldText
// and newText, if key is one of two such whose texts differ.
func editPair(object *jsontree.Value, key string) (before, after string) {
	if !strings.HasPrefix(key, "old") && !strings.HasPrefix(key, "new") ||
		!slices.Contains([]string{"str", "string", "text", "content"}, strings.ToLower(strings.TrimPrefix(key[3:], "_"))) {
		return "", ""
	}
	before, after = "old"+key[3:], "new"+key[3:]
	if a, b := object.Get(before), object.Get(after); !a.Is(jsontree.String) || !b.Is(jsontree.String) || a.Text == b.Text {
		return "", ""
	}
	return before, after
}

func isEditList(list *jsontree.Value) bool {
	for _, item := range list.Items {
		if len(item.Members) > maxFields || !slices.ContainsFunc(item.Members, func(m jsontree.Member) bool {
			before, _ := editPair(item, m.Key)
			return before != ""
		}) {
			return false
		}
	}
	return len(list.Items) > 0
}

func newPart(name string, value *jsontree.Value) part {
	p := part{Name: name, Text: value.Text, String: value.Is(jsontree.String)}
	if !p.String {
		if p.Text = string(value.Bytes()); len(p.Text) > 60 {
			p.Text = indent(value.Bytes())
		}
	}
	p.Block = strings.Contains(p.Text, "\n")
	return p
}

// indent returns JSON on several lines, unless it is too large or is no JSON.
func indent(raw []byte) string {
	var out bytes.Buffer
	if len(raw) > maxShown || json.Indent(&out, raw, "", "  ") != nil || out.Len() > 4*maxShown {
		return string(raw)
	}
	return out.String()
}

// diff returns every line of two texts that differ.
func diff(before, after string) (lines []diffLine) {
	if before != "" && after != "" { // so that a last line counts as unchanged when others follow it
		before, after = before+"\n", after+"\n"
		if strings.HasSuffix(before, "\n\n") && strings.HasSuffix(after, "\n\n") {
			before, after = before[:len(before)-1], after[:len(after)-1]
		}
	}
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), len(before)) // its own edits are consistent
	for _, hunk := range unified.Hunks {
		for _, line := range hunk.Lines {
			lines = append(lines, diffLine{line.Kind.String(), strings.TrimSuffix(line.Content, "\n")})
		}
	}
	return lines
}
