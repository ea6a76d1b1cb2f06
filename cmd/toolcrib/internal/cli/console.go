package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"

	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/console"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/identity"
	"github.com/toolcrib/toolcrib/internal/term"
)

// A webConsole is the console on its way to being served.
type webConsole struct {
	*app
	console.Options
	token config.Token
}

// newConsole finds the console's token. Call it before the configuration is opened,
// so that a new token is masked in results.
func (a *app) newConsole(cfg *config.Config) (*webConsole, error) {
	token, err := cfg.ConsoleToken()
	return &webConsole{app: a, token: token, Options: console.Options{Token: token.Value}}, err
}

// mount adds the pages to mux and says how to open them. It returns the link that it showed.
func (c *webConsole) mount(ctx context.Context, mux *http.ServeMux, address *net.TCPAddr, crib func() *config.Crib) (url string) {
	pages := c.handler(crib)
	mux.Handle(console.Path, pages)
	return c.announce(ctx, pages, address)
}

// handler returns the pages, which named tokens open too.
func (c *webConsole) handler(crib func() *config.Crib) *console.Console {
	c.Authenticate = func(ctx context.Context, secret string) (console.Person, error) {
		token, err := crib().Tokens().Verify(ctx, secret)
		if errors.Is(err, identity.ErrInvalid) || err == nil && !token.Has(identity.Console) {
			err = console.ErrRefused
		}
		if err != nil {
			return console.Person{}, err
		}
		admin := token.Has(identity.Admin)
		return console.Person{Caller: token.Caller(), Admin: admin, NoCalls: !admin}, nil
	}
	return console.New(crib, &c.Options)
}

func (c *webConsole) announce(ctx context.Context, pages *console.Console, address *net.TCPAddr) (url string) {
	host, path, note := address.String(), console.Path, ""
	if address.IP == nil || address.IP.IsUnspecified() {
		host = "localhost:" + strconv.Itoa(address.Port)
	}
	// Whoever configured a token has it, and logs need neither it nor a way in.
	if c.token.File != "" || c.stderr.terminal {
		if link, err := pages.Link(ctx); err != nil {
			c.log.Warn("no sign-in link could be made", "error", err)
		} else {
			path, note = link, " (signs in once, within "+strconv.Itoa(int(console.LinkTTL.Minutes()))+" minutes)"
		}
	}
	url, out := "http://"+host+path, c.stderr
	shown := "the one in the configuration"
	if c.token.File != "" {
		shown = c.token.Value + out.color.Dim(" (kept in "+term.Line(c.token.File)+")")
	}
	out.printf("Console: %s%s\nConsole token: %s\n", out.color.Bold(url), out.color.Dim(note), shown)
	return url
}
