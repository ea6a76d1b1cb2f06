package config

import "github.com/toolcrib/toolcrib"

type httpSection struct{}

// httpTool completes a tool that has its definition.
func httpTool(_ *build, _ *toolEntry, tool toolcrib.Tool) (toolcrib.Tool, error) { return tool, nil }
