// Package ownfiles finds the paths in a tool's input that lead to toolcrib's own
// files. A tool that someone else wrote may take any text for a path, so every
// text is tried as one, unless its field is named as prose.
package ownfiles

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/protect"
)

// maxPath is the longest path that a system opens.
const maxPath = 4096

// A Guard knows toolcrib's own files and folders, which need not exist.
type Guard struct {
	paths []string // absolute, without symbolic links
}

// New returns the Guard of the named files and folders.
func New(names []string) (*Guard, error) {
	g := &Guard{}
	for _, name := range names {
		path, _, err := protect.Resolve(name)
		if err != nil {
			return nil, err
		}
		g.paths = append(g.paths, path)
	}
	return g, nil
}

// A Use is what is known of the call that an input belongs to.
type Use struct {
	Caller string
	// Folders are those in which a relative path is tried.
	Folders  []string
	Writes   bool
	Destroys bool
}

// Find returns a text in input, a value or a key, that names an own file or
// something in an own folder, or a folder that would take one with it.
func (g *Guard) Find(input *jsontree.Value, use Use) (text string, found bool) {
	if len(g.paths) == 0 {
		return "", false
	}
	return g.findIn("", input, use)
}

func (g *Guard) findIn(field string, value *jsontree.Value, use Use) (text string, found bool) {
	if value.Is(jsontree.String) {
		return value.Text, g.names(field, value.Text, use)
	}
	for _, item := range value.Elems() {
		if text, found := g.findIn(field, item, use); found {
			return text, true
		}
	}
	for _, member := range value.Fields() {
		// Some tools take a map from paths to contents. A plain word is a field's name.
		if strings.ContainsAny(member.Key, `./\`) && g.names("", member.Key, use) {
			return member.Key, true
		}
		if text, found := g.findIn(member.Key, member.Value, use); found {
			return text, true
		}
	}
	return "", false
}

func (g *Guard) names(field, text string, use Use) bool {
	isOwn := func(path string) bool {
		real, exists := realPath(path)
		if real == "" {
			return false
		}
		return g.reaches(real, exists, use) && !isProse(field) || g.holdsOwn(real, use.Folders) && use.removes(field)
	}
	for _, path := range spellings(text) {
		if filepath.IsAbs(path) {
			if isOwn(path) {
				return true
			}
			continue
		}
		for _, folder := range use.Folders {
			if !g.isPlainWord(folder, path) && isOwn(inFolder(folder, path)) {
				return true
			}
		}
	}
	return false
}

// inFolder is like filepath.Join, which would resolve ".." before links.
func inFolder(folder, path string) string { return folder + string(filepath.Separator) + path }

// isPlainWord rules out most texts with one system call: a name without a folder,
// which nothing has and no own file would have.
func (g *Guard) isPlainWord(folder, name string) bool {
	isOwnName := func(own string) bool { return strings.EqualFold(filepath.Base(own), name) }
	if strings.ContainsAny(name, `/\`) || slices.ContainsFunc(g.paths, isOwnName) {
		return false
	}
	if strings.Contains(name, "\n") {
		return true // prose, and no name that someone gave to a link
	}
	_, err := os.Lstat(inFolder(folder, name))
	return err != nil
}

// spellings returns the paths that a tool might make of text.
func spellings(text string) []string {
	text = strings.TrimSpace(text)
	if len(text) > maxPath && !strings.ContainsAny(text, `/\`) {
		return nil
	}
	if _, value, ok := strings.Cut(text, "="); ok && strings.HasPrefix(text, "-") {
		text = value // as in --output=state.db
	}
	paths := []string{text}
	if path, ok := pathOfURL(text); ok {
		paths = append(paths, path)
	}
	if strings.HasPrefix(text, "$") {
		paths = append(paths, os.ExpandEnv(text))
	}
	if rest, ok := strings.CutPrefix(text, "~"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			paths = append(paths, home+rest)
		}
	}
	if strings.Contains(text, `\`) {
		paths = append(paths, strings.ReplaceAll(text, `\`, "/"))
	}
	// The system follows a link before it goes up by "..". Many libraries go up first.
	for _, path := range paths {
		if clean := filepath.Clean(path); clean != path {
			paths = append(paths, clean)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || len(path) > maxPath })
}

// pathOfURL returns the path in a file: URL, or in the address of an SQLite database.
func pathOfURL(text string) (path string, ok bool) {
	scheme, _, _ := strings.Cut(text, ":")
	isSQLite := strings.EqualFold(scheme, "sqlite")
	if !isSQLite && !strings.EqualFold(scheme, "file") {
		return "", false
	}
	u, err := url.Parse(text)
	if err != nil {
		return "", false
	}
	if u.Opaque != "" {
		path, err := url.PathUnescape(u.Opaque)
		return path, err == nil
	}
	// The first slash is no part of the path in sqlite:///relative and file:///C:/absolute.
	if rest := strings.TrimPrefix(u.Path, "/"); isSQLite || filepath.VolumeName(rest) != "" {
		return rest, true
	}
	if u.Host == "." {
		return "." + u.Path, true
	}
	return u.Path, true
}

// reaches reports whether opening a real path would reach, or create, an own file.
func (g *Guard) reaches(real string, exists bool, use Use) bool {
	for _, own := range g.paths {
		if within(own, real) && !inWorkingFolder(own, real, use.Folders) && !protect.IsCallersOwn(own, use.Caller, real) {
			return true
		}
		if exists && sameFile(own, real) {
			return true
		}
	}
	return false
}

// holdsOwn reports whether a real path is a folder above an own file. The folders
// that the tool works in do not count, or no call could say ".".
func (g *Guard) holdsOwn(real string, folders []string) bool {
	if !slices.ContainsFunc(g.paths, func(own string) bool { return len(real) < len(own) && within(real, own) }) {
		return false
	}
	return !slices.ContainsFunc(folders, func(folder string) bool { return sameFile(folder, real) })
}

// realPath returns path without symbolic links, or "" if its links form a loop.
func realPath(path string) (real string, exists bool) {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real, true
	}
	// It is yet to be made, or is a link to something that is.
	real, _, err := protect.Resolve(path)
	if err != nil {
		return "", false
	}
	return real, false
}

// within ignores letter case, as many file systems do.
func within(folder, path string) bool {
	if len(path) < len(folder) || !strings.EqualFold(path[:len(folder)], folder) {
		return false
	}
	return len(path) == len(folder) || os.IsPathSeparator(path[len(folder)])
}

// inWorkingFolder reports whether path is in a folder that the tool was given
// inside an own folder, as a workspace may be inside the state folder.
func inWorkingFolder(own, path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		real, _, err := protect.Resolve(folder)
		return err == nil && len(real) > len(own) && within(own, real) && within(real, path)
	})
}

// sameFile finds hard links, and the other names that a system gives a file.
func sameFile(a, b string) bool {
	infoA, err := os.Stat(a)
	if err != nil {
		return false
	}
	infoB, err := os.Stat(b)
	return err == nil && os.SameFile(infoA, infoB)
}
