package schema

import (
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Check says why the Messages API would refuse s as an input_schema. Of one that
// is [Oversized], it judges only the root.
func Check(s *jsontree.Value) Faults {
	if !s.Is(jsontree.Object) {
		return Faults{{"", `the schema must be an object such as {"type":"object"}`}}
	}
	faults := rootFaults(s)
	if Oversized(s) != nil {
		return faults
	}
	for _, f := range invalid(s, resolve(s)) {
		if f.Path != "/type" {
			faults = append(faults, f)
		}
	}
	return faults
}

// rootFaults holds the API's own rules, all of which concern the root.
func rootFaults(s *jsontree.Value) (faults Faults) {
	if t := s.Get("type"); t == nil {
		faults.addf("/type", `the root needs "type": "object"`)
	} else if t.Str() != "object" {
		faults.addf("/type", `the root type must be "object", not %s`, brief(t))
	}
	for _, k := range combinators {
		if s.Get(k) != nil {
			faults.addf("/"+k, "%s is not supported at the top level", k)
		}
	}
	for _, m := range s.Get("properties").Fields() {
		if !validKey(m.Key) {
			faults.addf(jsontree.Extend("/properties", m.Key),
				"the property key %q must be 1 to %d letters, digits, '_', '.' or '-'", m.Key, maxKey)
		}
	}
	return faults
}

// invalid says why s is not a draft 2020-12 schema that stands by itself.
func invalid(s *jsontree.Value, refs links) (faults Faults) {
	Walk(s, func(path string, sub *jsontree.Value) {
		if !isSchema(sub) {
			faults.addf(path, "must be a schema (an object or a boolean), not %s", brief(sub))
		}
		for _, m := range sub.Members {
			if ok, want := shapeOf(m.Key).fits(m.Value); !ok {
				faults.addf(path+"/"+m.Key, "must be %s, not %s%s", want, brief(m.Value), hint(m))
			}
		}
		if target, has := refs[sub]; has && target == nil {
			faults.addf(path+"/$ref",
				"the reference %s leads nowhere in this schema; others are never loaded", brief(sub.Get("$ref")))
		}
	})
	return faults
}

// hint names the draft 2020-12 way to write a habit of older drafts.
func hint(m jsontree.Member) string {
	switch {
	case m.Key == "required" && m.Value.Is(jsontree.Bool):
		return "; list the property in its parent's required"
	case m.Key == "items" && m.Value.Is(jsontree.Array):
		return "; draft 2020-12 spells a tuple prefixItems"
	case shapeOf(m.Key) == number && m.Value.Is(jsontree.Bool):
		return "; draft 2020-12 puts the bound itself here"
	}
	return ""
}

// Unknown lists the keywords that are not JSON Schema. The newest models refuse most of them.
func Unknown(s *jsontree.Value) (faults Faults) {
	Walk(s, func(path string, sub *jsontree.Value) {
		for _, m := range sub.Members {
			if shapeOf(m.Key) == notKeyword {
				faults.addf(jsontree.Extend(path, m.Key), "%q is not a JSON Schema keyword", m.Key)
			}
		}
	})
	return faults
}

// unusable says why calls could not be judged by s, even if it is valid.
func unusable(s *jsontree.Value, refs links) (faults Faults) {
	size := refs.measure(inPlace)
	lengths := map[*jsontree.Value]int{}
	blamed := false
	Walk(s, func(path string, sub *jsontree.Value) {
		for _, m := range sub.Members {
			if why := unenforceable(m); why != "" {
				faults.addf(path+"/"+m.Key, "%s", why)
			}
		}
		if len(refs) == 0 || blamed {
			return
		}
		if n := size(sub); n == endless {
			faults.addf(path, "its references form a circle that never reaches a property or an item")
			blamed = true
		} else if n > maxExpansion {
			faults.addf(path, "its references expand to more than %d subschemas", maxExpansion)
			blamed = true
		} else if refs.chain(sub, lengths) > maxDepth { // the validator looks back along the chain at each link
			faults.addf(path, "its references lead through more than %d subschemas in a row", maxDepth)
			blamed = true
		}
	})
	return faults
}

// unenforceable says why the validator cannot apply a keyword, or returns "".
func unenforceable(m jsontree.Member) string {
	switch sh := shapeOf(m.Key); {
	case m.Key == "pattern":
		return patternFault(m.Value.Str())
	case m.Key == "patternProperties":
		for _, p := range m.Value.Members {
			if why := patternFault(p.Key); why != "" {
				return why
			}
		}
	case (sh == number || sh == positive || sh == list || sh == anything) && hasHugeNumber(m.Value):
		return tooManyDigits
	}
	return ""
}
