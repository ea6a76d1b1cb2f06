package eval

import (
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const (
	// noTool is how a file says that nothing should be called.
	noTool      = "none"
	maxFileSize = 32 * textfile.MiB
)

type writtenCase struct {
	Name         string            `json:"name"`
	Prompt       string            `json:"prompt"`
	History      []*jsontree.Value `json:"history"`
	Expect       textfile.Node     `json:"expect"`
	AnyOf        textfile.Node     `json:"any_of"`
	Args         json.RawMessage   `json:"args"`
	Match        json.RawMessage   `json:"match"`
	ModelWritten bool              `json:"model_written"`
}

// Load reads a YAML or JSON file that lists cases, by themselves or under the key
// "cases"; "-" is stdin. The error names the line of every fault.
func Load(name string) ([]Case, error) {
	list, err := textfile.Load(name, os.Stdin, maxFileSize)
	if err != nil {
		return nil, err
	}
	if list.Value.Is(jsontree.Object) {
		var file struct {
			Cases textfile.Node `json:"cases"`
		}
		if err := list.Decode(&file); err != nil {
			return nil, err
		}
		list = list.Key("cases")
	}
	if len(list.Value.Elems()) == 0 {
		return nil, list.Errorf(`expected a list of cases, such as "- {prompt: Where is my order, expect: get_order}"`)
	}
	var cases []Case
	var errs []error
	for _, node := range list.Items() {
		c, err := readCase(node)
		cases = append(cases, c)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return cases, nil
}

func readCase(node textfile.Node) (Case, error) {
	var w writtenCase
	if err := node.Decode(&w); err != nil {
		return Case{}, err
	}
	c := Case{Name: w.Name, Prompt: w.Prompt, AnyOf: w.AnyOf.Set(), ModelWritten: w.ModelWritten, at: &node}
	for _, m := range w.History {
		if fields := m.Fields(); len(fields) == 1 && fields[0].Key != "role" { // {user: Hello} for short
			m = message(fields[0].Key, fields[0].Value)
		}
		c.History = append(c.History, m.Bytes())
	}
	expected := w.Expect
	switch {
	case strings.TrimSpace(c.Prompt) == "" && len(c.History) == 0:
		return c, node.Errorf("prompt is missing")
	case c.AnyOf == expected.Set():
		return c, node.Errorf(`give one of expect (a tool, a list of tools, or "none") and any_of`)
	case c.AnyOf:
		expected = w.AnyOf
	}
	var items []textfile.Node
	if expected.Value.Is(jsontree.Array) {
		for _, item := range expected.Items() {
			items = append(items, item)
		}
	} else if !strings.EqualFold(expected.Value.Str(), noTool) {
		items = append(items, expected)
	}
	if (w.Args != nil || w.Match != nil) && (len(items) != 1 || !items[0].Value.Is(jsontree.String)) {
		return c, node.Errorf("args and match go with one tool's name; for several, write each as {tool, args, match}")
	}
	for _, item := range items {
		e := Expectation{Tool: item.Value.Str(), Args: w.Args, Match: w.Match}
		if !item.Value.Is(jsontree.String) {
			if err := item.Decode(&e); err != nil {
				return c, err
			}
		}
		c.Expect = append(c.Expect, e)
	}
	return c, nil
}
