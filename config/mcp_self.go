package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/tools/mcptool"
)

// ancestryVariable tells a toolcrib that toolcrib has started which entries led to it.
const ancestryVariable = "TOOLCRIB_MOUNTS"

// servesToolcrib reports whether a command line runs toolcrib serve, perhaps through a launcher.
func servesToolcrib(argv []string) bool {
	self, _ := os.Executable()
	i := slices.IndexFunc(argv, func(word string) bool {
		base := word[strings.LastIndexAny(word, `/\`)+1:]
		return strings.TrimSuffix(strings.ToLower(base), ".exe") == "toolcrib" || word == self
	})
	return i >= 0 && slices.Contains(argv[i:], "serve")
}

// isOwnEndpoint reports whether a client's entry points at toolcrib's own HTTP endpoint,
// going by the name in the snippet that serve --http prints.
func (m mount) isOwnEndpoint() bool {
	return m.file.client != nil && m.URL.set() && m.name == "toolcrib"
}

// leadsBack reports whether mounting a server would mount this configuration
// again, and so without end. If the server is another toolcrib, it adds this
// entry to ancestryVariable in opts, so that the child can tell a longer cycle.
func (b *build) leadsBack(m mount, opts *mcptool.Options) bool {
	if !servesToolcrib(opts.Command) {
		return m.isOwnEndpoint()
	}
	for _, arg := range opts.Command {
		arg = strings.TrimPrefix(strings.TrimPrefix(arg, "--config="), "-c=")
		if absolute(opts.Dir, arg) == m.file.path {
			return true
		}
	}
	ancestry := os.Getenv(ancestryVariable)
	id := fmt.Sprintf("%.8x", sha256.Sum256([]byte(m.file.path+"\n"+m.name)))
	opts.Env[ancestryVariable] = strings.TrimSpace(ancestry + " " + id)
	return strings.Contains(ancestry, id)
}
