package config

import (
	"regexp"
	"slices"
	"sync"
)

var secretReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{caller\.secret\.([\w.-]+)\}`) })

// SecretNames returns each NAME that the files write as ${caller.secret.NAME}, in order. Unlike
// [Crib.SecretUses], it starts no server, and also counts entries that are switched off.
func (c *Config) SecretNames() []string {
	var names []string
	for _, f := range c.files {
		if !f.At.Set() {
			continue
		}
		for _, match := range secretReference().FindAllSubmatch(f.At.Value.Bytes(), -1) {
			names = append(names, string(match[1]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
