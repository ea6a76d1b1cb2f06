package cli

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/configpath"
	"github.com/toolcrib/toolcrib/mcpserver"
)

func init() { register(serveCommand) }

type serveFlags struct {
	address, script                   string
	overHTTP, noAuth, search, noWatch bool
	tlsCert, tlsKey                   string
}

func serveCommand(a *app) *cobra.Command {
	var flags serveFlags
	logFormat := "text"
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tools over MCP, on stdio or HTTP",
		Long: `Serve the tools, resources and prompts over MCP. Every call passes validation,
policy, approval and audit.

On stdio, name the configuration with -c: a client may start the server in any
folder, so ./toolcrib.yaml is not read. With --http the endpoint is /mcp, and it
needs the bearer token that is shown at start, or one of "toolcrib tokens".
Beside it, /v1/ has an API for calls that clients run themselves and, with the
setting serve: {runs: true}, for runs and chat front ends.

The configuration is reloaded when its files change, and at SIGHUP. No call is
dropped, and a bad file leaves the earlier one in force.

An interrupt or SIGTERM lets running calls finish; a second one stops at once.`,
		Example: `  toolcrib serve --http 8080
  toolcrib serve --http :8443 --tls-cert cert.pem --tls-key key.pem
  toolcrib serve -c /srv/support/toolcrib.yaml
  toolcrib serve -c /srv/support/toolcrib.yaml --search`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if logFormat == "json" {
				a.logJSON()
			}
			flags.overHTTP = cmd.Flags().Changed("http")
			switch {
			case flags.overHTTP:
				return a.serveHTTP(cmd.Context(), flags)
			case flags.script != "":
				return usagef("--script needs --http, where runs are served")
			case flags.tlsCert != "" || flags.tlsKey != "":
				return usagef("a certificate needs --http; stdio has nothing to encrypt")
			case flags.noAuth:
				return usagef("--no-auth needs --http; stdio has no authentication to turn off")
			}
			return a.serveStdio(cmd.Context(), flags)
		},
	}
	cmd.Flags().StringVar(&flags.address, "http", "",
		"serve Streamable HTTP at `ADDR`: HOST:PORT, or a port alone for loopback")
	cmd.Flags().StringVar(&flags.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	cmd.Flags().StringVar(&flags.tlsKey, "tls-key", "", "the PEM `FILE` of its key; both are read again when they change")
	cmd.Flags().BoolVar(&flags.noAuth, "no-auth", false, "ask HTTP clients for no token (loopback only)")
	cmd.Flags().BoolVar(&flags.search, "search", false, "offer a search tool and two call tools in place of the full list")
	cmd.Flags().BoolVar(&flags.noWatch, "no-watch", false, "reload the configuration only at SIGHUP")
	cmd.Flags().StringVar(&flags.script, "script", "", "play the model's part in runs from this `FILE`, with no key or network")
	choiceFlag(cmd, &logFormat, "log-format", "the form of stderr", "text", "json")
	return cmd
}

func (a *app) serveStdio(ctx context.Context, flags serveFlags) error {
	cfg, err := a.loadFiles("")
	if err != nil {
		return err
	}
	if len(cfg.Files()) == 0 {
		example := "FILE"
		if here := configpath.FilesIn("."); len(here) > 0 {
			example = shellQuote(absolute(here[0]))
		}
		return usagef("serve on stdio reads no file from the folder that a client starts it in; "+
			`use "toolcrib serve -c %s", or --http`, example)
	}
	s := a.newService(flags, "")
	return s.run(ctx, cfg, func(g *generation) error {
		if a.interactive() {
			a.stderr.printf("Serving %s on stdio, for an MCP client to start. To serve on a port, add --http 8080.\n",
				countOffered(ctx, g.crib))
		}
		if err := s.server.ServeStdio(ctx, a.stdin, a.stdout); !brokenPipe(err) {
			return err
		}
		return nil
	})
}

func (s *service) serverOptions(g *generation) *mcpserver.Options {
	opts := g.crib.ServerOptions()
	opts.Version = version()
	opts.Authenticate = g.authenticate
	opts.HowToApprove = func(approval toolcrib.Approval) string {
		how := "run: " + s.verdictCommand("approve", approval)
		if link := g.crib.ApprovalURL(approval.ID); link != "" {
			how += "\nor to decide it at " + link
		}
		return how
	}
	opts.Search = opts.Search || s.flags.search
	return opts
}

// newService returns a service that reloads with the -c flags as they were given. It
// makes a.configs absolute, so that the commands which a server suggests work in any folder.
func (a *app) newService(flags serveFlags, project string) *service {
	loader := &app{configs: slices.Clone(a.configs)}
	if len(a.configs) == 0 && project != "" {
		a.configs = configpath.FilesIn(project)
	}
	for i, path := range a.configs {
		a.configs[i] = absolute(path)
	}
	load := func() (*config.Config, error) { return loader.loadFiles(project) }
	return &service{app: a, flags: flags, load: load}
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
