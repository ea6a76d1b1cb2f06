package jsontree

import (
	"math/big"
	"slices"
)

// Same is like [Value.Equal], except that numbers are compared by value: 1.50 is 1.5.
func (v *Value) Same(w *Value) bool {
	if v.Type() != w.Type() || len(v.Fields()) != len(w.Fields()) {
		return false
	}
	switch v.Type() {
	case Missing:
		return true
	case Number:
		precision := uint(4*max(len(v.Text), len(w.Text)) + 64) // keeps every digit of both
		x, _, errX := big.ParseFloat(v.Text, 10, precision, big.ToNearestEven)
		y, _, errY := big.ParseFloat(w.Text, 10, precision, big.ToNearestEven)
		return v.Text == w.Text || errX == nil && errY == nil && x.Cmp(y) == 0
	case Array:
		return slices.EqualFunc(v.Items, w.Items, (*Value).Same)
	case Object:
		others := w.Index()
		return !slices.ContainsFunc(v.Members, func(m Member) bool { return !m.Value.Same(others[m.Key]) })
	}
	return v.Text == w.Text
}
