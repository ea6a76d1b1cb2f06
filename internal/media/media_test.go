package media_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/media"
)

func noise(t *testing.T, w, h int) []byte {
	t.Helper()
	img := image.NewNRGBA(image.Rect(0, 0, w, h))
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	var buf bytes.Buffer
	if err := png.Encode(&buf, img); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func TestShrink(t *testing.T) {
	data := noise(t, 400, 100)
	for _, c := range []struct {
		maxSide, maxBytes, width int
		mime                     string
	}{
		{400, len(data), 400, "image/png"},
		{100, len(data), 100, "image/png"},
		{400, len(data) / 2, 400, "image/jpeg"},
		{400, 8000, 177, "image/jpeg"},
		{1, len(data), 1, "image/png"},
	} {
		out, mime, err := media.Shrink(data, c.maxSide, c.maxBytes)
		sniffed, w, h, _ := media.Image(out)
		if err != nil || mime != c.mime || sniffed != mime || w != c.width || h != max(1, w/4) || len(out) > c.maxBytes {
			t.Errorf("%+v: got %s of %d×%d in %d bytes, %v", c, mime, w, h, len(out), err)
		}
	}
	if out, _, _ := media.Shrink(data, 400, len(data)); !bytes.Equal(out, data) {
		t.Error("an image that fits was changed")
	}
}

func TestRefusals(t *testing.T) {
	var bomb bytes.Buffer
	_ = gif.Encode(&bomb, image.NewPaletted(image.Rect(0, 0, 1, 1), color.Palette{color.Black}), nil)
	binary.LittleEndian.PutUint32(bomb.Bytes()[6:], 60000<<16|60000)
	for want, data := range map[string][]byte{"can be scaled": bomb.Bytes(), "damaged": noise(t, 50, 50)[:99], "cannot be made": noise(t, 50, 50)} {
		if _, _, err := media.Shrink(data, 20, 10); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, _, _, err := media.Image([]byte("<svg/>")); !errors.Is(err, media.ErrFormat) {
		t.Errorf("SVG: %v", err)
	}
}

func TestPDF(t *testing.T) {
	const two = "%PDF-1.4\n<</Type /Pages>> <</Type /Page>> <</Type/Page/Parent 1 0 R>>\n"
	for body, want := range map[string]int{
		two + "%%EOF": 2,
		two + "<</Length 30>>\nstream\n(/Encrypt 9 0 R /Type /Page)\nendstream": 2,
		two + "<</Type /ObjStm>>":           0,
		two + "%%EOF <</Type /Page>> %%EOF": 0,
		two + "trailer <</Encrypt 9 0 R>>":  -1,
		"plain text":                        -1,
	} {
		if pages, err := media.PDF([]byte(body)); pages != max(want, 0) || (err != nil) != (want < 0) {
			t.Errorf("%q: got %d, %v", body, pages, err)
		}
	}
}
