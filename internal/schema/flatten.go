package schema

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// An outline is an object schema with its references and combinators merged.
type outline struct {
	order       []string
	props       map[string]*jsontree.Value
	partial     map[string]bool // properties that only some alternatives declare
	required    []string
	extra       *jsontree.Value // additionalProperties
	description *jsontree.Value
	choices     []choice
	rules       []*jsontree.Value // constraints that do not merge
}

type choice struct {
	exclusive bool
	options   []*outline
}

// maxMerged bounds the work of flattening, in bytes read: references let a small
// schema hold the same large properties thousands of times.
const (
	maxMerged = 8 * maxBytes
	entryCost = 64 // of a name in a list or map
)

type flattener struct {
	refs  links
	depth int
	spent int
}

func (f *flattener) spend(bytes int) {
	f.spent += bytes
	if f.spent > maxMerged {
		panic(overrun(tooLargeToMerge))
	}
}

// flatten returns nil if s accepts no object.
func (f *flattener) flatten(s *jsontree.Value) *outline {
	if isFalse(s) || s.Get("type") != nil && !hasType(s, "object") {
		return nil
	}
	f.depth++
	f.spend(entryCost * (len(s.Get("properties").Fields()) + len(s.Get("required").Elems())))
	defer func() { f.depth-- }()
	o := &outline{
		props:       s.Get("properties").Index(),
		required:    stringsOf(s.Get("required")),
		extra:       s.Get("additionalProperties"),
		description: s.Get("description"),
	}
	for _, p := range s.Get("properties").Fields() {
		o.order = append(o.order, p.Key)
	}
	rule := jsontree.NewObject()
	for _, m := range s.Members {
		switch m.Key {
		case "$ref", "allOf", "anyOf", "oneOf":
			possible := f.mergeKeyword(o, s, m)
			if !possible {
				return nil
			}
		case "not", "if", "then", "else", "dependentRequired", "dependentSchemas", "minProperties", "maxProperties",
			"patternProperties", "propertyNames":
			rule.Members = append(rule.Members, m)
			f.spend(len(m.Value.Bytes()))
		}
	}
	o.required = distinct(o.required)
	if f.depth > 1 && len(rule.Members) > 0 { // the root keeps its own
		o.rules = append(o.rules, rule)
	}
	return o
}

// mergeKeyword adds to o the demands of m, a reference or combinator of s. It
// reports whether an object can meet them.
func (f *flattener) mergeKeyword(o *outline, s *jsontree.Value, m jsontree.Member) bool {
	switch m.Key {
	case "$ref":
		return f.merge(o, f.flatten(f.refs[s]))
	case "allOf":
		for _, part := range m.Value.Items {
			possible := f.merge(o, f.flatten(part))
			if !possible {
				return false
			}
		}
		return true
	default:
		return f.merge(o, f.either(m))
	}
}

// merge adds the demands of p to o, and reports whether an object can meet them.
func (f *flattener) merge(o, p *outline) bool {
	if p == nil {
		return false
	}
	f.spend(entryCost * (len(p.order) + len(p.required) + len(p.choices) + len(p.rules)))
	if len(o.order) == 0 && o.extra == nil {
		o.extra = p.extra
	}
	for _, key := range p.order {
		if o.props[key] == nil {
			o.order = append(o.order, key)
		} else if p.partial[key] {
			continue // the other alternatives take any value that o does
		}
		parts := []*jsontree.Value{o.props[key]}
		if all := parts[0].Get("allOf"); all != nil && len(parts[0].Members) == 1 {
			parts = slices.Clip(all.Items) // or each further part would nest them deeper
		}
		o.props[key] = f.combine("allOf", append(parts, p.props[key]))
	}
	o.required = append(o.required, p.required...)
	if o.description == nil {
		o.description = p.description
	}
	o.choices = append(o.choices, p.choices...)
	o.rules = append(o.rules, p.rules...)
	return true
}

// either merges alternatives into an outline that accepts what any of them does.
func (f *flattener) either(m jsontree.Member) *outline {
	var options []*outline
	for _, branch := range m.Value.Items {
		if option := f.flatten(branch); option != nil {
			options = append(options, option)
		}
	}
	switch len(options) {
	case 0:
		return nil
	case 1:
		return options[0]
	}
	o := &outline{
		props:   map[string]*jsontree.Value{},
		partial: map[string]bool{},
		choices: []choice{{m.Key == "oneOf", options}},
	}
	forms := map[string][]*jsontree.Value{}
	demands := map[string]int{}
	for _, option := range options {
		f.spend(entryCost * (len(option.order) + len(option.required)))
		for _, key := range option.order {
			if isFalse(option.props[key]) {
				continue
			}
			if forms[key] == nil {
				o.order = append(o.order, key)
			}
			forms[key] = append(forms[key], option.props[key])
		}
		for _, key := range option.required {
			demands[key]++
			if demands[key] == len(options) {
				o.required = append(o.required, key)
			}
		}
	}
	for key, all := range forms {
		o.props[key] = f.combine("anyOf", all)
		o.partial[key] = len(all) < len(options)
	}
	if !slices.ContainsFunc(options, func(p *outline) bool { return !isFalse(p.extra) || len(p.rules) > 0 }) {
		o.extra = jsontree.NewBool(false)
	}
	return o
}

// combine joins the distinct schemas under keyword, or returns the only one.
func (f *flattener) combine(keyword string, schemas []*jsontree.Value) *jsontree.Value {
	all := jsontree.NewArray()
	seen := map[string]bool{}
	for _, s := range schemas {
		form := string(s.Canonical())
		f.spend(entryCost + len(form))
		if s != nil && !seen[form] {
			seen[form] = true
			all.Items = append(all.Items, s)
		}
	}
	if len(all.Items) == 1 {
		return all.Items[0]
	}
	return jsontree.NewObject().Set(keyword, all)
}

// schema returns root with the outline in place of its references and combinators.
func (o *outline) schema(root *jsontree.Value) *jsontree.Value {
	out := rebuild(root, func(key string, _ int, v *jsontree.Value) *jsontree.Value {
		if key == "$ref" || slices.Contains(combinators, key) {
			return nil
		}
		return v
	})
	if o.description != nil {
		out.Set("description", o.description)
	}
	props := jsontree.NewObject()
	for _, key := range o.order {
		props.Members = append(props.Members, jsontree.Member{Key: key, Value: o.props[key]})
	}
	out.Set("properties", props)
	if o.required != nil {
		out.Set("required", stringList(o.required))
	}
	if o.extra != nil && len(o.rules) == 0 {
		out.Set("additionalProperties", o.extra)
	}
	return out
}
