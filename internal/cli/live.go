package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/defs"
)

// liveFlags say how to reach a live server, beyond its URL or command.
type liveFlags struct{}

func (*liveFlags) addLiveFlags(*cobra.Command) {}

// liveDefinitions lists the tools of the server at o.url or behind o.command.
func (*app) liveDefinitions(context.Context, *origin) ([]defs.Def, error) {
	return nil, usagef("this build cannot read a live server")
}
