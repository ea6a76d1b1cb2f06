package cli

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/configpath"
	"github.com/toolcrib/toolcrib/internal/term"
)

//go:embed starter.yaml
var starter string

func init() { register(initCommand) }

func initCommand(a *app) *cobra.Command {
	var from []string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter configuration",
		Long:  "Write toolcrib.yaml, or the file that -c names. An existing file is never overwritten.",
		Example: `  toolcrib init
  toolcrib init --from .mcp.json --from ~/.cursor/mcp.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := a.initPath()
			if err != nil {
				return err
			}
			if len(from) > 0 {
				return a.initFrom(cmd.Context(), from, path)
			}
			if err := writeNew(path, []byte(starterText())); err != nil {
				return err
			}
			a.stderr.printf("Wrote %s. Try:\n", term.Line(path))
			for _, args := range [][]string{{"tools"}, {"call", "get_time"}, {"run", "What time is it?"}} {
				a.stderr.printf("  %s\n", a.commandLine(args...))
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&from, "from", nil,
		"take the servers of an MCP client's `FILE`, and start them to list their tools; may repeat")
	return cmd
}

// initPath returns where the new file goes.
func (a *app) initPath() (string, error) {
	switch {
	case len(a.configs) > 1:
		return "", usagef("init writes one file; give -c once")
	case len(a.configs) == 1 && strings.EqualFold(filepath.Ext(a.configs[0]), ".json"):
		return "", usagef("init writes YAML; give the file a name that ends in .yaml")
	case len(a.configs) == 1:
		return a.configs[0], nil
	}
	if found := configpath.FilesIn("."); len(found) > 0 {
		return "", errExists(found[0])
	}
	return config.FileName, nil
}

func errExists(path string) error {
	return usagef("%s already exists and was left as it is; name another file with -c", path)
}

// writeNew creates a file, and its folder, unless something has that name.
func writeNew(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return errExists(path)
	}
	if err != nil {
		return err
	}
	if err := writeAndClose(f, content); err != nil {
		return removeUnfinished(path, err)
	}
	return nil
}

func writeAndClose(f *os.File, content []byte) error {
	_, writeErr := f.Write(content)
	closeErr := f.Close()
	return errors.Join(writeErr, closeErr)
}

// removeUnfinished removes a file that could not be completed because of cause, and returns cause.
func removeUnfinished(path string, cause error) error {
	removeErr := os.Remove(path)
	return errors.Join(cause, removeErr)
}

func starterText() string {
	if runtime.GOOS != "windows" {
		return starter
	}
	return strings.NewReplacer(
		`[date, "+%Y-%m-%dT%H:%M:%S%z"]`, `[powershell, -NoProfile, -Command, "Get-Date -Format o"]`,
		`[tee, -a, notes.jsonl]`, `[powershell, -NoProfile, -Command, "$input | Add-Content -PassThru notes.jsonl"]`,
	).Replace(starter)
}
