package console_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/console"
	"github.com/toolcrib/toolcrib/internal/cribtest"
)

const adminToken = "the-token-of-the-admin"

// A site is a console on loopback, whose people sign in with "token-" and their name.
type site struct {
	t       *testing.T
	dir     string
	crib    *config.Crib
	server  *httptest.Server
	revoked sync.Map // of names
}

func newSite(t *testing.T, yaml string, sources ...toolcrib.Source) *site {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	cribtest.Write(t, dir, map[string]string{"toolcrib.yaml": yaml})
	t.Chdir(dir)
	return (&site{t: t, dir: dir}).replica(sources...)
}

// replica starts another console on the same configuration.
func (s *site) replica(sources ...toolcrib.Source) *site {
	s.t.Helper()
	r := &site{t: s.t, dir: s.dir}
	cfg, err := config.Load([]string{"toolcrib.yaml"}, nil)
	must(s.t, err)
	r.crib, err = cfg.Open(s.t.Context(), &config.OpenOptions{Sources: sources, Logger: slog.New(slog.NewTextHandler(s.t.Output(), nil))})
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, r.crib.Close()) })
	r.server = httptest.NewServer(console.New(func() *config.Crib { return r.crib }, &console.Options{Token: adminToken, Authenticate: r.authenticate}))
	s.t.Cleanup(r.server.Close)
	return r
}

func (s *site) authenticate(_ context.Context, secret string) (console.Person, error) {
	name, ok := strings.CutPrefix(secret, "token-")
	if _, revoked := s.revoked.Load(name); !ok || revoked {
		return console.Person{}, console.ErrRefused
	}
	person := console.Person{Caller: toolcrib.Caller{ID: name}, NoCalls: name == "viewer"}
	if name == "dana" {
		person.Groups = []string{"finance"}
	}
	return person, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) as(caller string) context.Context {
	return toolcrib.WithCaller(s.t.Context(), toolcrib.Caller{ID: caller})
}

func (s *site) call(caller, tool, input string) toolcrib.Result {
	s.t.Helper()
	result, err := s.crib.Dispatch(s.as(caller), toolcrib.Call{Tool: tool, Input: []byte(input), Door: "mcp"})
	must(s.t, err)
	return result
}

// ask makes a call that must wait, and returns the page of its approval.
func (s *site) ask(caller, tool, input string) string {
	s.t.Helper()
	result := s.call(caller, tool, input)
	if result.Pending == nil {
		s.t.Fatalf("%s did not wait: %s", tool, result.Text())
	}
	return "approvals/" + result.Pending.ID
}

func (s *site) approval(page string) toolcrib.Approval {
	s.t.Helper()
	a, err := s.crib.Approval(s.t.Context(), strings.TrimPrefix(page, "approvals/"))
	must(s.t, err)
	return a
}

func (s *site) run(caller, id, prompt string, turns ...claudetest.Turn) *agent.Run {
	s.t.Helper()
	run, err := agent.New(claudetest.New(s.t, turns...).Client(), s.crib.Crib, nil).Send(s.as(caller), id, prompt)
	must(s.t, err)
	return run
}

// A visitor is a browser without scripts.
type visitor struct {
	*site
	client *http.Client
}

func (s *site) stranger() visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{s, &http.Client{Jar: jar}}
}

func (s *site) signIn(token string) visitor {
	s.t.Helper()
	v := s.stranger()
	v.post("sign-in", "token", token).is(http.StatusOK)
	return v
}

type reply struct {
	*http.Response
	t    *testing.T
	text string
}

func (v visitor) do(method, page string, form url.Values, headers ...string) reply {
	v.t.Helper()
	req, err := http.NewRequestWithContext(v.t.Context(), method, v.server.URL+console.Path+page, strings.NewReader(form.Encode()))
	must(v.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	response, err := v.client.Do(req)
	must(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	return reply{response, v.t, string(body)}
}

func (v visitor) get(page string, headers ...string) reply {
	v.t.Helper()
	return v.do(http.MethodGet, page, nil, headers...)
}

func (v visitor) post(page string, pairs ...string) reply {
	v.t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return v.do(http.MethodPost, page, form)
}

// is checks the status, and that the page holds each of texts.
func (r reply) is(status int, texts ...string) reply {
	r.t.Helper()
	_, main, _ := strings.Cut(r.text, "<main")
	if r.StatusCode != status {
		r.t.Fatalf("%s: status %d, want %d\n%.3000s", r.Request.URL.Path, r.StatusCode, status, main)
	}
	for _, text := range texts {
		if !strings.Contains(r.text, text) {
			r.t.Errorf("%s lacks %q\n%.3000s", r.Request.URL.Path, text, main)
		}
	}
	return r
}

func (r reply) lacks(texts ...string) reply {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.text, text) {
			r.t.Errorf("%s holds %q", r.Request.URL.Path, text)
		}
	}
	return r
}
