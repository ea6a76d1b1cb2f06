package config

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// SecretNames returns each NAME that the files write as ${caller.secret.NAME}, in order. Unlike
// [Crib.SecretUses], it starts no server, and also counts entries that are switched off.
func (c *Config) SecretNames() []string {
	var all credentials.Provider
	for _, p := range c.piecesOfTextsWith(callerPrefix) {
		all.Variables = append(all.Variables, p.deferred)
	}
	names := all.SecretNames()
	slices.Sort(names)
	return slices.Compact(names)
}

// piecesOfTextsWith splits each text in the files that has a reference which starts with prefix.
func (c *Config) piecesOfTextsWith(prefix string) (all []piece) {
	var visit func(n textfile.Node, dir string)
	visit = func(n textfile.Node, dir string) {
		if raw := n.Value.Str(); strings.Contains(raw, "${"+prefix) {
			pieces, _ := c.split(raw, dir, 0) // opening reports a fault
			all = append(all, pieces...)
		}
		for _, item := range n.Items() {
			visit(item, dir)
		}
		for _, member := range n.Members() {
			visit(member, dir)
		}
	}
	for _, f := range c.files {
		visit(f.At, f.dir)
	}
	return all
}
