package screen

import (
	"fmt"
	"image"
	"strings"
	"testing"
)

func TestFrameFitsAndMapsBack(t *testing.T) {
	for w := 200; w <= 4096; w += 149 {
		for h := 200; h <= 4096; h += 211 {
			f := Frame{w, h}
			shown := f.Shown()
			if max(shown.X, shown.Y) > maxSide || shown.X*shown.Y > maxPixels {
				t.Fatalf("%v is shown as %v", f, shown)
			}
			for _, p := range []image.Point{{}, shown.Div(3), shown.Sub(image.Pt(1, 1))} {
				real, err := f.Real(float64(p.X), float64(p.Y))
				part, size, viewErr := f.View([]float64{float64(p.X), float64(p.Y), float64(shown.X), float64(shown.Y)})
				if err != nil || viewErr != nil || f.Seen(real) != p || !real.In(part) || size.X > shown.X || size.Y > shown.Y {
					t.Fatalf("%v in %v: %v, %v as %v: %v %v", p, f, real, part, size, err, viewErr)
				}
			}
		}
	}
}

func TestChords(t *testing.T) {
	for text, want := range map[string]string{
		"CTRL+A": "[[Control a]]", "A": "[[A]]", "ctrl++": "[[Control +]]", "ctrl + minus": "[[Control -]]", "_": "[[_]]", "é": "[[é]]",
		"page_down Return f5": "[[PageDown] [Enter] [F5]]", " ": "[[ ]]", "hello": `no key named "hello"`,
	} {
		chords, err := Chords(text)
		names := make([][]string, len(chords))
		for i, chord := range chords {
			for _, key := range chord {
				names[i] = append(names[i], key.Name)
			}
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
