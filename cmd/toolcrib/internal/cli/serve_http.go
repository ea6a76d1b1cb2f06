package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/export"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/term"
)

const (
	maxConnections = 10_000
	// streamGrace is how long clients have to take their last responses once all calls have ended.
	streamGrace = 5 * time.Second
)

func (a *app) serveHTTP(ctx context.Context, flags serveFlags) error {
	address, err := listenAddress(flags)
	if err != nil {
		return err
	}
	cfg, err := a.load()
	if err != nil {
		return err
	}
	// The port is taken first, so that one in use is reported before any server starts.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	defer listener.Close()

	a.exporters = export.Start(version(), true, a.log)
	s := a.newService(flags, ".")
	return s.run(ctx, cfg, func(e *edition) error {
		address.Port = listener.Addr().(*net.TCPAddr).Port
		if a.jsonLog { // such a log is kept, so it gets no token
			a.log.Info("Serving "+offerOf(ctx, e.crib)+".", "url", "http://"+address.String()+"/mcp", "version", version())
		} else if a.printConnecting(offerOf(ctx, e.crib), address, e.token, flags); e.pages != nil {
			e.pages.announce(ctx, e.console, address)
		}
		current := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.current.Load().handler.ServeHTTP(w, r) })
		return a.listen(ctx, listener, current, s.server.Shutdown)
	})
}

// listenAddress reads --http. A port alone is on loopback; ":PORT" is on every interface.
func listenAddress(flags serveFlags) (*net.TCPAddr, error) {
	written := flags.address
	if _, err := strconv.Atoi(written); err == nil {
		written = "127.0.0.1:" + written
	}
	address, err := net.ResolveTCPAddr("tcp", written)
	switch {
	case err != nil || written == "":
		return nil, usagef("--http %q is not an address such as 8080, localhost:8080 or 0.0.0.0:8080", flags.address)
	case flags.noAuth && !address.IP.IsLoopback():
		return nil, usagef("--no-auth is accepted only on loopback, and other machines could reach %s; use --http 127.0.0.1:%d", term.Line(written), address.Port)
	}
	return address, nil
}

// listen serves handler until ctx ends, and then drains.
func (a *app) listen(ctx context.Context, listener net.Listener, handler http.Handler, drain func(context.Context) error) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		a.say("Stopping once the calls under way have ended.")
	}
	// Every call has a deadline, so this wait needs none.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	drained := make(chan error, 1)
	go func() {
		drained <- drain(ctx)
		time.AfterFunc(streamGrace, cancel)
	}()
	if server.Shutdown(ctx) != nil {
		_ = server.Close() // it can fail only at the listener, which is closed
	}
	return errors.Join(err, <-drained)
}

// printConnecting shows the URL and what to paste into clients.
func (a *app) printConnecting(offer string, address *net.TCPAddr, token config.Token, flags serveFlags) {
	out, host := a.stderr, address.String()
	if address.IP == nil || address.IP.IsUnspecified() {
		host = "localhost:" + strconv.Itoa(address.Port)
	}
	url := "http://" + host + "/mcp"
	var b strings.Builder
	fmt.Fprintf(&b, "Serving %s at %s\n", offer, out.color.Bold(url))
	if !address.IP.IsLoopback() {
		fmt.Fprintf(&b, "%s other machines can reach this port, and HTTP is not encrypted; put TLS in front of it.\n", out.color.Yellow("warning:"))
	}
	shown, flag, headers := token.Value, "", ""
	switch {
	case flags.noAuth:
		b.WriteString("No token is asked for: any program on this machine can call the tools.\n")
	case token.Value == "":
		fmt.Fprintf(&b, "No token is shared. Clients sign in by OAuth if that is set up, or send one from: %s\n", a.commandLine("tokens", "create", "NAME"))
	case token.File == "":
		shown = "TOKEN" // whoever configured it has it, and logs need not
		b.WriteString("Token: the one in the configuration\n")
	default:
		fmt.Fprintf(&b, "Token: %s %s\n", shown, out.color.Dim("(kept in "+term.Line(token.File)+")"))
	}
	if shown != "" {
		flag = fmt.Sprintf(` --header "Authorization: Bearer %s"`, shown)
		headers = fmt.Sprintf(`, "headers": {"Authorization": "Bearer %s"}`, shown)
	}
	fmt.Fprintf(&b, "\nClaude Code:\n  claude mcp add --transport http toolcrib %s%s\n", url, flag)
	fmt.Fprintf(&b, "Cursor (under \"mcpServers\") and VS Code (under \"servers\"):\n  \"toolcrib\": {\"type\": \"http\", \"url\": %q%s}\n", url, headers)
	fmt.Fprintf(&b, "Claude Desktop, which starts a server of its own (under \"mcpServers\"):\n  \"toolcrib\": %s\n", a.stdioEntry())
	out.printf("%s", b.String())
}

// stdioEntry returns the JSON with which a client starts serve on these files.
func (a *app) stdioEntry() string {
	self, err := os.Executable()
	if err != nil {
		self = "toolcrib"
	}
	args := []string{"serve"}
	for _, path := range a.configs {
		args = append(args, "-c", path)
	}
	list, _ := jsontree.Marshal(args) // strings always encode
	return term.JSON(fmt.Sprintf(`{"command": %s, "args": %s}`, jsontree.AppendString(nil, self), list))
}

// offerOf counts what a Crib offers, as in "3 tools, 1 prompt".
func offerOf(ctx context.Context, crib *config.Crib) string {
	var parts []string
	counts := []int{len(crib.Tools(ctx)), len(crib.Resources(ctx)), len(crib.Prompts(ctx))}
	for i, noun := range []string{"tool", "resource", "prompt"} {
		if counts[i] == 1 {
			parts = append(parts, "1 "+noun)
		} else if counts[i] > 0 || i == 0 {
			parts = append(parts, fmt.Sprintf("%d %ss", counts[i], noun))
		}
	}
	return strings.Join(parts, ", ")
}
