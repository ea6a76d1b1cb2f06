package cli

import (
	"context"
	"errors"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/term"
)

const loginTimeout = 5 * time.Minute

func init() { register(loginCommand) }

func loginCommand(a *app) *cobra.Command {
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login SERVER",
		Short: "Sign in to a remote MCP server",
		Long: `Sign in to a mounted server with OAuth, in a browser. The token is kept privately
in the state folder and refreshed; a toolcrib that is already running picks it up.`,
		Example: `  toolcrib login tracker
  toolcrib login tracker --no-browser`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			name := term.Line(args[0])
			ctx, cancel := context.WithTimeout(cmd.Context(), loginTimeout)
			defer cancel()
			signedIn, err := cfg.Login(ctx, args[0], func(_ context.Context, url string) error {
				a.stderr.printf("To sign in to %s, open:\n  %s\n", name, term.Line(url))
				if !noBrowser && a.interactive() {
					browser.Stdout = a.stderr
					go func() { _ = browser.OpenURL(url) }() // the address is printed in case this fails
				}
				return nil
			})
			switch {
			case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
				return errors.New("the sign-in was not finished within five minutes")
			case err != nil:
				return serverUsage(err)
			case signedIn:
				a.stderr.printf("Signed in to %s.\n", name)
			default:
				a.stderr.printf("%s asked for no sign-in.\n", name)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address of the sign-in page")
	return cmd
}
