package schema

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// wrapBareProperties mends a root that is only a map of properties.
func wrapBareProperties(root *jsontree.Value) {
	bare := len(root.Members) > 0 && !slices.ContainsFunc(root.Members, func(m jsontree.Member) bool {
		sh := shapeOf(m.Key)
		return sh == schemaMap || sh == oneSchema || sh == anything || !m.Value.Get("type").Is(jsontree.String)
	})
	if bare {
		props := &jsontree.Value{Kind: jsontree.Object, Members: root.Members}
		*root = *typed("object").Set("properties", props)
	}
}

// mendGuessable rewrites the mistakes whose intent is plain.
func mendGuessable(s *jsontree.Value) {
	if !isSchema(s) {
		*s = *asSchema(s)
	}
	for i, m := range s.Members {
		sh := shapeOf(m.Key)
		if ok, _ := sh.fits(m.Value); !ok {
			s.Members[i].Value = reshape(m, sh)
		}
	}
	for _, p := range s.Get("properties").Fields() {
		if r := p.Value.Get("required"); r.Str() == "true" || r.Str() == "false" {
			*r = *jsontree.NewBool(r.Text == "true")
		}
	}
}

// asSchema reads what stands where a schema should: a type's name, a description, or nothing.
func asSchema(v *jsontree.Value) *jsontree.Value {
	switch name := typeName(v.Str()); {
	case name != "":
		return typed(name)
	case v.Str() != "":
		return jsontree.NewObject().Set("description", jsontree.NewString(v.Text))
	}
	return jsontree.NewObject()
}

// reshape returns what an ill-shaped value stands for, or the value itself.
func reshape(m jsontree.Member, sh shape) *jsontree.Value {
	v := m.Value
	if v.Is(jsontree.String) && sh != names && sh != typeNames {
		if decoded, err := jsontree.Parse([]byte(v.Text)); err == nil {
			if ok, _ := sh.fits(decoded); ok && !mentionsRef(decoded) && !decoded.Deeper(1) {
				return decoded
			}
		}
	}
	switch {
	case sh == typeNames:
		return mendTypes(v)
	case sh == names && (v.Is(jsontree.Array) || v.Is(jsontree.String)):
		return stringList(stringsOf(v))
	case sh == oneSchema && typeName(v.Str()) != "":
		return asSchema(v)
	case sh == schemaList && v.Is(jsontree.Object), m.Key == "examples" && !v.Is(jsontree.Null):
		return jsontree.NewArray(v)
	case m.Key == "properties" && len(v.Items) == 0 && !v.Is(jsontree.String):
		return jsontree.NewObject() // Go's nil map, PHP's empty one
	case m.Key == "properties" && v.Is(jsontree.Array):
		return propertiesFromList(v)
	}
	return v
}

// propertiesFromList reads parameters that are listed, each with its name.
func propertiesFromList(list *jsontree.Value) *jsontree.Value {
	if slices.ContainsFunc(list.Items, func(p *jsontree.Value) bool { return p.Get("name").Str() == "" }) {
		return list
	}
	props := jsontree.NewObject()
	taken := nameSet{}
	for _, p := range list.Items {
		name := p.Delete("name").Text
		unique := taken.claim(name)
		if unique == name {
			props.Members = append(props.Members, jsontree.Member{Key: name, Value: p})
		}
	}
	return props
}

func mendTypes(v *jsontree.Value) *jsontree.Value {
	given := v.Items
	if v.Is(jsontree.String) {
		given = stringList(strings.Split(v.Text, "|")).Items
	}
	var types []string
	for _, t := range given {
		name := typeName(t.Text)
		if name == "" {
			return v
		}
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	switch len(types) {
	case 0:
		return v
	case 1:
		return jsontree.NewString(types[0])
	}
	return stringList(types)
}

// typeName returns JSON Schema's name for a type as programming languages spell it, or "".
func typeName(name string) string {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "string", "str", "text":
		return "string"
	case "integer", "int", "int32", "int64", "long":
		return "integer"
	case "number", "float", "float32", "float64", "double", "decimal":
		return "number"
	case "boolean", "bool":
		return "boolean"
	case "object", "dict", "map":
		return "object"
	case "array", "list", "tuple":
		return "array"
	case "null", "none":
		return "null"
	}
	return ""
}

// dropUnusable removes what is still not valid. The schema gets no stricter by it,
// and what a model could use stays in the description.
func dropUnusable(s *jsontree.Value) {
	var kept []string
	patterns := jsontree.Member{Key: "patternProperties", Value: s.Get("patternProperties")}
	if patterns.Value != nil && unenforceable(patterns) != "" {
		s.Delete("additionalProperties") // it would now refuse the keys that the patterns allowed
	}
	s.Members = slices.DeleteFunc(s.Members, func(m jsontree.Member) bool {
		sh := shapeOf(m.Key)
		if ok, _ := sh.fits(m.Value); ok && sh != notKeyword && unenforceable(m) == "" {
			return false
		}
		if m.Key == "properties" {
			return false // without them the tool is hopeless
		}
		uninformative := m.Value.Is(jsontree.Null) || mentionsRef(m.Value) || len(m.Value.Bytes()) > maxDescribed
		if m.Key == "description" || uninformative || len(kept) == maxListed {
			return true
		}
		kept = append(kept, m.Key)
		return false
	})
	describe(s, kept...)
}

// maxDescribed is the size past which an unknown keyword is more likely a
// generator's innards than advice.
const maxDescribed = 500
