// Package yamltree reads YAML as the JSON that it stands for, keeping the order
// of keys and every digit of a number.
package yamltree

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Bounds on what aliases may add, since ten lines can stand for a billion values.
const (
	maxAliased      = 1_000_000
	maxAliasedBytes = 64 << 20
)

// FromNode converts a node, with its aliases and merge keys expanded. Dates stay strings.
func FromNode(n *yaml.Node) (*jsontree.Value, error) {
	return new(converter).convert(n, 0, false)
}

type converter struct{ aliased, aliasedBytes int }

func (c *converter) convert(n *yaml.Node, depth int, aliased bool) (*jsontree.Value, error) {
	if aliased {
		c.aliased++
		c.aliasedBytes += len(n.Value)
	}
	switch {
	case depth > jsontree.MaxDepth:
		return nil, fmt.Errorf("line %d: YAML is nested more than %d levels deep", n.Line, jsontree.MaxDepth)
	case c.aliased > maxAliased:
		return nil, fmt.Errorf("line %d: aliases expand to more than %d values", n.Line, maxAliased)
	case c.aliasedBytes > maxAliasedBytes:
		return nil, fmt.Errorf("line %d: aliases expand to more than %d MiB", n.Line, maxAliasedBytes>>20)
	case n.Kind == yaml.AliasNode:
		return c.convert(n.Alias, depth, true)
	case n.Kind == yaml.MappingNode:
		return c.mapping(n, depth, aliased)
	case n.Kind == yaml.SequenceNode:
		list := jsontree.NewArray()
		for _, child := range n.Content {
			item, err := c.convert(child, depth+1, aliased)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, item)
		}
		return list, nil
	}
	return scalar(n), nil
}

func (c *converter) mapping(n *yaml.Node, depth int, aliased bool) (*jsontree.Value, error) {
	object := jsontree.NewObject()
	seen := map[string]bool{}
	var merged []*jsontree.Value
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if aliased || key.Alias != nil {
			key = cmp.Or(key.Alias, key)
			c.aliasedBytes += len(key.Value)
		}
		value, err := c.convert(n.Content[i+1], depth+1, aliased)
		switch {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: a key must be text", key.Line)
		case key.ShortTag() == "!!merge":
			merged = append(append(merged, value), value.Items...)
		case seen[key.Value]:
			return nil, fmt.Errorf("line %d: key %q is repeated", key.Line, key.Value)
		default:
			seen[key.Value] = true
			object.Members = append(object.Members, jsontree.Member{Key: key.Value, Value: value})
		}
	}
	for _, from := range merged {
		for _, m := range from.Members {
			if !seen[m.Key] {
				seen[m.Key] = true
				object.Members = append(object.Members, m)
			}
		}
	}
	return object, nil
}

// maxDigits bounds a number that JSON does not write as YAML does.
const maxDigits = 1000

func scalar(n *yaml.Node) *jsontree.Value {
	switch n.ShortTag() {
	case "!!null":
		return jsontree.NewNull()
	case "!!bool":
		return jsontree.NewBool(strings.EqualFold(n.Value, "true"))
	case "!!int", "!!float":
		return number(n.Value)
	}
	return jsontree.NewString(n.Value)
}

// number spells a YAML number as JSON does, or keeps it as a string where that would lose something.
func number(text string) *jsontree.Value {
	if v, err := jsontree.Parse([]byte(text)); err == nil {
		return v
	}
	// 00731 is a code, and reading it as octal or decimal would lose it.
	isCode := len(text) > 1 && text[0] == '0' && strings.Trim(text, "0123456789") == ""
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	hugeExponent := len(exponent) > len("-308") && !strings.HasPrefix(text, "0x")
	if isCode || hugeExponent || len(text) > maxDigits {
		return jsontree.NewString(text)
	}
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		return jsontree.NewString(text) // .inf and .nan, which JSON lacks
	}
	digits, _ := r.FloatPrec()
	return jsontree.NewNumber(r.FloatString(digits))
}
