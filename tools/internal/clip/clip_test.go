package clip_test

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/tools/internal/clip"
)

// Output that is full of a secret shrinks when it is masked, and is cut inside one at nearly every offset.
func TestNoPartOfASecretShowsAtACut(t *testing.T) {
	const secret = "0123456789012345678901234567890123456789-"
	const limit = 8 << 10
	mask := func(text string) string { return strings.ReplaceAll(text, secret, "[secret]") }
	for _, filler := range []string{secret, secret + strings.Repeat("x", 300)} {
		for shift := range len(filler) {
			pad := strings.Repeat("x", shift)
			text := pad + strings.Repeat(filler, 40<<10/len(filler)) + pad
			var tail clip.Tail
			_, _ = tail.Write([]byte(text))
			shown := clip.Head(text[:limit+clip.Margin], limit, mask) + tail.Text(mask)
			if strings.ContainsAny(shown, secret) {
				t.Fatalf("with a shift of %d, part of the secret shows", shift)
			}
		}
	}
}

func TestShortOutputIsWhole(t *testing.T) {
	var tail clip.Tail
	_, _ = tail.Write([]byte("no such file\n"))
	if got := tail.Text(strings.Clone) + clip.Head("; sorry", 100, strings.Clone); got != "no such file; sorry" {
		t.Errorf("got %q", got)
	}
}
