package textfile

import (
	"cmp"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func scalar(n Node, v reflect.Value) error {
	text := n.Value.Text
	kind := n.Value.Kind
	switch {
	case v.Kind() == reflect.String:
		if kind >= jsontree.Array {
			return n.Expected("text")
		}
		if kind != jsontree.String {
			text = cmp.Or(n.place().written, text)
		}
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		// Where only a boolean fits, the words of YAML 1.1 are not ambiguous.
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			return n.Expected("true or false")
		}
	case v.CanInt():
		whole, fraction, _ := strings.Cut(text, ".")
		i, err := strconv.ParseInt(whole, 10, v.Type().Bits())
		if err != nil || fraction != "" && fraction != "0" {
			if kind == jsontree.Number {
				return n.Errorf("%.40s is not a whole number that fits here", text)
			}
			return n.Expected("a whole number")
		}
		v.SetInt(i)
	case v.CanFloat():
		f, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return n.Expected("a number")
		}
		v.SetFloat(f)
	default:
		panic("textfile: cannot decode into " + v.Type().String())
	}
	return nil
}
