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
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "toolcrib"), nil
	}
	switch runtime.GOOS {
	case "windows":
		dir, err := os.UserCacheDir()
		return filepath.Join(dir, "toolcrib"), err
	case "darwin":
		return userDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "toolcrib"), err
}

// absolute returns path as it is understood in the folder dir.
func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
