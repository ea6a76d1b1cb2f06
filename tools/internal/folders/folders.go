// Package folders finds where a program may look for a relative path.
package folders

import (
	"os"
	"path/filepath"
	"strings"
)

// Of returns the working folder of a command, and the folders that its arguments
// name, as in "./docs" or "--root=./docs". All are absolute.
func Of(dir string, args []string) []string {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil
	}
	found := []string{dir}
	for _, arg := range args {
		if _, value, assigned := strings.Cut(arg, "="); assigned && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if rest, ok := strings.CutPrefix(arg+"/", "~/"); ok { // many programs expand it themselves
			home, _ := os.UserHomeDir()
			arg = filepath.Join(home, rest)
		}
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(dir, arg)
		}
		if info, err := os.Stat(arg); err == nil && info.IsDir() && arg != dir {
			found = append(found, arg)
		}
	}
	return found
}
