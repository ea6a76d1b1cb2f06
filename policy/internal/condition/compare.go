package condition

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A number that was calculated may have a fraction, such as 1/3, as its text.
var zero = jsontree.NewNumber("0")

func (e *evaluation) rational(v value) *big.Rat {
	if !e.spend(10 + len(v.Text)*len(v.Text)/256) {
		return new(big.Rat)
	}
	r, ok := new(big.Rat).SetString(v.Text)
	if !ok {
		e.fail("a number is too large")
		return new(big.Rat)
	}
	e.spend((r.Num().BitLen() + r.Denom().BitLen()) / 16)
	return r
}

func (e *evaluation) calculate(operator string, a, b value) value {
	if e.err != nil {
		return nil
	}
	switch x, y := e.rational(a), e.rational(b); {
	case operator == "+":
		return jsontree.NewNumber(x.Add(x, y).RatString())
	case operator == "-":
		return jsontree.NewNumber(x.Sub(x, y).RatString())
	case operator == "*":
		return jsontree.NewNumber(x.Mul(x, y).RatString())
	case y.Sign() == 0:
		return e.fail("it divides by zero")
	case operator == "/":
		return jsontree.NewNumber(x.Quo(x, y).RatString())
	case !x.IsInt() || !y.IsInt():
		return e.fail("%% takes whole numbers")
	default:
		return jsontree.NewNumber(new(big.Int).Rem(x.Num(), y.Num()).String())
	}
}

// compare orders two values of one kind. Two kinds are an error and not merely
// unequal, since a handler may well take "true" for true.
func (e *evaluation) compare(n ast.Node, a, b value) int {
	switch {
	case e.err != nil:
		return 0
	case a.Kind != b.Kind || a.Kind == jsontree.Object:
		e.fail("%s compares %s with %s", n, kinds(1<<a.Kind), kinds(1<<b.Kind))
		return 0
	case a.Kind == jsontree.Array:
		return slices.CompareFunc(a.Items, b.Items, func(a, b value) int { return e.compare(n, a, b) })
	case a.Kind != jsontree.Number:
		e.spend(1 + min(len(a.Text), len(b.Text))/16)
		return strings.Compare(a.Text, b.Text)
	}
	if x, err := strconv.ParseInt(a.Text, 10, 64); err == nil && e.spend(1) {
		if y, err := strconv.ParseInt(b.Text, 10, 64); err == nil {
			return cmp.Compare(x, y)
		}
	}
	return e.rational(a).Cmp(e.rational(b))
}

// satisfies reports whether an order of -1, 0 or 1 is one that an operator such as <= asks for.
func satisfies(operator string, order int) bool {
	return strings.Contains(operator, [...]string{"<", "=", ">"}[order+1])
}

func (e *evaluation) equal(n ast.Node, a, b value) bool {
	if absent(a) || absent(b) {
		return absent(a) == absent(b)
	}
	return e.compare(n, a, b) == 0
}

// same is ==. Comparing with nil is a way to test for an absent field.
func (e *evaluation) same(n *ast.BinaryNode) bool {
	_, leftNil := n.Left.(*ast.NilNode)
	if _, rightNil := n.Right.(*ast.NilNode); leftNil || rightNil {
		return e.equal(n, e.eval(n.Left), e.eval(n.Right))
	}
	return e.equal(n, e.want(n.Left, anyKind), e.want(n.Right, anyKind))
}

func (e *evaluation) in(n ast.Node, v, among value) bool {
	switch {
	case e.err != nil || !e.spend(len(among.Items)):
		return false
	case among.Kind == jsontree.Object && v.Kind != jsontree.String:
		e.fail("%s looks for a key that is %s", n, kinds(1<<v.Kind))
		return false
	case among.Kind == jsontree.Object:
		return e.lookup(n, among, v.Text) != nil
	}
	// A list of several kinds is searched among those of v's.
	mixed := slices.ContainsFunc(among.Items, func(item value) bool { return item.Kind == v.Kind })
	return slices.ContainsFunc(among.Items, func(item value) bool { return (!mixed || item.Kind == v.Kind) && e.equal(n, v, item) })
}
