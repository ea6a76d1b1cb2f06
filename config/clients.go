package config

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/nearest"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// A clientFile is what is particular to a file of Claude Desktop, Claude Code, Cursor or VS Code.
type clientFile struct {
	dir       string            // where its servers run
	workspace string            // the project that it belongs to, or else the working folder
	defaults  map[string]string // of VS Code's inputs, by id
	passwords []string          // the variables that stand for secret inputs
}

const claudeCodeUserFile = ".claude.json"

var (
	clientFileNames = []string{"claude_desktop_config.json", ".mcp.json", "mcp.json", "mcp-config.json"}
	serverLists     = []string{"/mcp/servers", "/servers", "/mcpServers"}
	// clientKeys are never taken for a key of ours, however near.
	clientKeys = []string{"$schema", "mcpServers", "servers", "inputs", "sandbox", "mcp", "projects", "preferences", "globalShortcut"}
)

// decodeClientFile fills f from f.At if that is another MCP client's file, in which
// unknown keys are ignored, and reports whether it is.
func decodeClientFile(f *file) (bool, error) {
	if !isClientFile(f) {
		return false, nil
	}
	cwd, _ := os.Getwd() // without one, no project's entries apply
	f.client = newClientFile(f, cwd)
	for _, list := range serverLists {
		if err := f.addClientServers(f.At.At(list), false); err != nil {
			return true, err
		}
	}
	project := projectOf(f.At.Key("projects"), cwd)
	if err := f.addClientServers(project.Key("mcpServers"), true); err != nil {
		return true, err
	}
	for _, name := range project.Key("disabledMcpServers").Items() {
		for i := range f.MCPServers {
			if f.MCPServers[i].Key == name.Value.Str() {
				f.MCPServers[i].Value.Disabled = true
			}
		}
	}
	return true, nil
}

// isClientFile tells another program's JSON from ours. A file with a key that is
// or resembles one of ours is ours, so that a policy in it is never passed over.
func isClientFile(f *file) bool {
	name := strings.ToLower(filepath.Base(f.path))
	switch ext := filepath.Ext(name); {
	case name == claudeCodeUserFile:
		return true
	case ext == ".yaml", ext == ".yml", strings.HasPrefix(name, "toolcrib."), f.At.Set() && !f.At.Value.Is(jsontree.Object):
		return false
	case f.At.Key("projects").Value.Is(jsontree.Object) && !f.At.Key("policy").Set():
		return true
	}
	var own []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[file]()) {
		if key := field.Tag.Get("json"); key != "" && key != "-" {
			own = append(own, key)
		}
	}
	for key := range f.At.Members() {
		if !slices.Contains(clientKeys, key) && (slices.Contains(own, key) || nearest.Name(key, own) != "") {
			return false
		}
	}
	return slices.Contains(clientFileNames, name) || slices.ContainsFunc(serverLists, func(list string) bool { return f.At.At(list).Value != nil })
}

func newClientFile(f *file, cwd string) *clientFile {
	c := &clientFile{dir: f.dir, workspace: f.dir, defaults: map[string]string{}}
	home, _ := os.UserHomeDir()
	switch folder, parent := filepath.Base(f.dir), filepath.Dir(f.dir); {
	case filepath.Base(f.path) == claudeCodeUserFile, folder == "User", filepath.Base(parent) == "profiles",
		parent == home && (folder == ".cursor" || folder == ".copilot"):
		c.dir, c.workspace = cwd, cwd
	case folder == ".vscode", folder == ".cursor":
		c.dir, c.workspace = parent, parent
	}
	for _, list := range []string{"/inputs", "/mcp/inputs"} {
		for _, input := range f.At.At(list).Items() {
			id := input.Value.Get("id").Str()
			if value := input.Value.Get("default"); value.Is(jsontree.String) {
				c.defaults[id] = value.Str()
			}
			if input.Value.Get("password").True() {
				c.passwords = append(c.passwords, inputVariable(id))
			}
		}
	}
	return c
}

// projectOf returns the part of Claude Code's user file that belongs to the
// working folder, or to the root of its repository.
func projectOf(projects textfile.Node, cwd string) textfile.Node {
	root := cwd
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			break
		}
	}
	dirs := []string{cwd}
	if root != filepath.Dir(root) {
		dirs = append(dirs, root)
	}
	for _, dir := range dirs {
		resolved, _ := filepath.EvalSymlinks(dir)
		for path, project := range projects.Members() {
			if path = filepath.Clean(path); path == dir || path == resolved {
				return project
			}
		}
	}
	return projects.Key("")
}

// addClientServers adds a list of servers. A fault in one is kept with it.
func (f *file) addClientServers(list textfile.Node, local bool) error {
	if list.Set() && !list.Value.Is(jsontree.Object) {
		return list.Expected("an object of servers by name")
	}
	for name, node := range list.Members() {
		if node.Value.Is(jsontree.String) && strings.ContainsAny(name[:min(1, len(name))], "_/$#") {
			continue // a comment, where JSON has none
		}
		e := decodeClientEntry(node)
		e.local = local
		f.MCPServers = append(f.MCPServers, textfile.Entry[serverEntry]{Key: name, Value: e, At: node})
	}
	return nil
}

func decodeClientEntry(node textfile.Node) (e serverEntry) {
	// Clients disagree on the unit of a small timeout.
	if timeout := node.Value.Get("timeout"); timeout.Is(jsontree.Number) {
		if _, ok := milliseconds(timeout); !ok {
			node.Value.Delete("timeout")
		}
	}
	// A form that edits the file leaves the field of the other transport empty.
	for _, key := range []string{"command", "url"} {
		if value := node.Value.Get(key); value.Is(jsontree.String) && value.Text == "" {
			node.Value.Delete(key)
		}
	}
	var theirs struct {
		AlwaysLoad     bool              `json:"alwaysLoad"`
		DisabledTools  []string          `json:"disabledTools"`
		Tools          *textfile.Strings `json:"tools"`
		SandboxEnabled bool              `json:"sandboxEnabled"`
		Auth           struct {
			ID     text             `json:"CLIENT_ID"`
			Secret text             `json:"CLIENT_SECRET"`
			Scopes textfile.Strings `json:"scopes"`
		} `json:"auth"`
	}
	if e.fault = node.DecodeLoose(&e); e.fault == nil {
		e.fault = node.DecodeLoose(&theirs)
	}
	if theirs.SandboxEnabled {
		e.fault = node.Key("sandboxEnabled").Errorf("toolcrib cannot run a server in VS Code's sandbox, and does not run it outside")
	}
	if auth := theirs.Auth; auth.ID.set() {
		e.OAuth.ClientID, e.OAuth.ClientSecret, e.OAuth.Scopes = auth.ID, auth.Secret, auth.Scopes
	}
	e.Include = cmp.Or(e.Include, theirs.Tools)
	e.AlwaysLoaded, e.Exclude = e.AlwaysLoaded || theirs.AlwaysLoad, append(e.Exclude, theirs.DisabledTools...)
	// Cursor splits a command that has its arguments in it.
	if words := strings.Fields(e.Command.raw); len(words) > 1 && len(e.Args) == 0 && !strings.ContainsAny(words[0], `/\$`) && !strings.ContainsAny(e.Command.raw, `"'`) {
		e.Command.raw = words[0]
		for _, word := range words[1:] {
			e.Args = append(e.Args, text{raw: word, at: e.Command.at})
		}
	}
	return e
}
