// Package reach reads the allowed_callers of a tool's definition.
package reach

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
)

// Parse reads a list of callers: direct, and code or its dated spelling in the API.
// It also returns the index of a caller that is neither, or -1.
func Parse(callers []string) (reach toolcrib.Reach, unknown int) {
	unknown = slices.IndexFunc(callers, func(caller string) bool { return !isDirect(caller) && !isCode(caller) })
	switch {
	case !slices.ContainsFunc(callers, isCode):
		return toolcrib.Direct, unknown
	case slices.ContainsFunc(callers, isDirect):
		return toolcrib.DirectOrCode, unknown
	}
	return toolcrib.FromCode, unknown
}

func isDirect(caller string) bool { return strings.EqualFold(caller, "direct") }

func isCode(caller string) bool {
	return strings.EqualFold(caller, "code") || strings.HasPrefix(caller, "code_execution")
}
