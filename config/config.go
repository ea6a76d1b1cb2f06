// Package config turns toolcrib.yaml, and the JSON files of MCP clients, into a Crib.
//
// [Load] reads and checks the files, and starts nothing. [Config.Open] expands
// variables, opens the store and starts the sources. A fault in a file is an
// [*Error] with its line; several are joined with errors.Join.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolcrib/toolcrib/internal/configpath"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// FileName is the usual name of a configuration file: toolcrib.yaml.
const FileName = configpath.FileName

const maxFileSize = 16 * textfile.MiB

// An Error is a fault in a file. It has the fields File, Line, Path and Err.
type Error = textfile.Error

// Options say which files [Load] reads besides those that it is given.
type Options struct {
	// User reads the user's own file, if there is one: toolcrib/toolcrib.yaml in
	// os.UserConfigDir.
	User bool
	// Project is a folder whose toolcrib.yaml is read, if it has one.
	Project string
	// LookupEnv gives the values of ${VAR}. The default is os.LookupEnv.
	LookupEnv func(name string) (string, bool)
}

// A Config is a set of files that have been read and checked.
type Config struct {
	files     []*file // the farthest first, so that the last wins
	lookupEnv func(string) (string, bool)
	protected []string // where a file would be read, had it existed
	faults    error    // what Load returned
}

// Load reads the user's file and the project's, if opts asks for them, and then
// paths. Where files set the same thing, the last wins. opts may be nil.
//
// With an error Load also returns what it could read. That cannot be opened, but
// [Config.Definitions] finds further faults in it.
func Load(paths []string, opts *Options) (*Config, error) {
	o := cmp.Or(opts, &Options{})
	c := &Config{lookupEnv: o.LookupEnv}
	if c.lookupEnv == nil {
		c.lookupEnv = os.LookupEnv
	}
	var errs []error
	if dir, err := configpath.UserDir(); o.User && err == nil {
		c.protected = append(c.protected, dir)
		errs = append(errs, c.find(dir, userScope))
	}
	if o.Project != "" {
		errs = append(errs, c.find(o.Project, projectScope))
	}
	for _, path := range paths {
		errs = append(errs, c.add(path, namedScope))
	}
	c.faults = errors.Join(errs...)
	return c, c.faults
}

// find adds the file of a folder, if it has one.
func (c *Config) find(dir string, s scope) error {
	found := configpath.FilesIn(dir)
	switch len(found) {
	case 0:
		return nil
	case 1:
		return c.add(found[0], s)
	}
	return &Error{Pos: textfile.Pos{File: found[0]}, Err: fmt.Errorf("%s lies beside it; keep one of them", found[1])}
}

func (c *Config) add(name string, s scope) error {
	path, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(c.files, func(f *file) bool { return f.path == path }) {
		return nil
	}
	root, err := textfile.Load(name, nil, maxFileSize)
	if err != nil {
		return err
	}
	f := &file{At: root, scope: s, path: path, dir: filepath.Dir(path)}
	c.files = append(c.files, f)
	return f.decode()
}

// Files returns the absolute paths of the files that were read, the farthest first.
func (c *Config) Files() []string {
	paths := make([]string, len(c.files))
	for i, f := range c.files {
		paths[i] = f.path
	}
	return paths
}
