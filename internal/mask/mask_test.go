package mask

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/cut"
)

func TestNoPartOfASecretShowsAtACut(t *testing.T) {
	const secret = "sk-sk-sk-sk-0123456789abcdef"
	var m Masker
	m.Add(secret)
	for shown := MinLength; shown < len(secret); shown++ {
		text := cut.Short("key: "+secret+" and more", len("key: ")+shown)
		if got := m.String(text); strings.Contains(got, secret[:MinLength]) {
			t.Errorf("%q is masked as %q", text, got)
		}
		if got := m.JSON([]byte(`{"title":"` + text + `"}`)); strings.Contains(string(got), secret[:MinLength]) {
			t.Errorf("%q is masked as %s", text, got)
		}
	}
	if plain := "sk-sk-sk is how such keys start…"; m.String(plain) != plain {
		t.Errorf("%q is masked as %q", plain, m.String(plain))
	}
}

func TestEachLineOfAKeyIsMasked(t *testing.T) {
	var m Masker
	m.Add("-----BEGIN TEST KEY-----\r\nAAAAbbbbCCCCddddEEEEffff\r\nGGGGhhhhIIIIjjjjKKKKllll\r\n-----END TEST KEY-----")
	const want = "1\t-----BEGIN TEST KEY-----\n2\t[secret]\n"
	if got := m.String("1\t-----BEGIN TEST KEY-----\n2\tAAAAbbbbCCCCddddEEEEffff\n"); got != want {
		t.Errorf("got %q", got)
	}
}
