package claude

import (
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Protocol marks a [toolcrib.Wire] in the form of the Messages API. In a block,
// it is sent as it is. In a tool that Anthropic defines, it is the entry in the
// tools array, such as {"type":"bash_20250124","name":"bash"}.
const Protocol toolcrib.Protocol = claudewire.Protocol

// toolsetName returns the toolset_name that calls to a toolset of that type carry.
func toolsetName(toolsetType string) string {
	name, _, _ := strings.Cut(toolsetType, "_toolset")
	return name
}

// toolsetEntry declares a toolset with exactly the given members.
func toolsetEntry(toolsetType string, members map[string]bool) *jsontree.Value {
	on := computerMembers
	off := ""
	if toolsetName(toolsetType) == "browser" {
		on = browserMembers
		off = browserOptIns
	}
	configs := jsontree.NewObject()
	for i, list := range []string{on, off} {
		for member := range strings.FieldsSeq(list) {
			if byDefault := i == 0; members[member] != byDefault {
				configs.Set(member, jsontree.NewObject().Set("enabled", jsontree.NewBool(members[member])))
			}
		}
	}
	entry := stringsObject("type", toolsetType)
	if len(configs.Members) > 0 {
		entry.Set("configs", configs)
	}
	return entry
}
