package textfile

import (
	"cmp"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func scalar(n Node, v reflect.Value) error {
	text, kind := n.Value.Text, n.Value.Kind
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

// A Duration is written with its unit: 500ms, 30s, 1h30m or 7d. It is never negative.
type Duration time.Duration

// ParseDuration is time.ParseDuration with days, and without negative values.
func ParseDuration(text string) (d time.Duration, ok bool) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		hours, err := time.ParseDuration(count + "h")
		if err != nil || strings.Trim(count, "0123456789.") != "" || hours > math.MaxInt64/24 {
			return 0, false
		}
		days, text = 24*hours, cmp.Or(rest, "0")
	}
	d, err := time.ParseDuration(text)
	return days + d, err == nil && d >= 0 && days+d >= 0
}

// DecodeNode implements [Decoder].
func (d *Duration) DecodeNode(n Node) error {
	parsed, ok := ParseDuration(n.Value.Text)
	if !ok {
		return n.Expected("a duration with its unit, such as 500ms, 30s, 5m, 2h or 7d")
	}
	*d = Duration(parsed)
	return nil
}

// A Size is a number of bytes, written as 4096, 64KiB or 10MB.
type Size int64

// Units of size.
const (
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

// DecodeNode implements [Decoder].
func (s *Size) DecodeNode(n Node) error {
	units := map[string]Size{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": KiB, "mib": MiB, "gib": GiB}
	text := strings.ToLower(n.Value.Text)
	unit := strings.TrimLeft(text, "0123456789.")
	count, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale := float64(units[strings.TrimSpace(unit)])
	if err != nil || scale == 0 || count*scale > 1<<53 {
		return n.Expected("a size, such as 4096, 64KiB or 10MB")
	}
	*s = Size(count * scale)
	return nil
}

// String returns the size in the largest unit that divides it.
func (s Size) String() string {
	unit := 0
	for ; unit < 3 && s != 0 && s%KiB == 0; unit++ {
		s /= KiB
	}
	return strconv.FormatInt(int64(s), 10) + " " + [...]string{"bytes", "KiB", "MiB", "GiB"}[unit]
}

// Strings is a list of text, for which a single item may stand.
type Strings []string

// DecodeNode implements [Decoder].
func (s *Strings) DecodeNode(n Node) error {
	if n.Value.Is(jsontree.Array) {
		return n.Decode((*[]string)(s))
	}
	*s = Strings{""}
	return n.Decode(&(*s)[0])
}
