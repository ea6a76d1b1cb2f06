package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolcrib/toolcrib/internal/configpath"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// keysPath returns the private file with the keys that were kept out of the
// configuration file at path when it was imported.
func keysPath(path string) (string, error) {
	state, err := configpath.StateDir()
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	name := fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(filepath.Join(dir, filepath.Base(path)))))
	return filepath.Join(state, "mcp", "keys", name), err
}

type lookupFunc = func(name string) (string, bool)

// withKeys returns lookupEnv with the private keys of the file at path in place of unset variables.
func withKeys(lookupEnv lookupFunc, path string) (lookupFunc, error) {
	path, err := keysPath(path)
	_, statErr := os.Stat(path)
	if err != nil || errors.Is(statErr, fs.ErrNotExist) {
		return lookupEnv, nil
	}
	keys, err := textfile.Load(path, nil, maxFileSize)
	return func(name string) (string, bool) {
		if value, ok := lookupEnv(name); ok {
			return value, true
		}
		return keys.Value.Get(name).Str(), keys.Key(name).Set()
	}, err
}
