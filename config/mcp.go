package config

import "context"

type mcpSection struct{}

// mcpState is what a [Crib] keeps of this section.
type mcpState struct{}

func openMCP(context.Context, *build) error { return nil }

// decodeClientFile fills f from f.At if that is another MCP client's file, in which
// unknown keys are ignored, and reports whether it is.
func decodeClientFile(*file) (bool, error) { return false, nil }
