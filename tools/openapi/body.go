package openapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
)

const (
	inBody    = "body"
	multiPart = "multipart/form-data"
	// maxParts bounds the schemas that are merged into one flat body.
	maxParts = 200
)

// A body is an operation's request body. Without a media type there is none.
type body struct {
	media    string
	required bool
	// If flat, fields are the body's properties. Otherwise one field is all of it.
	flat     bool
	fields   []parameter
	extra    *jsontree.Value // the schema of a flat body's undeclared properties, if it invites any
	encoding *jsontree.Value
	files    map[string]bool // the properties that are binary; "" is the body itself
}

// preference ranks media types by how faithfully they carry a model's JSON.
func preference(media string) int {
	name := httpcall.MediaType(media)
	switch {
	case name == httpcall.JSON:
		return 0
	case httpcall.IsJSON(name):
		return 1
	case name == httpcall.Form:
		return 2
	case name == multiPart:
		return 3
	case strings.HasPrefix(name, "text/"):
		return 4
	}
	return 5
}

func (op *operation) readBody() (*body, error) {
	spec, err := op.deref(op.spec.Get("requestBody"))
	content := spec.Get("content").Fields()
	if len(content) == 0 {
		return &body{}, err
	}
	chosen := slices.MinFunc(content, func(a, b jsontree.Member) int { return preference(a.Key) - preference(b.Key) })
	s := chosen.Value.Get("schema")
	b := &body{
		media:    chosen.Key,
		required: spec.Get("required").True(),
		encoding: chosen.Value.Get("encoding"),
		files:    map[string]bool{},
	}
	resolved, _ := op.deref(s) // the bundler reports a broken reference
	opaque := s == nil || isFile(resolved)
	if strings.Contains(b.media, "*") {
		b.media = httpcall.JSON
		if opaque && !httpcall.IsJSON(chosen.Key) {
			b.media = "application/octet-stream"
		}
	}
	if err := httpcall.CheckHeader("Content-Type", b.media); err != nil {
		return nil, err
	}
	whole := parameter{name: inBody, in: inBody, required: b.required, schema: s, about: spec.Get("description").Str()}

	if preference(b.media) > preference(multiPart) {
		b.files[""] = opaque && !strings.HasPrefix(b.media, "text/") && !strings.HasSuffix(b.media, "xml")
		whole.schema = jsontree.NewObject().Set("type", jsontree.NewString("string"))
		whole.about += " The request body, as " + b.media + "."
		if b.files[""] {
			whole.schema.Set("format", jsontree.NewString("binary"))
		}
		b.fields = []parameter{whole}
		return b, nil
	}
	f := flattener{api: op.api, body: b, flat: true, declared: map[string]int{}, isRequired: map[string]bool{}}
	f.add(s, true)
	b.flat = f.flat && len(f.props) > 0
	if !b.flat {
		b.fields = []parameter{whole}
		b.extra = nil
		return b, nil
	}
	for _, name := range f.required { // a schema may require what it does not describe
		if _, ok := f.declared[name]; !ok {
			f.addProperty(jsontree.Member{Key: name, Value: cmp.Or(b.extra, jsontree.NewObject())})
		}
	}
	for _, p := range f.props {
		b.fields = append(b.fields, parameter{name: p.Key, in: inBody, required: f.isRequired[p.Key], schema: p.Value})
	}
	return b, nil
}

// A flattener gathers the properties of a body through references and allOf, and
// finds out whether they are all that its schema says.
type flattener struct {
	*api
	body       *body
	flat       bool
	props      []jsontree.Member
	declared   map[string]int // the place among props, or -1 if it is read-only
	required   []string
	isRequired map[string]bool
	parts      int
}

// add takes in one schema. always says that every body must fit it, as it is not one of several alternatives.
func (f *flattener) add(s *jsontree.Value, always bool) {
	f.parts++
	f.spend(len(s.Fields()))
	if f.parts > maxParts || !s.Is(jsontree.Object) || f.exhausted() {
		f.flat = false
		return
	}
	for _, m := range s.Members {
		switch m.Key {
		case "$ref":
			target, _ := f.target(m.Value.Text) // the bundler reports a broken reference
			f.add(target, always)
		case "allOf", "anyOf", "oneOf":
			for _, part := range m.Value.Items[:min(len(m.Value.Items), maxParts)] {
				f.add(part, always && (m.Key == "allOf" || len(m.Value.Items) == 1))
			}
		case "properties":
			f.flat = f.flat && always
			for _, p := range m.Value.Members {
				f.addProperty(p)
			}
		case "required":
			f.flat = f.flat && always
			for _, name := range texts(m.Value) {
				f.spend(1)
				if !f.exhausted() && !f.isRequired[name] {
					f.required = append(f.required, name)
					f.isRequired[name] = true
				}
			}
		case "additionalProperties":
			if m.Value.True() || m.Value.Is(jsontree.Object) {
				f.body.extra = m.Value
			}
		case "type":
			f.flat = f.flat && (m.Value.Str() == "object" || slices.Contains(texts(m.Value), "object"))
		default:
			f.flat = f.flat && (isRemark(m.Key) || m.Key == "discriminator")
		}
	}
}

func (f *flattener) addProperty(p jsontree.Member) {
	i, known := f.declared[p.Key]
	if !known {
		i = -1
		f.declared[p.Key] = i
	}
	f.spend(1)
	if f.exhausted() || f.readOnly(p.Value) {
		return
	}
	s, _ := f.deref(p.Value) // the bundler reports a broken reference
	item, _ := f.deref(cmp.Or(s.Get("items"), s))
	f.body.files[p.Key] = f.body.files[p.Key] || isFile(item)
	if i < 0 {
		f.declared[p.Key] = len(f.props)
		f.props = append(f.props, p)
	} else if f.props[i].Value != p.Value && !f.props[i].Value.Equal(p.Value) {
		f.props[i].Value = jsontree.NewObject().Set("allOf", jsontree.NewArray(f.props[i].Value, p.Value))
	}
}
