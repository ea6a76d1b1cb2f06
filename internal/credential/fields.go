package credential

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// MarkFields returns an input schema in which the fields at paths such as
// "card.number" are marked as secrets. A path passes through lists, references
// and alternatives. One that leads to no field is an error.
func MarkFields(inputSchema json.RawMessage, paths []string) (json.RawMessage, error) {
	if len(paths) == 0 {
		return inputSchema, nil
	}
	root := jsontree.NewObject()
	if len(inputSchema) > 0 {
		var err error
		root, err = jsontree.Parse(inputSchema)
		if err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		fields, err := fieldsAt(root, path)
		if err != nil {
			return nil, err
		}
		for _, field := range fields {
			if field.True() { // the schema that takes any value
				*field = *jsontree.NewObject()
			}
			if field.Is(jsontree.Object) {
				field.Set("writeOnly", jsontree.NewBool(true))
			}
		}
	}
	return root.Bytes(), nil
}

// fieldsAt returns every schema that describes the field at path.
func fieldsAt(root *jsontree.Value, path string) ([]*jsontree.Value, error) {
	schemas := []*jsontree.Value{root}
	for name := range strings.SplitSeq(path, ".") {
		var next []*jsontree.Value
		var known []string
		for _, s := range withSubschemas(root, schemas) {
			for _, property := range s.Get("properties").Fields() {
				known = append(known, property.Key)
				if property.Key == name {
					next = append(next, property.Value)
				}
			}
		}
		if len(next) == 0 {
			return nil, textfile.Unknown("field", name, known)
		}
		schemas = next
	}
	return schemas, nil
}

// withSubschemas returns schemas and all that they lead to through items, local references and alternatives.
func withSubschemas(root *jsontree.Value, schemas []*jsontree.Value) (all []*jsontree.Value) {
	seen := map[*jsontree.Value]bool{nil: true}
	finder := jsontree.Finder{}
	queue := slices.Clone(schemas)
	for len(queue) > 0 {
		s := queue[0]
		queue = queue[1:]
		if seen[s] {
			continue
		}
		seen[s] = true
		all = append(all, s)
		queue = append(queue, s.Get("items"))
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			queue = append(queue, s.Get(keyword).Elems()...)
		}
		if pointer, local := strings.CutPrefix(s.Get("$ref").Str(), "#"); local {
			queue = append(queue, finder.At(root, pointer))
		}
	}
	return all
}
