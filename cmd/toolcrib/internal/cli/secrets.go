package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	terminal "golang.org/x/term"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/namedtoken"
	"github.com/toolcrib/toolcrib/internal/nearest"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

func init() { register(secretsCommand) }

func secretsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secrets",
		Short: "Keep each person's own credentials",
		Example: `  toolcrib secrets set jira --caller token:dana
  toolcrib secrets list
  toolcrib secrets delete jira --caller token:dana`,
	}
	cmd.AddCommand(a.secretsSet(), a.secretsList(), a.secretsDelete())
	return cmd
}

func (a *app) secretsSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Store one person's credential, read from stdin",
		Long: `Store the value that ${caller.secret.NAME} has for one caller. It is read from stdin,
and kept encrypted. Running servers use it from the next call on.`,
		Args:    cobra.ExactArgs(1),
		Example: "  toolcrib secrets set jira --caller token:dana < jira-token.txt",
	}
	caller := cmd.Flags().String("caller", toolcrib.LocalCaller, "the `ID` of the caller, such as token:dana or oidc:SUBJECT")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := credentials.CheckName(args[0]); err != nil {
			return usagef("%w", err)
		}
		return a.withStore(cmd.Context(), func(crib *config.Crib) error {
			id, err := callerNamed(cmd, crib, *caller)
			if err != nil {
				return err
			}
			value, err := a.readSecret()
			if err != nil {
				return usagef("%w", err)
			}
			err = crib.Vault().SetSecret(asOperator(cmd.Context()), id, args[0], value)
			if errors.Is(err, credentials.ErrInvalid) {
				return usagef("%w", err)
			}
			if err != nil {
				return err
			}
			a.stderr.printf("Stored %s for %s.\n", args[0], term.Line(id))
			return errors.Join(a.warnOfUnknownCaller(cmd.Context(), crib, id), a.warnOfUnusedSecret(args[0]))
		})
	}
	return cmd
}

// warnOfUnknownCaller points out a likely slip. It is no error, as a token may be made later.
func (a *app) warnOfUnknownCaller(ctx context.Context, crib *config.Crib, id string) error {
	if id == toolcrib.LocalCaller || id == "admin" || strings.HasPrefix(id, namedtoken.OIDCPrefix) {
		return nil
	}
	if !namedtoken.MayHold(id) {
		a.stderr.printf("No token has that name, and a caller's id is local, token:NAME or oidc:SUBJECT. "+
			"To see the ids of those who have called, run: %s\n", a.commandLine("audit", "--format", "json"))
		return nil
	}
	tokens, err := crib.Tokens().List(ctx)
	if err != nil {
		return err
	}
	var known []string
	for _, token := range tokens {
		known = append(known, token.Caller().ID)
	}
	if !slices.Contains(known, id) {
		a.stderr.printf("No token stands for %s.%s See: %s\n", term.Line(id), didYouMean(id, known), a.commandLine("tokens", "list"))
	}
	return nil
}

// warnOfUnusedSecret points out a likely slip. It is no error, as the configuration may follow.
func (a *app) warnOfUnusedSecret(name string) error {
	cfg, err := a.loadFiles(".")
	if err != nil {
		return err
	}
	if known := cfg.SecretNames(); !slices.Contains(known, name) {
		a.stderr.printf("Nothing in the configuration uses ${caller.secret.%s}.%s\n", name, didYouMean(name, known))
	}
	return nil
}

// didYouMean returns a question to put after a sentence, or "" if no known name is close.
func didYouMean(word string, known []string) string {
	if meant := nearest.Name(word, known); meant != "" {
		return " Did you mean " + term.Line(meant) + "?"
	}
	return ""
}

// callerNamed returns the caller that the user means by an id. A token's name, with or
// without its prefix, stands for whoever has that name now.
func callerNamed(cmd *cobra.Command, crib *config.Crib, id string) (string, error) {
	if id == toolcrib.LocalCaller || id == "admin" {
		return id, nil
	}
	tokens, err := crib.Tokens().List(cmd.Context())
	for _, token := range tokens {
		if token.Subject == "" && token.Name == strings.TrimPrefix(id, namedtoken.TokenPrefix) {
			return token.Caller().ID, nil
		}
	}
	return id, err
}

// howToGetOwnCredential says how the user gets the credential with which lock and doctor reach a server.
func (a *app) howToGetOwnCredential() string {
	return fmt.Sprintf(`store your own credential with "%s" or "%s"`, a.commandLine("secrets", "set", "NAME"), a.commandLine("login", "NAME"))
}

func (a *app) readSecret() (string, error) {
	if !term.IsTerminal(a.stdin) {
		value, err := textfile.Read(textfile.Stdin, a.stdin, 2*toolcrib.MaxSecretLength)
		return string(value), err
	}
	a.stderr.printf("Value (not shown): ")
	defer a.stderr.printf("\n")
	value, err := terminal.ReadPassword(int(a.stdin.Fd()))
	return string(value), err
}

func (a *app) secretsList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List secrets and connected accounts, without their values",
		Args:    cobra.NoArgs,
		Example: "  toolcrib secrets list --caller token:dana --format json",
	}
	caller := cmd.Flags().String("caller", "", "only those of the caller with this `ID`")
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withStore(cmd.Context(), func(crib *config.Crib) error {
			id, err := callerNamed(cmd, crib, *caller)
			if err != nil {
				return err
			}
			items, err := crib.Vault().List(cmd.Context(), id)
			switch {
			case err != nil:
				return err
			case *format == "json":
				return a.stdout.json(map[string][]credentials.Item{"secrets": items})
			case len(items) == 0:
				a.stderr.printf("There are no secrets in %s.\n", term.Line(crib.DB().String()))
				return nil
			}
			table := a.stdout.table("CALLER", "NAME", "KIND", "SCOPES", "UPDATED")
			for _, item := range items {
				table.Row(item.Caller, item.Name, string(item.Kind), commaList(item.Scopes), updatedOf(item))
			}
			return table.Print(a.stdout)
		})
	}
	return cmd
}

func updatedOf(item credentials.Item) string {
	switch {
	case item.Unreadable:
		return "no key opens it"
	case item.Ended:
		return "must be connected again"
	}
	return localTime(item.Updated)
}

func (a *app) secretsDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete one person's secret, or disconnect their account",
		Args:    cobra.ExactArgs(1),
		Example: "  toolcrib secrets delete jira --caller token:dana",
	}
	caller := cmd.Flags().String("caller", toolcrib.LocalCaller, "the `ID` of the caller")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := credentials.CheckName(args[0]); err != nil {
			return usagef("%w", err)
		}
		return a.withStore(cmd.Context(), func(crib *config.Crib) error {
			id, err := callerNamed(cmd, crib, *caller)
			if err != nil {
				return err
			}
			deleted := false
			for _, kind := range []credentials.Kind{credentials.Secret, credentials.Account} {
				err := crib.Vault().Delete(asOperator(cmd.Context()), id, kind, args[0])
				if errors.Is(err, credentials.ErrNotFound) {
					continue
				}
				if err != nil {
					return err
				}
				deleted = true
				a.stderr.printf("Deleted the %s %s of %s.\n", kind, args[0], term.Line(id))
			}
			if !deleted {
				return fmt.Errorf("%s has no secret or account named %s; see: %s", term.Line(id), args[0], a.commandLine("secrets", "list"))
			}
			return nil
		})
	}
	return cmd
}
