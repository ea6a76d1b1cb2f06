package schema

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// maxDigits bounds a number's length and its exponent. The validator's arithmetic
// is exact, so 1e999999999 would cost it a billion digits.
const maxDigits = 1000

// hasHugeNumber reports whether v is, or holds, a number past maxDigits.
func hasHugeNumber(v *jsontree.Value) bool {
	if !v.Is(jsontree.Number) {
		return slices.ContainsFunc(v.Items, hasHugeNumber) ||
			slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return hasHugeNumber(m.Value) })
	}
	if i := strings.IndexAny(v.Text, "eE"); i >= 0 {
		if exp, err := strconv.Atoi(v.Text[i+1:]); err != nil || exp > maxDigits || exp < -maxDigits {
			return true
		}
	}
	return len(v.Text) > maxDigits
}

// wholeNumber spells v in plain digits if it is an integer, such as 3.0 or 1e3.
func wholeNumber(v *jsontree.Value) (string, bool) {
	if !v.Is(jsontree.Number) || hasHugeNumber(v) {
		return "", false
	}
	if !strings.ContainsAny(v.Text, ".eE") && v.Text != "-0" {
		return v.Text, true
	}
	_, fraction, _ := strings.Cut(v.Text, ".")
	if !strings.ContainsAny(v.Text, "eE") && strings.Trim(fraction, "0") != "" {
		return "", false
	}
	r, ok := new(big.Rat).SetString(v.Text)
	if !ok || !r.IsInt() {
		return "", false
	}
	return r.Num().String(), true
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}

// exceeds reports whether a and b are numbers, and a the greater.
func exceeds(a, b *jsontree.Value) bool {
	if !a.Is(jsontree.Number) || !b.Is(jsontree.Number) || hasHugeNumber(a) || hasHugeNumber(b) {
		return false
	}
	x, _ := new(big.Rat).SetString(a.Text)
	y, _ := new(big.Rat).SetString(b.Text)
	return x.Cmp(y) > 0
}
