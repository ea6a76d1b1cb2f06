package searchtool

import (
	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/search"
)

// Describe returns the lines of the tool's description that say what there is to find.
func Describe(tools []*toolcrib.Entry) string { return search.Describe(tools) }
