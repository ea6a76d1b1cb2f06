package mcptool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpauth"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

const (
	helperTimeout = 10 * time.Second
	maxSecrets    = 64 // that a listing names; a Crib keeps those of earlier ones
)

func (s *Server) statePath(parts ...string) string {
	if s.opts.StateDir == "" {
		return ""
	}
	return filepath.Join(s.opts.StateDir, "mcp", filepath.Join(parts...))
}

func (s *Server) prepareHTTP() {
	o := &s.opts
	s.dialer.HTTP = mcpclient.NewHTTPClient(o.HTTPClient)
	s.keepSecrets(o.OAuth.ClientSecret)
	s.auth = mcpauth.New(mcpauth.Config{
		URL: o.URL, HTTP: s.dialer.HTTP, Dir: s.statePath("tokens"),
		ClientID: o.OAuth.ClientID, ClientSecret: o.OAuth.ClientSecret, MetadataURL: o.OAuth.ClientMetadataURL,
		Scopes: o.OAuth.Scopes, CallbackPort: o.OAuth.CallbackPort, Open: o.OAuth.Open, OnSecrets: s.keepSecrets,
	})
}

// keepSecrets has credentials masked, here and by the Crib.
func (s *Server) keepSecrets(secrets ...string) {
	s.mu.Lock()
	fresh := slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" || slices.Contains(s.secrets, secret) })
	s.secrets = append(s.secrets[max(0, len(s.secrets)-maxSecrets):], fresh...)
	up := s.state.tried()
	s.mu.Unlock()
	s.masker.Add(fresh...)
	if len(fresh) > 0 && up {
		s.announce(toolcrib.Change{})
	}
}

// dial makes one connection.
func (s *Server) dial(ctx context.Context) (*mcpclient.Conn, error) {
	if s.opts.URL == "" {
		s.dialer.Legacy = s.opts.Legacy || s.oldWays.known()
		conn, err := s.dialer.Dial(ctx)
		if mcpclient.Code(err) != 0 { // a later version of it may refuse initialize
			s.oldWays.forget()
		}
		return conn, err
	}
	headers, err := s.headers(ctx)
	if err != nil {
		return nil, err
	}
	remote := &s.dialer.Remote
	remote.Header, remote.Auth = http.Header{"User-Agent": {"toolcrib"}}, nil
	for name, value := range headers {
		s.keepSecrets(httpcall.Secrets(name, value)...)
		remote.Header.Set(name, value)
	}
	if remote.Header.Get("Authorization") == "" {
		remote.Auth = s.auth
	}
	return s.dialer.Dial(ctx)
}

func (s *Server) headers(ctx context.Context) (map[string]string, error) {
	o := &s.opts
	if len(o.HeadersHelper) == 0 {
		return o.Headers, nil
	}
	helper, err := proc.Start(proc.Spec{Argv: o.HeadersHelper, Dir: o.Dir, Env: o.Env})
	if err != nil {
		return nil, err
	}
	defer helper.Kill()
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, helper.Kill)()
	_ = helper.Stdin.Close()
	out, err := io.ReadAll(io.LimitReader(helper.Stdout, 1<<20))
	if err = errors.Join(err, helper.Wait()); err != nil {
		return nil, fmt.Errorf("its headers command failed: %w: %s", err, helper.StderrTail())
	}
	headers := map[string]string{}
	maps.Copy(headers, o.Headers)
	if json.Unmarshal(out, &headers) != nil {
		return nil, errors.New("its headers command did not print a JSON object of strings")
	}
	return headers, checkHeaders(headers)
}

// Login signs in to a remote server afresh, and stores the token in StateDir for
// every Server of that URL. open shows a person the page at which to sign in.
// Login reports false if the server asks for no sign-in.
func (s *Server) Login(ctx context.Context, open func(ctx context.Context, url string) error) (signedIn bool, err error) {
	switch {
	case s.invalid != nil:
		return false, s.invalid
	case s.opts.URL == "":
		return false, fmt.Errorf("%s is a local program; only a remote server has a sign-in", s.name)
	case s.opts.StateDir == "":
		return false, errors.New("a sign-in needs Options.StateDir to keep its token")
	}
	opts := s.opts
	opts.OAuth.Open = open
	fresh := New(s.name, &opts)
	defer func() { _ = fresh.Close() }()
	fresh.auth.Forget()
	conn, _, err := fresh.connect(ctx)
	if err == nil {
		conn.Close()
		err = fresh.auth.AnswerKeptChallenge(ctx)
	}
	if err != nil {
		return false, errors.New(fresh.masker.String(s.name + ": " + err.Error()))
	}
	return fresh.auth.SignedIn(), nil
}
