package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/template"
)

func buildWith(env map[string]string) *build {
	c := &Config{lookupEnv: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}}
	return c.newBuild(nil)
}

func TestExpand(t *testing.T) {
	b := buildWith(map[string]string{"A": "${B}", "B": "b", "EMPTY": ""})
	for raw, want := range map[string]string{
		"${A}/${env:B}":      "${B}/b",
		"$B $ {B} $${B}":     "$B $ {B} ${B}",
		"<${EMPTY}>":         "<>",
		"${EMPTY:-d} ${X:-}": "d ",
		`${X:-{"a":${B}}}`:   `{"a":b}`,
		"${B:-${X}}":         "b",
		"${X}":               "error: the environment variable X is not set",
		"${B":                "error: a ${ is not closed",
		"${B%x}":             "error: ${B%x} is neither",
	} {
		got, err := b.expand(text{raw: raw})
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) {
			t.Errorf("%s gives %q, want %q", raw, got, want)
		}
	}
}

func TestValuesNeverBecomePlaceholders(t *testing.T) {
	for _, value := range []string{"{id}", "{{id}}", "a{id}b{x.y}", `{"k":{id}}`, "{{end}}", "{", "}", "${id}", ""} {
		got, err := buildWith(map[string]string{"V": value}).expand(text{raw: "/${V}/{real}"}.template())
		if want := (template.Template{{Text: "/" + value + "/"}, {Name: "real"}}); err != nil || !slices.Equal(template.Parse(got), want) {
			t.Errorf("%q gives %q, %v", value, got, err)
		}
	}
	for raw, value := range map[string]string{"{${V}}": "id", "${V}}": "{id", "${V}{id}}": "{"} {
		if got, err := buildWith(map[string]string{"V": value}).expand(text{raw: raw}.template()); err == nil {
			t.Errorf("%s with %q gives %q", raw, value, got)
		}
	}
}

func TestSecrets(t *testing.T) {
	const key = "k3y-0f-the-realm"
	env := map[string]string{
		"V": key, "MY_TOKEN": key, "BASE": "https://api.example.com/v1", "DIR": os.TempDir(), "SLASH": "/Zm9vYmFyYmF6cXV4",
		"DSN":    "postgres://app:" + key + "@db.example.com/app?sslmode=verify-full",
		"RANDOM": "c29tZSByYW5kb20ga2V5MTIz", "REGION": "eu-central-1", "DB_PASSWORD": "postgres", "PROJECT_KEY": "storefront-web",
		"COMMIT_SHA": "5f3c9a1e7b2d4f6a8c0e1b3d5f7a9c2e4b6d8f0a", "HOOK": "https://example.com/T0/" + key + key,
	}
	for _, c := range []struct{ place, raw, want string }{
		{"Authorization", "Bearer ${V}", "Bearer [secret]"},
		{"Authorization", "Bearer " + key, "Bearer [secret]"},
		{"X-Api-Key", key, "[secret]"},
		{"githubToken", key, "[secret]"},
		{"X-Tenant", "${RANDOM}", "[secret]"},
		{"X-Tenant", "${MY_TOKEN}", "[secret]"},
		{"REGION", "${REGION}", "eu-central-1"},
		{"PROJECT_KEY", "${PROJECT_KEY}", "storefront-web"},
		{"REVISION", "${COMMIT_SHA}", env["COMMIT_SHA"]},
		{"PGPASSWORD", "${DB_PASSWORD}", "postgres"},
		{"Authorization", "Bearer swordfish", "Bearer [secret]"},
		{"url", "postgres://postgres:${DB_PASSWORD}@db:5432/postgres", "postgres://postgres:[secret]@db:5432/postgres"},
		{"url", "${BASE}/x?region=${REGION}", env["BASE"] + "/x?region=eu-central-1"},
		{"BLOB", "${SLASH}", "[secret]"},
		{"WEBHOOK", "${HOOK}", "[secret]"},
		{"DATABASE_URL", "${DSN}", "postgres://app:[secret]@db.example.com/app?sslmode=verify-full"},
		{"Accept", "application/json", "application/json"},
		{"API_BASE", "${BASE}", env["BASE"]},
		{"TOKEN_URL", "${BASE}", env["BASE"]},
		{"CREDENTIALS", "${DIR}/key.json", env["DIR"] + "/key.json"},
		{"LEVEL", "${UNSET:-information}", "information"},
		{"url", "${BASE}/x?q=${RANDOM}&format=complete", env["BASE"] + "/x?q=[secret]&format=complete"},
		{"url", "https://h.example.com/x?api_key=" + key, "https://h.example.com/x?api_key=[secret]"},
		{"url", "https://${V}@h.example.com/", "https://[secret]@h.example.com/"},
		{"url", "https://h.example.com/bot${MY_TOKEN}/x", "https://h.example.com/bot[secret]/x"},
		{"arg", "--token=${MY_TOKEN}", "--token=[secret]"},
		{"arg", "--name=${V}", "--name=" + key},
		{"arg", env["DSN"], "postgres://app:[secret]@db.example.com/app?sslmode=verify-full"},
	} {
		b := buildWith(env)
		expand := map[string]func(text) (string, error){"url": b.expand, "arg": b.expand}[c.place]
		if expand == nil {
			expand = func(t text) (string, error) { return b.expandNamed(c.place, t) }
		}
		value, err := expand(text{raw: c.raw})
		if got := b.masker.String(value); err != nil || got != c.want {
			t.Errorf("%s: %s is shown as %q, %v; want %q", c.place, c.raw, got, err, c.want)
		}
	}
}
