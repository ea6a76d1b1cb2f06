package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/internal/watchfile"
)

// filePrefix starts the reference to a file's text, as in ${file:/run/secrets/token}.
const filePrefix = "file:"

// resolveFile returns the text of the file at written, which may itself hold variables.
// A relative path starts at dir.
func (c *Config) resolveFile(written, dir string, depth int) ([]piece, error) {
	pieces, err := c.split(written, dir, depth+1)
	if err != nil {
		return nil, err
	}
	path := strings.TrimSpace(joinPieces(pieces))
	if path == "" || slices.ContainsFunc(pieces, func(p piece) bool { return p.deferred != "" && p.file == "" }) {
		return nil, errors.New("${file:PATH} needs a path, which cannot depend on the caller")
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(home, rest)
	}
	path = absolute(dir, path)
	file := watchfile.File{Path: path}
	value, err := file.Text()
	if err == nil && value == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return nil, fmt.Errorf("${file:…} could not be read: %w", err)
	}
	return []piece{{text: value, file: path, deferred: filePrefix + path, literal: true}}, nil
}

// dirOf returns the folder at which the relative paths of a node start.
func (c *Config) dirOf(n textfile.Node) string {
	for _, f := range c.files {
		if f.At.File() == n.File() {
			return f.dir
		}
	}
	return ""
}

// soleFile returns the path in a text that is nothing but ${file:PATH}.
func (c *Config) soleFile(t text) (path string, ok bool) {
	pieces, _ := c.split(t.raw, c.dirOf(t.at), 0) // a faulty text is none
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.text == "" })
	if len(pieces) != 1 {
		return "", false
	}
	return pieces[0].file, pieces[0].file != ""
}

// secretFiles returns the paths of all ${file:PATH} in the files that can be read.
func (c *Config) secretFiles() (paths []string) {
	for _, p := range c.piecesOfTextsWith(filePrefix) {
		if p.file != "" {
			paths = append(paths, p.file)
		}
	}
	return paths
}
