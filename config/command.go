package config

import "github.com/toolcrib/toolcrib"

type commandSection struct{}

// commandTool completes a tool that has its definition.
func commandTool(_ *build, _ *toolEntry, tool toolcrib.Tool) (toolcrib.Tool, error) { return tool, nil }
