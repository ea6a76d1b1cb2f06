package credential_test

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/credential"
	"github.com/toolcrib/toolcrib/internal/mask"
)

func TestNamed(t *testing.T) {
	for _, name := range strings.Fields("GITHUB_TOKEN X-Api-Key PGPASSWORD --api-key SECRET_KEY_BASE Cookie clientSecret VAULT_SECRET_ID") {
		if !credential.Named(name) {
			t.Errorf("%s names a credential", name)
		}
	}
	for _, name := range strings.Fields("REGION PWD TOKEN_URL MAX_TOKENS JIRA_PROJECT_KEY AUTH_PROVIDER Idempotency-Key OAUTH_CLIENT_ID AUTHOR") {
		if credential.Named(name) {
			t.Errorf("%s names no credential", name)
		}
	}
}

func TestLooksLikeKey(t *testing.T) {
	for value, want := range map[string]bool{
		"sk-test-abcdefghijklmnopqrstuvwx":     true,
		"9f86d081884c7d659a2feaa0c55ad015":     true,
		"Zm9vYmFyYmF6cXV4MTIz":                 true,
		"storefront":                           false,
		"ap-southeast-2":                       false,
		"claude-sonnet-4-5-20250929":           false,
		"mycompanyproduction2024":              false,
		"123e4567-e89b-12d3-a456-426614174000": false,
		"./build/9f86d081884c7d659a2feaa0":     false,
	} {
		if got := credential.LooksLikeKey(value); got != want {
			t.Errorf("%s: got %v", value, got)
		}
	}
}

func TestAWordIsMaskedOnlyWhereItIsACredential(t *testing.T) {
	var masker mask.Masker
	masker.Add(credential.Forms("PGPASSWORD", "postgres")...)
	masker.Add(credential.Forms("X-API-Key", "development")...)
	masker.Add(credential.Forms("APP_PASSWORD", "qwhbtrelkmnavxyz")...)
	masker.Add(credential.PasswordForms("admin")...)
	for text, want := range map[string]string{
		"image: postgres, for development by the admin": "image: postgres, for development by the admin",
		"PGPASSWORD=postgres psql":                      "PGPASSWORD=[secret] psql",
		`DB_PASSWORD="postgres"`:                        `DB_PASSWORD="[secret]"`,
		"password = 'postgres'":                         "password = '[secret]'",
		`{"PGPASSWORD":"postgres"}`:                     `{"PGPASSWORD":"[secret]"}`,
		"--password postgres --user postgres":           "--password [secret] --user postgres",
		"password: postgresql":                          "password: postgresql",
		"the password postgres is weak":                 "the password postgres is weak",
		"x-api-key: development":                        "x-api-key: [secret]",
		"postgres://app:admin@db/app":                   "postgres://app:[secret]@db/app",
		"it is qwhbtrelkmnavxyz":                        "it is [secret]",
	} {
		if got := masker.String(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	const want = `{"image":"postgres","env":{"PGPASSWORD": "[secret]"},"words":["password","postgres"]}`
	if got := masker.JSON([]byte(strings.Replace(want, "[secret]", "postgres", 1))); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestMarkFields(t *testing.T) {
	const schema = `{"properties":{"cards":{"items":{"anyOf":[{"$ref":"#/$defs/card"},{"$ref":"#"}]}}},"$defs":{"card":{"properties":{"pin":true}}}}`
	marked, err := credential.MarkFields([]byte(schema), []string{"cards.pin"})
	if err != nil || !strings.Contains(string(marked), `"pin":{"writeOnly":true}`) {
		t.Errorf("got %s, %v", marked, err)
	}
	if _, err := credential.MarkFields([]byte(schema), []string{"cards.pim"}); err == nil {
		t.Error("a misspelt field passes")
	}
}
