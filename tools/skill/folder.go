package skill

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/toolcrib/toolcrib/internal/protect"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// Limits on a folder.
const (
	maxFileBytes = 5 << 20
	maxListed    = 200     // bundled files named with the instructions
	maxVisited   = 5000    // entries looked at to name them
	maxNesting   = 3       // levels of folders searched for skills
	maxSearched  = 100_000 // entries looked at in them
)

// A folder is a place on disk, or in a file system that the user gave.
type folder struct {
	fsys fs.FS // nil on disk
	path string
}

// with calls use with the folder's files. On disk, no path or link leads out of them.
func (f folder) with(use func(fs.FS) error) error {
	if f.fsys != nil {
		sub, err := fs.Sub(f.fsys, f.path)
		if err != nil {
			return err
		}
		return use(sub)
	}
	root, err := os.OpenRoot(f.path)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root.FS())
}

func (f folder) child(name string) folder {
	if f.fsys != nil {
		return folder{f.fsys, path.Join(f.path, name)}
	}
	return folder{path: filepath.Join(f.path, name)}
}

func (f folder) isDir() bool {
	var info fs.FileInfo
	var err error
	if f.fsys != nil {
		info, err = fs.Stat(f.fsys, f.path)
	} else {
		info, err = os.Stat(f.path) // a skill is often installed as a link to its folder
	}
	return err == nil && info.IsDir()
}

// skipped reports whether a file or folder is no part of a skill, as .env and .git are not.
func skipped(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

// A search looks for skills below one folder.
type search struct {
	entries, skills int
	seen            map[string]int // the least depth of each real path, since links may lead in a circle
}

func (se *search) exceeded() bool { return se.entries > maxSearched || se.skills > maxSkills }

// find returns the skill that f is, or else those below it. It stops short at a limit.
func (se *search) find(f folder, depth int) ([]*skill, error) {
	real := f.path
	if f.fsys == nil {
		real, _, _ = protect.Resolve(f.path) // a path that does not resolve cannot be read either
	}
	if before, ok := se.seen[real]; ok && before <= depth {
		return []*skill{}, nil
	}
	se.seen[real] = depth
	entries, err := f.list()
	if err != nil {
		return nil, fmt.Errorf("cannot read the skills folder %s: %w", f.path, cause(err))
	}
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), manifestName) {
			se.skills++
			se.seen[real] = 0 // so that no other path finds this skill again
			s := &skill{folder: f, file: entry.Name()}
			m, err := s.manifest()
			s.name = m.name
			s.description = m.description
			s.manual = m.manual
			return []*skill{s}, err
		}
	}
	var skills []*skill
	var errs []error
	for _, entry := range entries {
		se.entries++
		if se.exceeded() {
			break
		}
		if child := f.child(entry.Name()); depth < maxNesting && !skipped(entry.Name()) && child.isDir() {
			found, err := se.find(child, depth+1)
			skills = append(skills, found...)
			errs = append(errs, err)
		}
	}
	return skills, errors.Join(errs...)
}

// cause drops the operation and path from an error of the file system.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (f folder) list() (entries []fs.DirEntry, err error) {
	err = f.with(func(fsys fs.FS) error {
		entries, err = fs.ReadDir(fsys, ".")
		return err
	})
	return entries, err
}

func (f folder) read(name string) (data []byte, err error) {
	err = f.with(func(fsys fs.FS) error {
		info, err := fs.Stat(fsys, name)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() { // opening a pipe would block
			return errors.New("it is not a regular file")
		}
		file, err := fsys.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
		if len(data) > maxFileBytes {
			return fmt.Errorf("it is larger than the limit of %d MiB", maxFileBytes>>20)
		}
		return err
	})
	return data, cause(err)
}

// A skill is a folder with a manifest.
type skill struct {
	folder
	file              string // the manifest's name, in the case that it has
	name, description string
	manual            bool
}

func (s *skill) manifestPath() string { return s.child(s.file).path }

func (s *skill) manifest() (manifest, error) {
	data, err := s.read(s.file)
	if err == nil {
		data, err = decode(data)
	}
	if err != nil {
		return manifest{}, &textfile.Error{Pos: textfile.Pos{File: s.manifestPath()}, Err: err}
	}
	return parseManifest(s.manifestPath(), string(data))
}

func decode(data []byte) ([]byte, error) {
	return textfile.Read(textfile.Stdin, bytes.NewReader(data), maxFileBytes)
}

// bundled returns the paths of the skill's other files, and whether there are more.
func (s *skill) bundled() (files []string, more bool, err error) {
	visited := 0
	err = s.with(func(fsys fs.FS) error {
		return fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
			visited++
			switch {
			case err != nil, name == ".", name == s.file: // what cannot be read is not offered
				return nil
			case skipped(entry.Name()) && entry.IsDir():
				return fs.SkipDir
			case skipped(entry.Name()):
				return nil
			case len(files) == maxListed, visited > maxVisited:
				more = true
				return fs.SkipAll
			}
			if info, err := fs.Stat(fsys, name); err == nil && info.Mode().IsRegular() {
				files = append(files, name)
			}
			return nil
		})
	})
	return files, more, err
}
