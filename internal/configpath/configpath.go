// Package configpath says where configuration files and the user's state lie.
package configpath

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// FileName is the usual name of a configuration file.
const FileName = "toolcrib.yaml"

// FilesIn returns the configuration files in a folder: toolcrib.yaml, .yml or .json.
func FilesIn(dir string) (found []string) {
	for _, name := range []string{FileName, "toolcrib.yml", "toolcrib.json"} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			found = append(found, path)
		}
	}
	return found
}

// UserDir returns the folder of the user's own configuration file.
func UserDir() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "toolcrib"), err
}

// StateDir returns the folder for the default store and for sign-in tokens, which
// need not exist. It is toolcrib in $XDG_STATE_HOME or else in ~/.local/state,
// ~/Library/Application Support or %LocalAppData%.
func StateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "toolcrib"), nil
	}
	switch runtime.GOOS {
	case "windows":
		dir, err := os.UserCacheDir()
		return filepath.Join(dir, "toolcrib"), err
	case "darwin":
		return UserDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "toolcrib"), err
}

// MakeStateDir is like [StateDir], and creates the folder, private to the user.
func MakeStateDir() (string, error) {
	dir, err := StateDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("no state folder (set XDG_STATE_HOME to choose one): %w", err)
	}
	return dir, nil
}
