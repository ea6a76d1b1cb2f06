package schema

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A plain is a subschema with only the commonest keywords. Most inputs are valid and
// meet no others, and it passes those without a copy, or the validator being compiled.
// It never refuses: whatever it is not sure of goes to the validator. Nil is sure of nothing.
type plain struct {
	kinds      kinds
	properties map[string]plainProperty
	required   int
	other      *plain // for other properties
	items      *plain
	enum       map[string]bool
	pattern    *regexp.Regexp
	// The bounds of a number, and of the length of a string and an array.
	number, length, count [2]int64
}

type plainProperty struct {
	*plain
	required bool
}

// maxPlainPattern keeps all the patterns of a schema small and quick.
const maxPlainPattern = 200

func anyValue() *plain {
	all := [2]int64{math.MinInt64, math.MaxInt64}
	p := &plain{kinds: allKinds, number: all, length: all, count: all}
	p.other, p.items = p, p
	return p
}

// newPlain reads a subschema of a normal schema.
func newPlain(s *jsontree.Value, formats bool) *plain {
	if isFalse(s) {
		return nil
	}
	p := new(*anyValue())
	for _, m := range s.Members {
		if !p.read(m, formats) {
			return nil
		}
	}
	for _, key := range stringsOf(s.Get("required")) {
		property, declared := p.properties[key]
		if !declared {
			return nil
		}
		p.properties[key], p.required = plainProperty{property.plain, true}, p.required+1
	}
	return p
}

// read takes in one keyword, and reports whether it could.
func (p *plain) read(m jsontree.Member, formats bool) bool {
	if bound := map[string]*int64{
		"minimum": &p.number[0], "maximum": &p.number[1], "minLength": &p.length[0], "maxLength": &p.length[1], "minItems": &p.count[0], "maxItems": &p.count[1],
	}[m.Key]; bound != nil {
		n, err := strconv.ParseInt(m.Value.Text, 10, 64)
		*bound = n
		return err == nil && n > math.MinInt64 && n < math.MaxInt64 // those two mean no bound
	}
	switch m.Key {
	case "type":
		p.kinds = 0
		for _, name := range stringsOf(m.Value) {
			p.kinds |= kindsNamed(name)
		}
	case "properties":
		p.properties = map[string]plainProperty{}
		for _, property := range m.Value.Members {
			p.properties[property.Key] = plainProperty{plain: newPlain(property.Value, formats)}
		}
	case "additionalProperties":
		p.other = newPlain(m.Value, formats)
	case "items":
		p.items = newPlain(m.Value, formats)
	case "enum":
		p.enum = map[string]bool{}
		for _, text := range stringsOf(m.Value) {
			p.enum[text] = true
		}
	case "pattern":
		if size, linear := programSize(m.Value.Text); linear && size <= maxPlainPattern {
			p.pattern, _ = regexp.Compile(m.Value.Text)
		}
		return p.pattern != nil
	case "format":
		return !formats
	default:
		return m.Key == "required" || m.Key == "$schema" || isAnnotation(m.Key)
	}
	return true
}

func within(n int64, bounds [2]int64) bool { return bounds[0] <= n && n <= bounds[1] }

// passes reports whether v is certainly valid, and in need of no repair.
func (p *plain) passes(v *jsontree.Value) bool {
	if p == nil || !p.kinds.has(v.Kind) || p.enum != nil && (v.Kind != jsontree.String || !p.enum[v.Text]) {
		return false
	}
	switch v.Kind {
	case jsontree.Number:
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil && v.Text != "-0" {
			return within(n, p.number)
		}
		return p.kinds&fractions != 0 && p.number == [2]int64{math.MinInt64, math.MaxInt64}
	case jsontree.String:
		return (p.length[0] <= 0 && int64(len(v.Text)) <= p.length[1] || within(int64(utf8.RuneCountInString(v.Text)), p.length)) &&
			(p.pattern == nil || p.pattern.MatchString(v.Text))
	case jsontree.Array:
		return within(int64(len(v.Items)), p.count) && !slices.ContainsFunc(v.Items, func(item *jsontree.Value) bool { return !p.items.passes(item) })
	case jsontree.Object:
		return p.passesMembers(v.Members)
	}
	return true
}

func (p *plain) passesMembers(members []jsontree.Member) bool {
	required := 0
	for _, m := range members {
		property, declared := p.properties[m.Key]
		if !declared {
			property.plain = p.other
		}
		if !property.passes(m.Value) {
			return false
		}
		if property.required {
			required++
		}
	}
	return required == p.required
}
