package protect

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// localCaller is toolcrib.LocalCaller, which this package lies below.
const localCaller = "local"

// ForCaller returns the list for one caller's own workspace, which [List.Create] makes.
//
// The local caller works in l.Workspace, as does everyone if that is shared. Each other
// caller has a folder in a sibling of it, named like it with "-callers" added. Inside
// l.Workspace they could not be kept from the local caller, since Landlock cannot take
// back a part of a folder that it grants.
func (l *List) ForCaller(id string) (*List, error) {
	if l.Shared || l.Workspace == "" {
		return l, nil
	}
	callers, _, err := Resolve(l.Callers())
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	own := *l
	own.Others = []string{callers}
	if id != localCaller {
		own.Workspace = filepath.Join(callers, folderName(id))
		own.Others = append(own.Others, l.Workspace)
	}
	return &own, nil
}

// Callers returns the folder that holds the workspaces of all callers but the local one.
func (l *List) Callers() string { return l.Workspace + "-callers" }

// IsCallersOwn reports whether path lies in the caller's own workspace within callers, which [List.Callers] returned.
func IsCallersOwn(callers, id, path string) bool {
	return Within(filepath.Join(callers, folderName(id)), path)
}

// folderName starts with what is readable of an id. The hash keeps ids apart on any file system.
func folderName(id string) string {
	readable := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(id))
	return fmt.Sprintf("%.32s-%.16x", readable, sha256.Sum256([]byte(id)))
}

// Create makes the workspace if it is absent.
func (l *List) Create() error {
	if err := os.MkdirAll(l.Workspace, 0o700); err != nil {
		return fmt.Errorf("the caller's workspace cannot be made: %w", err)
	}
	return nil
}

// IsOthers reports whether a real path in the folder listed is another caller's. A listed
// folder that itself lies in a workspace was named on purpose, and is for everyone.
func (l *List) IsOthers(name, listed string) bool {
	if Within(l.Workspace, name) {
		return false
	}
	for _, other := range l.Others {
		if Within(other, name) && !Within(other, listed) {
			return true
		}
	}
	return false
}
