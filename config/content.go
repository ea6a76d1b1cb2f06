package config

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/template"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

type contentSection struct {
	Resources []resourceEntry `json:"resources" desc:"Content that an application reads by its URI."`
	Prompts   []promptEntry   `json:"prompts" desc:"Messages that a person picks and fills in."`
}

type resourceEntry struct {
	At          textfile.Node `json:"-"`
	URI         string        `json:"uri" required:"true" desc:"Its address, such as docs://refunds, or a template such as docs://{page}."`
	Name        string        `json:"name" desc:"A short name. Default: the URI."`
	Title       string        `json:"title" desc:"A name for people."`
	Description string        `json:"description" desc:"What it holds."`
	MIMEType    string        `json:"mime_type" desc:"Its media type. Default: from the file's extension, or text/plain."`
	Text        *string       `json:"text" desc:"The content. In a template, {name} stands for a variable."`
	File        text          `json:"file" desc:"The file that holds the content, read at each request. In a template, {name} stands for a variable."`
}

func openContent(_ context.Context, b *build) error {
	resources, resourceErr := gather(b, "resource", func(f *file) []resourceEntry { return f.Resources }, b.resource)
	prompts, promptErr := gather(b, "prompt", func(f *file) []promptEntry { return f.Prompts }, b.prompt)
	b.addSource(toolcrib.Listing{Resources: resources, Prompts: prompts})
	return errors.Join(resourceErr, promptErr)
}

// A keyedEntry has a key that must be unique, and knows where that is written.
type keyedEntry interface {
	key() (string, textfile.Node)
}

func (e resourceEntry) key() (string, textfile.Node) { return e.URI, e.At.Key("uri") }

func (e promptEntry) key() (string, textfile.Node) { return e.Name, e.At.Key("name") }

// gather makes what the files' entries describe. Of two with one key the nearer
// file's wins, and in one file that is an error.
func gather[E keyedEntry, T any](b *build, what string, entries func(*file) []E, open func(E) (T, error)) ([]T, error) {
	var all []T
	var errs []error
	owner := map[string]*file{}
	for _, f := range slices.Backward(b.files) {
		for _, e := range entries(f) {
			key, at := e.key()
			switch owner[key] {
			case f:
				errs = append(errs, at.Errorf("another %s is also %q", what, key))
			case nil:
				owner[key] = f
				made, err := open(e)
				all = append(all, made)
				errs = append(errs, err)
			}
		}
	}
	return all, errors.Join(errs...)
}

func (b *build) resource(e resourceEntry) (toolcrib.Resource, error) {
	r := toolcrib.Resource{URI: e.URI, Name: e.Name, Title: e.Title, Description: e.Description, MIMEType: e.MIMEType}
	variables, err := variablesOf(e.URI)
	switch {
	case err != nil:
		return r, e.At.Key("uri").Wrap(err)
	case (e.Text != nil) == e.File.set():
		return r, e.At.Errorf("a resource needs either text or file")
	case e.File.set():
		return b.fileResource(r, e.File, variables)
	}
	content := template.Template{{Text: *e.Text}}
	if len(variables) > 0 {
		content = template.Parse(*e.Text)
	}
	r.MIMEType = cmp.Or(r.MIMEType, "text/plain")
	r.Read = func(_ context.Context, fetch *toolcrib.Fetch) (toolcrib.Result, error) {
		return toolcrib.TextResult(fill(content, fetch.Args)), nil
	}
	return r, checkPlaceholders(content, variables, "variable of the URI", e.At.Key("text"))
}

func variablesOf(uri string) ([]string, error) {
	t, err := uritemplate.New(uri)
	if err != nil {
		return nil, errors.New("it is neither a URI nor an RFC 6570 template; percent-encode any spaces")
	}
	scheme, _, found := strings.Cut(uri, ":")
	if u, err := url.Parse(scheme + ":"); !found || err != nil || u.Scheme == "" {
		return nil, errors.New("a URI starts with a scheme, as in docs://refunds")
	}
	return t.Varnames(), nil
}

func checkPlaceholders(t template.Template, known []string, what string, at textfile.Node) error {
	for _, name := range t.Names() {
		if !slices.Contains(known, name) {
			return at.Errorf("{%s} is no %s; to keep it as text, write {{%[1]s}}", name, what)
		}
	}
	return nil
}

// fill replaces each placeholder with its value, and one that has none with nothing.
func fill(t template.Template, values map[string]string) string {
	input := jsontree.NewObject()
	for _, name := range t.Names() {
		input.Set(name, jsontree.NewString(values[name]))
	}
	text, _ := t.Fill(input, nil) // no value is missing
	return text
}

// startingWith returns the values that complete what has been typed.
func startingWith(typed string, values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool {
		return !strings.HasPrefix(strings.ToLower(v), strings.ToLower(typed))
	})
}
