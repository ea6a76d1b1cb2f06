package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
)

// loadContent writes files, among them toolcrib.yaml, into a folder whose name looks like a placeholder.
func loadContent(t *testing.T, files map[string]string) (cfg *Config, dir string) {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir = filepath.Join(t.TempDir(), "{page}")
	cribtest.Write(t, dir, files)
	cfg, err := Load([]string{filepath.Join(dir, FileName)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return cfg, dir
}

func openWithContent(t *testing.T, files map[string]string) (*Crib, string) {
	t.Helper()
	cfg, dir := loadContent(t, files)
	crib, err := cfg.Open(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { crib.Close() })
	return crib, dir
}

func TestYAMLResources(t *testing.T) {
	crib, dir := openWithContent(t, map[string]string{
		FileName: `
store: docs/state.db
resources:
  - {uri: "note://plain", text: "as {it} is, ${HOME}"}
  - {uri: "hello://{name}", text: "Hello {name}"}
  - {uri: "doc://wide", file: wide.txt}
  - {uri: "doc://{page}", file: "docs/{page}.md"}
  - {uri: "any:///{+path}", file: "./docs/{path}"}
`,
		"wide.txt": "\xff\xfeh\x00i\x00", "outside.md": "private",
		"docs/refunds.md": "30 days", "docs/returns.md": "", "docs/.env": "private", "docs/a/b.bin": "\x00\x01",
	})
	if runtime.GOOS != "windows" {
		if err := os.Symlink("../outside.md", filepath.Join(dir, "docs/route.md")); err != nil {
			t.Fatal(err)
		}
	}
	for uri, want := range map[string]string{
		"note://plain": "text/plain as {it} is, ${HOME}", "hello://a%20b": "text/plain Hello a b", "doc://wide": "text/plain hi",
		"doc://refunds": "text/markdown 30 days", "any:///a/b.bin": "application/octet-stream \x00\x01",
		"doc://..%2Foutside": "", "doc://route": "", "doc://none": "", "any:///.env": "", "any:///a": "", "any:///state.db": "",
		"any:///../outside.md": "", "any:///" + filepath.ToSlash(filepath.Dir(dir)): "",
	} {
		result, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: uri})
		got := ""
		if err == nil {
			got = result.Content[0].MIMEType + " " + result.Content[0].Text + string(result.Content[0].Data)
		} else if !strings.HasPrefix(err.Error(), "not_found") {
			t.Errorf("%s: %v", uri, err)
		}
		if got != want {
			t.Errorf("%s: got %.80q, want %q", uri, got, want)
		}
	}
	pages, _ := crib.Resource(t.Context(), "doc://{page}")
	if got, _ := pages.Complete(t.Context(), "page", "R", nil); fmt.Sprint(got) != "[refunds returns]" {
		t.Errorf("completed to %v", got)
	}
}

func TestYAMLPrompts(t *testing.T) {
	crib, _ := openWithContent(t, map[string]string{"ask.md": "Be {tone}.\r\n", FileName: `
resources: [{uri: "order://{id}", text: "Order {id}"}]
prompts:
  - name: reply
    arguments: [{name: id, required: true}, {name: tone, default: brief, values: [brief, warm]}]
    messages:
      - resource: order://{id}
      - {role: assistant, text: "Read {id}."}
      - file: ask.md
`})
	result, err := crib.GetPrompt(t.Context(), toolcrib.Fetch{Name: "reply", Args: map[string]string{"id": "a/{tone}"}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, b := range result.Content {
		got = append(got, fmt.Sprint(b.Assistant, " ", b.Text))
	}
	if want := "false Order a/{tone}|true Read a/{tone}.|false Be brief.\n"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, _ := crib.Prompts(t.Context())[0].Complete(t.Context(), "tone", "w", nil); fmt.Sprint(got) != "[warm]" {
		t.Errorf("completed to %v", got)
	}
}

func TestContentAndServeMistakes(t *testing.T) {
	for yaml, want := range map[string]string{
		`resources: [{uri: refunds, text: a}]`:                          "starts with a scheme",
		`resources: [{uri: "a://b"}]`:                                   "either text or file",
		`resources: [{uri: "a://b", file: none.md}]`:                    "no file at",
		`resources: [{uri: "a://{b}", file: "none/{b}"}]`:               "no folder at",
		`resources: [{uri: "a://{b}", text: "{c}"}]`:                    "{c} is no variable",
		`resources: [{uri: "a://b", text: a}, {uri: "a://b", text: b}]`: "another resource",
		`prompts: [{name: a, text: "{b}"}]`:                             "{b} is no argument",
		`prompts: [{name: a}]`:                                          "exactly one of",
		`serve: {hold: 5m}`:                                             "at most 45s",
		`serve: {origins: "*"}`:                                         "not an origin",
		`serve: {hosts: "https://a.example"}`:                           "not a host name",
	} {
		cfg, _ := loadContent(t, map[string]string{FileName: yaml})
		_, err := cfg.Open(t.Context(), &OpenOptions{Ephemeral: true})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, FileName+":1") {
			t.Errorf("%s: got %s, want %q with its line", yaml, got, want)
		}
	}
}

func TestTokenIsGeneratedOnceAndMasked(t *testing.T) {
	cfg, _ := loadContent(t, map[string]string{FileName: "serve: {}"})
	var tokens [8]Token
	var racing sync.WaitGroup
	for i := range tokens {
		racing.Go(func() {
			var err error
			if tokens[i], err = cfg.Token(); err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	for _, token := range tokens {
		if token.Value != tokens[0].Value || token.Identity.ClientApprovals {
			t.Errorf("got %+v and %+v", token, tokens[0])
		}
	}
	if info, err := os.Stat(tokens[0].File); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	crib, err := cfg.Open(t.Context(), &OpenOptions{Ephemeral: true})
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	if got := crib.Door("call").Mask(tokens[0].Value); got != "[secret]" {
		t.Errorf("the token is masked as %s", got)
	}
}
