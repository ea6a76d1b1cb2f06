package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// environ returns the inherited basics followed by extra; os/exec lets the last of a name win.
func environ(extra map[string]string) ([]string, error) {
	env := []string{} // nil would inherit everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("%q cannot be the name of an environment variable", name)
		}
		env = append(env, name+"="+extra[name])
	}
	return env, nil
}

// LookPath returns the absolute path of the program that [Start] would run.
func (s Spec) LookPath() (string, error) {
	if len(s.Argv) == 0 || s.Argv[0] == "" {
		return "", errors.New("the command is empty")
	}
	if s.Dir != "" {
		if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
			return "", fmt.Errorf("cannot start %s: the working folder %s does not exist", s.Argv[0], s.Dir)
		}
	}
	name := s.Argv[0]
	if filepath.Base(name) != name {
		return s.lookFile(name)
	}
	for _, dir := range filepath.SplitList(s.searchPath()) {
		// A relative entry would let the working folder supply the program.
		if filepath.IsAbs(dir) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path, nil
			}
		}
	}
	if _, err := s.lookFile(name); err == nil {
		return "", notFound(
			fmt.Sprintf("the program %q is not on PATH; write ./%s for the one in the working folder", name, name),
		)
	}
	if strings.Contains(name, " ") {
		return "", notFound(
			fmt.Sprintf("the program %q is not on PATH; no shell splits it, so give each argument separately", name),
		)
	}
	return "", notFound(fmt.Sprintf("the program %q is not on PATH; install it or give its path", name))
}

func (s Spec) lookFile(name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(s.Dir, name)
	}
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, exec.ErrNotFound):
		return "", notFound(fmt.Sprintf("the program %s does not exist", name))
	case errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("the program %s is not executable (chmod +x): %w", name, fs.ErrPermission)
	}
	return path, err
}

func (s Spec) searchPath() string {
	for name, value := range s.Env {
		if name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			return value
		}
	}
	return os.Getenv("PATH")
}

type notFound string

func (e notFound) Error() string { return string(e) }
func (notFound) Unwrap() error   { return exec.ErrNotFound }
