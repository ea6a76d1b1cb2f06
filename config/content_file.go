package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/files"
	"github.com/toolcrib/toolcrib/internal/protect"
	"github.com/toolcrib/toolcrib/internal/template"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const (
	maxResourceFile = 16 * textfile.MiB
	maxSuggestions  = 1000
)

// fileResource completes a resource whose content is a file.
func (b *build) fileResource(r toolcrib.Resource, written text, variables []string) (toolcrib.Resource, error) {
	pattern, err := b.filePattern(written, len(variables) > 0)
	if err == nil {
		err = checkPlaceholders(pattern, variables, "variable of the URI", written.at)
	}
	if err != nil {
		return r, err
	}
	declared := r.MIMEType
	r.MIMEType = cmp.Or(declared, mediaType(pattern[len(pattern)-1].Text))
	if len(pattern.Names()) == 0 {
		path := pattern[0].Text
		r.Read = func(_ context.Context, fetch *toolcrib.Fetch) (toolcrib.Result, error) {
			return readResource(fetch.Name, path, declared)
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return r, written.at.Errorf("there is no file at %s", path)
		}
		return r, nil
	}

	dir, _ := filepath.Split(pattern[0].Text)
	real, _, err := protect.Resolve(dir)
	if info, statErr := os.Stat(real); err != nil || statErr != nil || !info.IsDir() {
		return r, written.at.Errorf("there is no folder at %s", dir)
	}
	pattern[0].Text = pattern[0].Text[len(dir):]
	folder := &resourceFolder{dir: real, pattern: pattern, hidden: sync.OnceValue(func() []string {
		hidden, _ := b.offLimits()
		return hidden
	})}
	r.Read = func(_ context.Context, fetch *toolcrib.Fetch) (toolcrib.Result, error) {
		path, err := folder.locate(fill(pattern, fetch.Args))
		if err != nil {
			return toolcrib.Result{}, noResource(fetch.Name)
		}
		return readResource(fetch.Name, path, declared)
	}
	r.Complete = folder.complete
	return r, nil
}

// filePattern returns an absolute path, which starts with text. Braces in the name
// of the configuration's own folder are no placeholders.
func (b *build) filePattern(written text, isTemplate bool) (template.Template, error) {
	var rest template.Template
	if start := placeholderAt(written.raw); isTemplate && start >= 0 {
		cut := strings.LastIndexAny(written.raw[:start], `/\`) + 1
		rest = template.Parse(written.raw[cut:])
		written.raw = cmp.Or(written.raw[:cut], ".")
	}
	path, err := b.expandPath(written)
	if rest == nil {
		return template.Template{{Text: path}}, err
	}
	path += string(filepath.Separator)
	if rest[0].Name == "" {
		path += rest[0].Text
		rest = rest[1:]
	}
	return append(template.Template{{Text: path}}, rest...), err
}

// placeholderAt returns where the first brace is that is not a ${VAR}'s, or -1.
func placeholderAt(s string) int {
	for i := range len(s) {
		if s[i] == '{' && (i == 0 || s[i-1] != '$') {
			return i
		}
	}
	return -1
}

// A resourceFolder holds the files of a template, whose names come from clients.
type resourceFolder struct {
	dir     string
	pattern template.Template // within dir
	hidden  func() []string   // known only once the configuration is open
}

// locate returns the path of a file in the folder that is neither hidden nor protected.
func (f *resourceFolder) locate(name string) (string, error) {
	found, err := (&files.Folder{Dir: f.dir}).Locate(name, name)
	if err != nil {
		return "", err
	}
	path := filepath.Join(f.dir, found.Rel)
	info, statErr := os.Stat(path)
	guarded, listErr := (&protect.List{Workspace: f.dir, Hidden: f.hidden()}).Paths()
	if err := errors.Join(statErr, listErr); err != nil {
		return "", err
	}
	dotted := strings.Contains("/"+filepath.ToSlash(name)+"/"+filepath.ToSlash(found.Rel), "/.")
	protected := slices.ContainsFunc(guarded, func(p protect.Path) bool {
		return p.Hidden && (protect.Within(p.Name, path) || p.Holds(info))
	})
	if dotted || protected || !filepath.IsLocal(name) || !info.Mode().IsRegular() {
		return "", fs.ErrPermission
	}
	return path, nil
}

// complete suggests the names of the files next to the one being typed, if the pattern has one variable.
func (f *resourceFolder) complete(_ context.Context, argument, typed string, _ map[string]string) ([]string, error) {
	var values []string
	subfolder := typed[:strings.LastIndex(typed, "/")+1]
	soleVariable := len(f.pattern) <= 3 && slices.Equal(f.pattern.Names(), []string{argument})
	if !soleVariable || subfolder != "" && !filepath.IsLocal(subfolder) {
		return values, nil
	}
	prefix := f.pattern[0].Text
	suffix := ""
	if len(f.pattern) == 3 {
		suffix = f.pattern[2].Text
	}
	entries, _ := os.ReadDir(filepath.Join(f.dir, subfolder)) // no folder, no suggestions
	for _, entry := range entries {
		value, starts := strings.CutPrefix(subfolder+entry.Name(), prefix)
		value, ends := strings.CutSuffix(value, suffix)
		if starts && ends {
			values = append(values, value)
		}
	}
	values = startingWith(typed, values)
	return slices.DeleteFunc(values[:min(len(values), maxSuggestions)], func(value string) bool {
		_, err := f.locate(prefix + value + suffix)
		return err != nil
	}), nil
}

func noResource(uri string) error {
	return toolcrib.Errorf(toolcrib.NotFound, "There is no resource at %q.", uri)
}

func readResource(uri, path, declared string) (toolcrib.Result, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return toolcrib.Result{}, noResource(uri)
	}
	if err != nil {
		return toolcrib.Result{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxResourceFile)+1))
	if err != nil {
		return toolcrib.Result{}, fmt.Errorf("reading %s: %w", path, err)
	}
	if len(data) > int(maxResourceFile) {
		return toolcrib.Result{}, toolcrib.Errorf(toolcrib.InvalidInput, "The file of %q is over the limit of %v.", uri, maxResourceFile)
	}
	block := toolcrib.Document("", data)
	block.MIMEType = cmp.Or(declared, mediaType(path), block.MIMEType)
	if len(block.Data) == 0 {
		// What is not text in an encoding that can be told goes as bytes, unchanged.
		if text, err := textfile.Read(textfile.Stdin, strings.NewReader(block.Text), maxResourceFile); err == nil {
			block.Text = string(text)
		} else {
			block.Text = ""
			block.Data = data
		}
	}
	return toolcrib.Result{Content: []toolcrib.Block{block}}, nil
}

func mediaType(path string) string {
	ext := strings.ToLower(filepath.Ext(path))
	if ext == ".md" { // which systems disagree on
		return "text/markdown"
	}
	kind, _, _ := strings.Cut(mime.TypeByExtension(ext), ";")
	return kind
}
