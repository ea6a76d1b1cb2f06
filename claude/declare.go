package claude

import (
	"encoding/json"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Protocol marks a [toolcrib.Wire] in the form of the Messages API. In a block,
// it is sent as it is.
const Protocol toolcrib.Protocol = "claude"

// memberKey holds a toolset member's name in its declaration. It is never sent.
const memberKey = "member"

// Declare returns the Wire of a tool that Anthropic defines, given its entry in
// the tools array, such as {"type":"bash_20250124","name":"bash"}. The tool's
// name in the Crib need not be the entry's.
func Declare(entryJSON string) toolcrib.Wire {
	return toolcrib.Wire{Protocol: Protocol, JSON: json.RawMessage(entryJSON)}
}

// DeclareMember returns the Wire of one member of a toolset, such as "navigate"
// of "browser_toolset_20260801". The members in a Crib are declared as one entry,
// with the others switched off. A model without toolsets gets them as plain tools.
func DeclareMember(toolsetType, member string) toolcrib.Wire {
	return toolcrib.Wire{Protocol: Protocol, JSON: stringsObject("type", toolsetType, memberKey, member).Bytes()}
}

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
