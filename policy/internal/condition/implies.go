package condition

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// maxCases bounds the combinations of values that Implies tries.
const maxCases = 4096

// A sample is a value that is tried for a subject: a number, or else a text.
type sample struct {
	number *big.Rat
	text   string
}

// A subject is an expression whose value is free, with a sample from each range of
// values that the conditions treat alike.
type subject struct {
	numbers []*big.Rat
	samples []sample
	current sample // in the case that is being tried
}

// A logic turns conditions into formulas over subjects. An expression that it does not
// understand becomes a subject that may be true or false. So it can miss an
// implication, but never invents one.
type logic struct {
	known    map[string]string
	subjects map[string]*subject
	order    []*subject
}

// Implies reports whether one of others is sure to hold whenever c does. With no
// others, that means that c never holds. A nil c always holds. known has the
// variables whose text is fixed.
func (c *Condition) Implies(others []*Condition, known map[string]string) bool {
	l := &logic{known: known, subjects: map[string]*subject{}}
	premise := func() bool { return true }
	if c != nil {
		premise = l.formula(c.root)
	}
	var conclusions []func() bool
	for _, other := range others {
		conclusions = append(conclusions, l.formula(other.root))
	}
	cases := 1
	for _, s := range l.order {
		s.sampleNumbers()
		cases *= len(s.samples)
		if cases > maxCases {
			return false
		}
	}
	for i := range cases {
		l.selectCase(i)
		if premise() && !anyHolds(conclusions) {
			return false
		}
	}
	return true
}

// selectCase gives each subject its sample in case i, which it reads as a number with
// one digit for each subject.
func (l *logic) selectCase(i int) {
	for _, s := range l.order {
		s.current = s.samples[i%len(s.samples)]
		i /= len(s.samples)
	}
}

// sampleNumbers takes each number that is compared with, and one on either side.
func (s *subject) sampleNumbers() {
	slices.SortFunc(s.numbers, (*big.Rat).Cmp)
	s.numbers = slices.CompactFunc(s.numbers, func(a, b *big.Rat) bool { return a.Cmp(b) == 0 })
	for i, n := range s.numbers {
		above := new(big.Rat).Add(n, big.NewRat(1, 1))
		if i+1 < len(s.numbers) {
			// Halfway to the next.
			above.Add(n, s.numbers[i+1])
			above.Quo(above, big.NewRat(2, 1))
		}
		if i == 0 {
			s.samples = append(s.samples, sample{number: new(big.Rat).Sub(n, big.NewRat(1, 1))})
		}
		s.samples = append(s.samples, sample{number: n}, sample{number: above})
	}
}

// subject returns the subject that stands for an expression as a value of one kind.
func (l *logic) subject(kind string, n ast.Node, samples ...string) *subject {
	key := kind + n.String()
	s := l.subjects[key]
	if s == nil {
		s = &subject{}
		l.subjects[key] = s
		l.order = append(l.order, s)
	}
	if fixed, ok := l.known[n.String()]; ok && kind == "text" {
		samples = []string{fixed}
	}
	for _, text := range samples {
		if !slices.Contains(s.samples, sample{text: text}) {
			s.samples = append(s.samples, sample{text: text})
		}
	}
	return s
}

// mirrored gives the operator that means the same with its operands swapped.
var mirrored = map[string]string{"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}

func (l *logic) formula(node ast.Node) func() bool {
	switch n := node.(type) {
	case *ast.BoolNode:
		return func() bool { return n.Value }
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return not(l.formula(n.Node))
		}
	case *ast.BinaryNode:
		if f := l.binary(n.Operator, n.Left, n.Right); f != nil {
			return f
		}
		if mirror, ok := mirrored[n.Operator]; ok {
			if f := l.binary(mirror, n.Right, n.Left); f != nil {
				return f
			}
		}
	}
	s := l.subject("truth", node, "false", "true")
	return func() bool { return s.current.text == "true" }
}

// mayBeNull reports whether an expression can give null, which equals neither true nor
// false. Texts and numbers need no such sample: one of theirs already equals no literal,
// and any other test of null, of an absent field or of another kind denies the call.
func mayBeNull(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.BoolNode, *ast.UnaryNode, *ast.BuiltinNode, *ast.IdentifierNode:
		return false
	case *ast.BinaryNode:
		return n.Operator == "??" && mayBeNull(n.Right)
	}
	return true
}

func anyHolds(formulas []func() bool) bool {
	return slices.ContainsFunc(formulas, func(holds func() bool) bool { return holds() })
}

func not(f func() bool) func() bool {
	if f == nil {
		return nil
	}
	return func() bool { return !f() }
}

// binary returns nil for what it does not understand.
func (l *logic) binary(operator string, left, right ast.Node) func() bool {
	switch operator {
	case "&&", "and":
		a, b := l.formula(left), l.formula(right)
		return func() bool { return a() && b() }
	case "||", "or":
		a, b := l.formula(left), l.formula(right)
		return func() bool { return a() || b() }
	case "!=":
		return not(l.binary("==", left, right))
	}
	switch literal := right.(type) {
	case *ast.ArrayNode:
		if operator == "in" {
			return l.membership(left, literal)
		}
	case *ast.BoolNode:
		if operator == "==" {
			return l.equalsBool(left, literal)
		}
	case *ast.StringNode:
		if operator == "==" || operator == "startsWith" {
			return l.testText(operator, left, literal.Value)
		}
	}
	bound := numberIn(right)
	isComparison := strings.Trim(operator, "<=>") == ""
	if bound == nil || !isComparison {
		return nil
	}
	s := l.subject("number", left)
	s.numbers = append(s.numbers, bound)
	return func() bool { return satisfies(operator, s.current.number.Cmp(bound)) }
}

// membership returns nil unless every item is a literal text or number.
func (l *logic) membership(left ast.Node, items *ast.ArrayNode) func() bool {
	var tests []func() bool
	for _, item := range items.Nodes {
		if _, isText := item.(*ast.StringNode); !isText && numberIn(item) == nil {
			return nil
		}
		tests = append(tests, l.binary("==", left, item))
	}
	return func() bool { return anyHolds(tests) }
}

func (l *logic) equalsBool(left ast.Node, literal *ast.BoolNode) func() bool {
	if mayBeNull(left) {
		s := l.subject("truth", left, "false", "true", "null")
		return func() bool { return s.current.text == literal.String() }
	}
	holds := l.formula(left)
	return func() bool { return holds() == literal.Value }
}

// testText returns the formula of == or startsWith.
func (l *logic) testText(operator string, left ast.Node, literal string) func() bool {
	const other = "\xff" // which no text holds
	s := l.subject("text", left, other, literal, literal+other)
	if operator == "startsWith" {
		return func() bool { return strings.HasPrefix(s.current.text, literal) }
	}
	return func() bool { return s.current.text == literal }
}

// numberIn returns the value of a literal number, or nil.
func numberIn(node ast.Node) *big.Rat {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return big.NewRat(int64(n.Value), 1)
	case *ast.FloatNode:
		r, _ := new(big.Rat).SetString(strconv.FormatFloat(n.Value, 'g', -1, 64))
		return r
	case *ast.UnaryNode:
		if r := numberIn(n.Node); r != nil && n.Operator == "-" {
			return r.Neg(r)
		}
	}
	return nil
}
