package config

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// offLimits sorts the protected paths into those that the built-in tools may
// not read, and those that they only may not change. Files that people commit
// stay readable if they can, or git would fail in a workspace that holds them.
func (b *build) offLimits() (hidden, readOnly []string) {
	state, _ := statePath()
	for _, path := range b.protected {
		switch ext := filepath.Ext(path); {
		case path == state || slices.Contains(b.Config.protected, path):
			hidden = append(hidden, path+string(filepath.Separator))
		case ext == ".lock" || slices.Contains(b.Files(), path) && !b.holdsSecret(path):
			readOnly = append(readOnly, path)
		default:
			hidden = append(hidden, path)
		}
	}
	for _, f := range b.files {
		readOnly = append(readOnly, f.lockPath()) // it would govern a server that is added later
		if env := filepath.Join(f.dir, ".env"); b.holdsSecret(env) {
			hidden = append(hidden, env)
		}
		for _, tool := range f.At.Key("tools").Items() {
			readOnly = append(readOnly, b.scriptsOf(f, tool)...)
		}
		for _, server := range f.At.Key("mcpServers").Members() {
			readOnly = append(readOnly, b.scriptsOf(f, server)...)
		}
	}
	return hidden, readOnly
}

// holdsSecret reports whether a file has a credential of ours in it, or a flag that is named like one.
func (b *build) holdsSecret(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	content, err := textfile.Read(path, nil, maxFileSize)
	if err != nil || bytes.Contains(content, []byte("sk-ant-")) {
		return true
	}
	for word := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return strings.ContainsRune(" \t\r\n,=[]\"'", r) }) {
		if strings.HasPrefix(word, "--") && credentialName(word) {
			return true
		}
	}
	return slices.ContainsFunc(b.options.Secrets, func(secret string) bool { return secret != "" && bytes.Contains(content, []byte(secret)) })
}

// scriptsOf returns the program and scripts that a command tool or server runs.
// They run outside the sandbox, so whoever could change them could do anything.
func (b *build) scriptsOf(f *file, entry textfile.Node) (paths []string) {
	if !entry.Key("command").Set() {
		return nil
	}
	dir, _ := b.expandPath(text{raw: entry.Key("cwd").Value.Str(), at: entry})
	dir = cmp.Or(dir, f.dir)
	for i, word := range slices.Concat(oneOrMany(entry.Key("command")), oneOrMany(entry.Key("args"))) {
		path, _ := b.expand(text{raw: word.Value.Str(), at: word})
		switch {
		case i == 0:
			path, _ = proc.Spec{Argv: []string{path}, Dir: dir}.LookPath()
		case !slices.Contains(strings.Fields(".sh .bash .py .js .mjs .cjs .ts .rb .pl .php .jar .go .awk .jq"), filepath.Ext(path)):
			continue
		case !filepath.IsAbs(path):
			path = filepath.Join(dir, path)
		}
		if real, err := filepath.EvalSymlinks(path); err == nil && path != "" {
			paths = append(paths, real)
		}
	}
	return paths
}
