// Package claudewire holds the facts about the Messages API that package claude
// shares with the rest of toolcrib: how Anthropic's own tools are declared, the
// limits on size, and the names of the rules that a request is checked by.
package claudewire

import (
	"encoding/json"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Protocol marks a [toolcrib.Wire] in the form of the Messages API.
const Protocol toolcrib.Protocol = "claude"

// MemberKey holds a toolset member's name in its declaration. It is never sent.
const MemberKey = "member"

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
	entry := jsontree.NewObject().
		Set("type", jsontree.NewString(toolsetType)).
		Set(MemberKey, jsontree.NewString(member))
	return toolcrib.Wire{Protocol: Protocol, JSON: entry.Bytes()}
}
