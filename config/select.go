package config

import "github.com/toolcrib/toolcrib"

type selectSection struct{}

// selectTool completes a tool that has its definition.
func selectTool(_ *build, _ *toolEntry, tool toolcrib.Tool) (toolcrib.Tool, error) { return tool, nil }
