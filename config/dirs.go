package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

func userDir() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "toolcrib"), err
}

// StateDir returns the folder for the default store and for sign-in tokens, which
// it creates, private to the user. It is toolcrib in $XDG_STATE_HOME or else in
// ~/.local/state, ~/Library/Application Support or %LocalAppData%.
func StateDir() (string, error) {
	dir, err := statePath()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("no state folder (set XDG_STATE_HOME to choose one): %w", err)
	}
	return dir, nil
}

func statePath() (string, error) {
	var err error
	dir := os.Getenv("XDG_STATE_HOME")
	switch {
	case filepath.IsAbs(dir):
	case runtime.GOOS == "windows":
		dir, err = os.UserCacheDir()
	case runtime.GOOS == "darwin":
		dir, err = os.UserConfigDir()
	default:
		dir, err = os.UserHomeDir()
		dir = filepath.Join(dir, ".local", "state")
	}
	return filepath.Join(dir, "toolcrib"), err
}
