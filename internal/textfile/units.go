package textfile

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const amountPattern = `(\d+\.?\d*|\.\d+) *`

// A Duration is written with its unit: 500ms, 30s, 1h30m or 7d. It is never negative.
type Duration time.Duration

var durationUnits = sync.OnceValue(func() map[string]time.Duration {
	units := map[string]time.Duration{"ns": 1, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond}
	for names, unit := range map[string]time.Duration{
		"s sec secs second seconds": time.Second,
		"m min mins minute minutes": time.Minute,
		"h hr hrs hour hours":       time.Hour,
		"d day days":                24 * time.Hour,
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
})

var durationPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + amountPattern + `(\pL+) *`) })

// ParseDuration reads amounts with their units, such as 1h30m or "2 days", or else 0.
func ParseDuration(text string) (d time.Duration, ok bool) {
	text = strings.TrimSpace(text)
	if text == "0" || text == "" {
		return 0, text == "0"
	}
	var total float64
	for text != "" {
		part := durationPart().FindStringSubmatch(text)
		if part == nil || part[2] == "M" { // which may mean months
			return 0, false
		}
		amount, _ := strconv.ParseFloat(part[1], 64) // too large is infinite
		unit := durationUnits()[strings.ToLower(part[2])]
		total += amount * float64(unit)
		if unit == 0 || total >= math.MaxInt64 {
			return 0, false
		}
		text = text[len(part[0]):]
	}
	return time.Duration(math.Round(total)), true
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

// Forms implements [Forms].
func (*Duration) Forms() []any {
	return []any{
		Pattern(`^\s*(0|(` + amountPattern + `([nuµNU]?[sS]|[mMhHdDsS][a-zA-Z]*) *)+)\s*$`),
		Literal(`{"type":"number","minimum":0,"maximum":0}`),
	}
}

// A Size is a number of bytes, written as 4096, 64KiB or 10MB.
type Size int64

// Units of size.
const (
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

func sizeUnits() map[string]Size {
	return map[string]Size{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": KiB, "mib": MiB, "gib": GiB}
}

// DecodeNode implements [Decoder].
func (s *Size) DecodeNode(n Node) error {
	text := strings.ToLower(n.Value.Text)
	unit := strings.TrimLeft(text, "0123456789.")
	count, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale := float64(sizeUnits()[strings.Trim(unit, " ")])
	if err != nil || scale == 0 || count*scale > 1<<53 {
		return n.Expected("a size, such as 4096, 64KiB or 10MB")
	}
	*s = Size(count * scale)
	return nil
}

// Forms implements [Forms].
func (*Size) Forms() []any {
	return []any{
		Pattern(`^` + amountPattern + anyCase(slices.Sorted(maps.Keys(sizeUnits()))...) + ` *$`),
		Literal(`{"type":"number","minimum":0}`),
	}
}

// String returns the size in the largest unit that divides it.
func (s Size) String() string {
	unit := 0
	for ; unit < 3 && s != 0 && s%KiB == 0; unit++ {
		s /= KiB
	}
	return strconv.FormatInt(int64(s), 10) + " " + [...]string{"bytes", "KiB", "MiB", "GiB"}[unit]
}
