package toolcrib

import (
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Redact returns the result with replace applied to each text in it: those of its
// blocks, their titles and URIs, files that are UTF-8, the strings and keys of its JSON,
// and its error's message. It is for [Middleware], and does not change r.
//
// A wire form that holds such a text is dropped, and so is the Cause of an error.
// Other files, such as images, stay as they are.
func (r Result) Redact(replace func(string) string) Result {
	red := redactor(replace)
	r.Content = slices.Clone(r.Content)
	for i, b := range r.Content {
		r.Content[i] = red.block(b)
	}
	r.Structured, _ = red.json(r.Structured)
	if _, changed := red.json(r.Wire.JSON); changed {
		r.Wire = Wire{}
	}
	if r.Err != nil {
		r.Err = red.failure(*r.Err)
	}
	if r.Question != nil {
		question := *r.Question
		question.Requests.JSON, _ = red.json(question.Requests.JSON)
		r.Question = &question
	}
	return r
}

type redactor func(string) string

func (replace redactor) block(b Block) Block {
	b.Text = replace(b.Text)
	b.Title = replace(b.Title)
	b.URI = replace(b.URI)
	if len(b.Data) > 0 && utf8.Valid(b.Data) {
		b.Data = []byte(replace(string(b.Data)))
	}
	if _, changed := replace.json(b.Wire.JSON); changed {
		return b.withoutWire()
	}
	return b
}

func (replace redactor) failure(err Error) *Error {
	err.Message = replace(err.Message)
	if err.Cause != nil && replace(err.Cause.Error()) != err.Cause.Error() {
		err.Cause = nil
	}
	return &err
}

// json returns data itself if nothing in it changes.
func (replace redactor) json(data json.RawMessage) (_ json.RawMessage, changed bool) {
	if len(data) == 0 {
		return data, false
	}
	tree, err := jsontree.Parse(data)
	if err != nil {
		// It may repeat a key, which a tree cannot hold.
		text := replace(string(data))
		return json.RawMessage(text), text != string(data)
	}
	if !replace.inTree(tree) {
		return data, false
	}
	return tree.Bytes(), true
}

// inTree changes a value in place, and reports whether it did.
func (replace redactor) inTree(v *jsontree.Value) (changed bool) {
	inPlace := func(text *string) {
		replaced := replace(*text)
		changed = changed || replaced != *text
		*text = replaced
	}
	if v.Is(jsontree.String) {
		inPlace(&v.Text)
	}
	for _, item := range v.Items {
		changed = replace.inTree(item) || changed
	}
	for i := range v.Members {
		inPlace(&v.Members[i].Key)
		changed = replace.inTree(v.Members[i].Value) || changed
	}
	return changed
}
