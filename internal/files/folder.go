// Package files carries out the commands of the text editor and memory tools
// inside one folder. Its errors are written for the model.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/protect"
)

// A Folder is where commands may work.
type Folder struct {
	Dir       string // absolute, without symbolic links
	Protected []protect.Path
	MaxView   int // the most characters that a view shows
	// Mask hides secrets. A view needs it where it cuts a line, since half a secret cannot be found later.
	Mask func(string) string
	// Admit, if set, may refuse a change that adds bytes or names. No other change runs meanwhile.
	Admit func(bytes int64, names int) error
}

// A Path is a file as the model named it, and where that is.
type Path struct {
	Shown string
	Rel   string // within the folder, without symbolic links
}

// Locate resolves name, which is absolute or relative to the folder.
func (f *Folder) Locate(name, shown string) (Path, error) {
	if strings.ContainsRune(name, 0) || len(name) > 4096 {
		return Path{}, fail(toolcrib.InvalidInput, "Error: A path has at most 4,096 bytes, none of them NUL.")
	}
	if strings.HasPrefix(name, "~/") {
		return Path{}, ErrOutside // it means the home folder; ./~/ means one of that name
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.Dir, name)
	}
	real, _, err := protect.Resolve(name)
	if err != nil {
		return Path{}, explain(err, shown)
	}
	if !protect.Within(f.Dir, real) {
		return Path{}, ErrOutside
	}
	rel, err := filepath.Rel(f.Dir, real)
	return Path{Shown: shown, Rel: rel}, err
}

// ErrOutside is the error of [Folder.Locate] for a path that leads out of the folder.
var ErrOutside = errors.New("the path leads out of the folder")

// An entry is a name in an open folder. What was checked on the way there cannot be swapped afterwards.
type entry struct {
	Path
	dir  *os.Root
	name string
	info fs.FileInfo // nil if absent
}

type intent int

const (
	toRead intent = iota
	toChange
	toCreate // with any missing folders
)

// openEntry walks to p one name at a time. The caller closes the entry's dir.
func (f *Folder) openEntry(p Path, why intent) (*entry, error) {
	if f.protects(filepath.Join(f.Dir, p.Rel), nil, why) {
		return nil, refuse(p)
	}
	dir, err := os.OpenRoot(f.Dir)
	if err != nil {
		return nil, explain(err, p.Shown)
	}
	e := &entry{Path: p, dir: dir}
	if err := f.descend(e, why); err != nil {
		_ = e.dir.Close()
		return nil, explain(err, p.Shown)
	}
	return e, nil
}

func (f *Folder) descend(e *entry, why intent) error {
	rest := e.Rel
	for more := true; more; {
		e.name, rest, more = strings.Cut(rest, string(filepath.Separator))
		if more && why == toCreate {
			_ = e.dir.Mkdir(e.name, 0o777) // a failure that matters shows below
		}
		info, err := e.dir.Lstat(e.name)
		if !more && why == toCreate && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		switch {
		case err != nil:
			return err
		case f.protects("", info, why):
			return refuse(e.Path)
		case !more:
			e.info = info
			return nil
		case !info.IsDir():
			return fail(toolcrib.InvalidInput, "Error: %s in %s is not a directory.", e.name, e.Shown)
		}
		sub, err := e.dir.OpenRoot(e.name)
		if err != nil {
			return err
		}
		_ = e.dir.Close()
		e.dir = sub
		if opened, err := sub.Stat("."); err != nil || !os.SameFile(info, opened) {
			return errChanged
		}
	}
	return nil
}

// open opens the regular file that was checked.
func (e *entry) open() (*os.File, error) {
	if !e.info.Mode().IsRegular() {
		return nil, fail(toolcrib.InvalidInput, "Error: The path %s is not a regular file.", e.Shown)
	}
	file, err := e.dir.OpenFile(e.name, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(e.info, opened) {
		_ = file.Close()
		return nil, errChanged
	}
	return file, nil
}

// protects reports whether a name, or an existing file by any name, is off limits.
func (f *Folder) protects(name string, info fs.FileInfo, why intent) bool {
	for _, p := range f.Protected {
		if why == toRead && !p.Hidden {
			continue
		}
		byName := name != "" && protect.Within(fold(p.Name), fold(name))
		if byName || info != nil && p.Holds(info) {
			return true
		}
	}
	return false
}

// fold gives one spelling to the names that some file system takes for the
// same: by letter case, by composed accents, or on Windows by a stream or trailing dots.
func fold(name string) string {
	volume := filepath.VolumeName(name)
	parts := strings.Split(name[len(volume):], string(filepath.Separator))
	for i, part := range parts {
		if stem, _, _ := strings.Cut(part, ":"); strings.TrimRight(stem, ". ") != "" {
			parts[i] = strings.TrimRight(stem, ". ")
		}
	}
	return strings.ToLower(strings.ToUpper(norm.NFC.String(volume + strings.Join(parts, string(filepath.Separator)))))
}
