// Package condition checks and evaluates the conditions of policy rules.
//
// The syntax and its parser are expr's. The evaluation is not, because there a
// missing field is nil, integers wrap around, decimals round and no time limit
// applies, and each of those can turn a denial into a call.
package condition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

const maxSource = 16 << 10

// A Condition is a parsed expression. It is safe for concurrent use.
type Condition struct {
	root     ast.Node
	patterns map[ast.Node]*regexp.Regexp
	names    []string
}

var textTests = []string{"contains", "startsWith", "endsWith", "matches"}

// Parse reads an expression. Check it before evaluating it.
func Parse(source string) (*Condition, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(source), maxSource)
	}
	tree, err := parser.Parse(source)
	if located, ok := errors.AsType[*file.Error](err); ok {
		return nil, fmt.Errorf("%s, at character %d", located.Message, located.From+1)
	} else if err != nil {
		return nil, err
	}
	c := &Condition{root: tree.Node, patterns: map[ast.Node]*regexp.Regexp{}}
	ast.Walk(&c.root, visitor(func(node *ast.Node) { err = errors.Join(err, c.prepare(node)) }))
	return c, err
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// prepare gives each construct one spelling, and compiles patterns.
func (c *Condition) prepare(node *ast.Node) (err error) {
	if call, ok := (*node).(*ast.CallNode); ok {
		switch callee := call.Callee.(type) {
		case *ast.IdentifierNode:
			*node = &ast.BuiltinNode{Name: callee.Value, Arguments: call.Arguments}
		case *ast.MemberNode: // a.startsWith(b)
			if name, ok := callee.Property.(*ast.StringNode); ok && len(call.Arguments) == 1 && slices.Contains(textTests, name.Value) {
				*node = &ast.BinaryNode{Operator: name.Value, Left: callee.Node, Right: call.Arguments[0]}
			}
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
func (c *Condition) String() string { return c.root.String() }

// Guarded reports whether the expression anywhere provides for an absent value.
func (c *Condition) Guarded() (guarded bool) {
	root := c.root
	ast.Walk(&root, visitor(func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.NilNode, *ast.ChainNode:
			guarded = true
		case *ast.BinaryNode:
			guarded = guarded || n.Operator == "??"
		case *ast.BuiltinNode:
			guarded = guarded || n.Name == "has"
		}
	}))
	return guarded
}
