package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile/internal/yamltree"
)

func parseYAML(text []byte) (*jsontree.Value, func() places, error) {
	if err := checkYAMLValues(text); err != nil {
		return nil, nil, err
	}
	root, err := soleDocument(text)
	if err != nil || root == nil {
		return nil, func() places { return nil }, err
	}
	if bytes.IndexByte(text, '!') >= 0 {
		if err := refuseTags(root, strings.Split(string(text), "\n")); err != nil {
			return nil, nil, err
		}
	}
	value, err := yamltree.FromNode(root)
	return value, func() places { return places{}.addYAML(value, root, root.Line) }, err
}

// soleDocument returns the one document in text that is not empty, or nil.
func soleDocument(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	dec := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		err := dec.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, explainYAML(text, err)
		}
		if doc.Content[0].ShortTag() == "!!null" { // as after a closing ---
			continue
		}
		if root != nil {
			return nil, fmt.Errorf(
				"line %d: a second YAML document starts here; a file holds one, so remove the --- or split the file", doc.Line)
		}
		root = doc.Content[0]
	}
}

// refuseTags keeps YAML from swallowing the start of an expression such as !input.force.
func refuseTags(n *yaml.Node, lines []string) error {
	tagged := n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!")
	// The parser leaves no trace of a lone "!", but the node starts where it stood.
	if n.Kind == yaml.ScalarNode && n.Line <= len(lines) && n.Column < 256 {
		line := lines[n.Line-1]
		for column := 1; column < n.Column && line != ""; column++ {
			_, size := utf8.DecodeRuneInString(line)
			line = line[size:]
		}
		tagged = tagged || strings.HasPrefix(line, "! ")
	}
	if tagged {
		return fmt.Errorf(
			"line %d: YAML takes a leading ! for a tag, and none is supported; put the text in quotes", n.Line)
	}
	for _, child := range n.Content {
		if err := refuseTags(child, lines); err != nil {
			return err
		}
	}
	return nil
}

// explainYAML names the usual causes behind the parser's terse messages.
func explainYAML(text []byte, err error) error {
	fault := located("", err)
	message := fault.Err.Error()
	number := 0
	for line := range bytes.Lines(text) {
		number++
		indent := line[:len(line)-len(bytes.TrimLeft(line, " \t"))]
		atFault := number == fault.Line || number == fault.Line+1
		tabFollows := number > fault.Line && strings.Contains(message, " tab ")
		rest := line[len(indent):]
		switch {
		case (atFault || tabFollows) && bytes.IndexByte(indent, '\t') >= 0:
			return fmt.Errorf("line %d: it is indented with a tab; YAML takes only spaces", number)
		case bytes.HasPrefix(line, []byte("```")):
			return fmt.Errorf("line %d: remove the Markdown fence (```) around the content", number)
		case bytes.HasPrefix(rest, []byte("\u00a0")),
			bytes.HasPrefix(rest, []byte("-\u00a0")),
			bytes.Contains(rest, []byte(":\u00a0")):
			return fmt.Errorf(
				"line %d: it has a no-break space (U+00A0), as text copied from a web page may; use a plain space", number)
		}
	}
	switch {
	case strings.Contains(message, "mapping values are not allowed"):
		return fmt.Errorf(`%w; check the indentation, and put text that holds ": " in quotes`, err)
	case strings.Contains(message, "could not find expected ':'"):
		return fmt.Errorf(
			"%w; put a colon and a space after each key, and indent text that goes on from the line above", err)
	case strings.Contains(message, "expected ',' or"):
		return fmt.Errorf("%w; inside [ ] and { }, put text that holds a brace, bracket or comma in quotes", err)
	case strings.Contains(message, "alphabetic or numeric"),
		strings.Contains(message, "cannot start any token"),
		strings.Contains(message, "unknown anchor"):
		return fmt.Errorf("%w; put text that starts with *, &, !, @, %% or ` in quotes", err)
	case strings.Contains(message, "escape character"), strings.Contains(message, "hexdecimal"):
		return fmt.Errorf("%w; put text that holds a backslash in single quotes", err)
	case strings.Contains(message, "expected key"):
		return fmt.Errorf(
			"%w; from here on, check the indentation, and put text that starts with a brace or quote in quotes", err)
	}
	return err
}

// addYAML records where v, which was made from n, and all within it were written.
func (p places) addYAML(v *jsontree.Value, n *yaml.Node, line int) places {
	n = unalias(n)
	p[v] = place{line: line, written: n.Value, bare: n.Style == 0}
	for i, item := range v.Items {
		p.addYAML(item, n.Content[i], n.Content[i].Line)
	}
	if len(v.Members) > 0 {
		pairs := map[string][]*yaml.Node{}
		addPairs(pairs, n)
		for _, m := range v.Members {
			if pair, ok := pairs[m.Key]; ok {
				p.addYAML(m.Value, pair[1], pair[0].Line)
			}
		}
	}
	return p
}

// addPairs finds the key and value nodes of a mapping, its own before merged ones.
func addPairs(pairs map[string][]*yaml.Node, n *yaml.Node) {
	var merged []*yaml.Node
	if n.Kind == yaml.SequenceNode {
		merged = n.Content
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if key := unalias(n.Content[i]); key.ShortTag() == "!!merge" {
			merged = append(merged, n.Content[i+1])
		} else if pairs[key.Value] == nil {
			pairs[key.Value] = n.Content[i : i+2]
		}
	}
	for _, from := range merged {
		addPairs(pairs, unalias(from))
	}
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}
