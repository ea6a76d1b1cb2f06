package cli

import (
	"context"

	"github.com/spf13/cobra"
)

// initFrom is the part of init that starts from MCP clients' files.
type initFrom struct{}

func (*initFrom) addFlags(*cobra.Command) {}

func (*initFrom) given() bool { return false }

// run writes the file at path, through writeNew.
func (*initFrom) run(context.Context, *app, string) error { return nil }
