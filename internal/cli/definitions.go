package cli

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/defs"
)

// An origin says where a command finds definitions: in files, on a live server, or
// else in the configuration.
type origin struct {
	files   []string
	url     string
	command []string
	liveFlags
}

// originFlags gives cmd the flags that name a live server.
func originFlags(cmd *cobra.Command) *origin {
	o := &origin{}
	cmd.Flags().StringVar(&o.url, "url", "", "read the tools of the MCP server at `URL`")
	o.addLiveFlags(cmd)
	return o
}

// takeCommand takes what follows -- as a server's command, and returns the other arguments.
func (o *origin) takeCommand(cmd *cobra.Command, args []string) []string {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, o.command = args[:dash], args[dash:]
	}
	return args
}

func (o *origin) live() bool { return o.url != "" || len(o.command) > 0 }

// configured reports whether the definitions are those of the configuration.
func (o *origin) configured() bool { return len(o.files) == 0 && !o.live() }

// definitions returns the definitions of the files or the live server as written,
// and none for a configuration (see [config.Config.Definitions]).
func (a *app) definitions(ctx context.Context, o *origin) ([]defs.Def, error) {
	switch {
	case o.url != "" && len(o.command) > 0:
		return nil, usagef("--url and -- COMMAND each name a server; give one")
	case o.live() && len(o.files) > 0:
		return nil, usagef("give files of definitions or a live server, not both")
	case o.live():
		return a.liveDefinitions(ctx, o)
	}
	var all []defs.Def
	var errs []error
	for _, name := range o.files {
		found, err := defs.Read(name, a.input(ctx))
		all, errs = append(all, found...), append(errs, err)
	}
	return all, errors.Join(errs...)
}

// withTools calls use with a Crib of the origin's tools, whose state is in memory.
// Unless the origin is the configuration, the tools cannot be called.
func (a *app) withTools(ctx context.Context, o *origin, use func(*config.Crib) error) error {
	opts := &config.OpenOptions{Ephemeral: true}
	if o.configured() {
		return a.withCrib(ctx, opts, use)
	}
	found, err := a.definitions(ctx, o)
	if err != nil {
		return err
	}
	var listing toolcrib.Listing
	for _, def := range found {
		tool := def.Tool()
		if len(o.files) > 1 {
			tool.Service = strings.TrimSuffix(filepath.Base(def.File()), filepath.Ext(def.File()))
		}
		listing.Tools = append(listing.Tools, tool)
	}
	opts.Sources = append(opts.Sources, listing)
	empty, err := config.Load(nil, nil)
	if err != nil {
		return err
	}
	return a.withConfig(ctx, empty, opts, use)
}
