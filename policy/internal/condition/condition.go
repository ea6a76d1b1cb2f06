// Package condition checks and evaluates the conditions of policy rules.
//
// The syntax and its parser are expr's. The evaluation is not, because there a
// missing field is nil, integers wrap around, decimals round and no time limit
// applies, and each of those can turn a denial into a call.
package condition

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

const (
	maxSource = 16 << 10
	maxNodes  = 20_000
)

// A Condition is a parsed expression. It is safe for concurrent use.
type Condition struct {
	root      ast.Node
	patterns  map[ast.Node]*regexp.Regexp
	names     []string
	canonical string
}

var (
	textTests = []string{"contains", "startsWith", "endsWith", "matches"}
	synonyms  = map[string]string{"size": "len", "hasPrefix": "startsWith", "hasSuffix": "endsWith"}
)

// Parse reads an expression. Check it before evaluating it.
func Parse(source string) (*Condition, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(source), maxSource)
	}
	tree, err := parser.Parse(source)
	if located, ok := errors.AsType[*file.Error](err); ok {
		return nil, fmt.Errorf("%s, at character %d%s", located.Message, located.From+1, advice(located.Message))
	} else if err != nil {
		return nil, err
	}
	if tooLarge(tree.Node) {
		return nil, fmt.Errorf("written out, it has more than the limit of %d parts", maxNodes)
	}
	c := &Condition{root: tree.Node, patterns: map[ast.Node]*regexp.Regexp{}}
	ast.Walk(&c.root, visitor(func(node *ast.Node) { err = errors.Join(err, c.prepare(node)) }))
	c.canonical = c.root.String()
	return c, err
}

// advice names the usual cause behind one of the parser's messages.
func advice(message string) string {
	for _, known := range [][2]string{
		{"escape", "write a pattern between `backticks`, or double each backslash"},
		{"U+201", "use straight quotes"},
		{`Operator("=")`, "compare with =="},
		{`Operator(",")`, "write a number without commas, and a list between [ ]"},
		{`Identifier("AND")`, "write and in lower case"},
		{`Identifier("OR")`, "write or in lower case"},
	} {
		if strings.Contains(message, known[0]) {
			return "; " + known[1]
		}
	}
	return ""
}

// tooLarge counts nodes as a walk meets them. The parser shares one between the halves
// of a < b < c and of a ?: b, so nesting those doubles the work at each level.
func tooLarge(root ast.Node) (large bool) {
	defer func() {
		if large {
			_ = recover() // the only way out of a walk
		}
	}()
	nodes := 0
	ast.Walk(&root, visitor(func(*ast.Node) {
		if nodes++; nodes > maxNodes {
			large = true
			panic(nodes)
		}
	}))
	return false
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// prepare gives each construct one spelling, and compiles patterns.
func (c *Condition) prepare(node *ast.Node) (err error) {
	if call, ok := (*node).(*ast.CallNode); ok {
		switch callee := call.Callee.(type) {
		case *ast.IdentifierNode:
			*node = &ast.BuiltinNode{Name: callee.Value, Arguments: call.Arguments}
		case *ast.MemberNode: // a.f(b) is f(a, b)
			if name, ok := callee.Property.(*ast.StringNode); ok {
				*node = &ast.BuiltinNode{Name: name.Value, Arguments: append([]ast.Node{callee.Node}, call.Arguments...)}
			}
		}
	}
	if call, ok := (*node).(*ast.BuiltinNode); ok {
		call.Name = cmp.Or(synonyms[call.Name], call.Name)
		if len(call.Arguments) == 2 && slices.Contains(textTests, call.Name) {
			*node = &ast.BinaryNode{Operator: call.Name, Left: call.Arguments[0], Right: call.Arguments[1]}
		}
	}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "null" {
			*node = &ast.NilNode{}
		}
		c.names = append(c.names, n.Value)
	case *ast.BinaryNode:
		if n.Operator != "matches" {
			return nil
		}
		pattern, ok := n.Right.(*ast.StringNode)
		if !ok {
			return errors.New("matches needs a pattern in quotes")
		}
		c.patterns[n], err = regexp.Compile(pattern.Value)
	}
	return err
}

// Uses reports whether the expression mentions any of the variables.
func (c *Condition) Uses(names ...string) bool {
	return slices.ContainsFunc(c.names, func(name string) bool { return slices.Contains(names, name) })
}

// String returns the expression in one canonical spelling.
func (c *Condition) String() string { return c.canonical }

// walk calls visit for each node.
func (c *Condition) walk(visit func(ast.Node)) {
	root := c.root
	ast.Walk(&root, visitor(func(node *ast.Node) { visit(*node) }))
}

// Compared returns the texts that the expression tests a variable for equality with.
func (c *Condition) Compared(variable string) (texts []string) {
	c.walk(func(node ast.Node) {
		n, ok := node.(*ast.BinaryNode)
		if !ok || !slices.Contains([]string{"==", "!=", "in"}, n.Operator) {
			return
		}
		subject, others := n.Left, []ast.Node{n.Right}
		if items, ok := n.Right.(*ast.ArrayNode); ok {
			others = items.Nodes
		} else if _, ok := n.Left.(*ast.StringNode); ok {
			subject, others = n.Right, []ast.Node{n.Left}
		}
		for _, other := range others {
			if literal, ok := other.(*ast.StringNode); ok && subject.String() == variable {
				texts = append(texts, literal.Value)
			}
		}
	})
	return texts
}

// Guarded reports whether the expression anywhere provides for an absent value.
func (c *Condition) Guarded() bool {
	fields, _ := c.guarded()
	return len(fields) > 0
}

// guarded returns the fields whose absence the expression provides for, with those
// that hold them, and apart from them those that it may be looking for with "in".
func (c *Condition) guarded() (fields, keys map[string]bool) {
	fields, keys = map[string]bool{}, map[string]bool{}
	var add func(ast.Node)
	add = func(node ast.Node) {
		fields[node.String()] = true
		if n, ok := node.(*ast.MemberNode); ok {
			add(n.Node)
		}
	}
	c.walk(func(node ast.Node) {
		switch n := node.(type) {
		case *ast.ChainNode:
			add(n.Node)
		case *ast.BuiltinNode:
			if n.Name == "has" && len(n.Arguments) == 1 {
				add(n.Arguments[0])
			}
		case *ast.BinaryNode:
			_, leftNil := n.Left.(*ast.NilNode)
			_, rightNil := n.Right.(*ast.NilNode)
			switch key, isText := n.Left.(*ast.StringNode); {
			case leftNil:
				add(n.Right)
			case rightNil, n.Operator == "??":
				add(n.Left)
			case isText && n.Operator == "in":
				keys[(&ast.MemberNode{Node: n.Right, Property: key}).String()] = true
			}
		}
	})
	return fields, keys
}
