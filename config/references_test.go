package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/toolcrib/toolcrib/config"
)

func TestSecretNames(t *testing.T) {
	path := filepath.Join(t.TempDir(), "toolcrib.yaml")
	const yaml = `
mcpServers:
  tracker:
    url: http://127.0.0.1:1/${caller.id}
    headers:
      Authorization: Bearer ${caller.secret.jira}
      X-Both: ${caller.secret.jira} ${caller.secret.bill}
      X-Text: $${caller.secret.escaped}
`
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load([]string{path}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := cfg.SecretNames(), []string{"bill", "jira"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
