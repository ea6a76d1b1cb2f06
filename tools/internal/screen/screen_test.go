package screen

import (
	"context"
	"fmt"
	"image"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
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

type fake struct{ dead atomic.Bool }

func (f *fake) Alive() bool { return !f.dead.Load() }
func (f *fake) Close()      { f.dead.Store(true) }

func TestPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &Pool[*fake]{What: "screen", Max: 2, Idle: time.Hour, Start: func(context.Context) (*fake, error) { return &fake{}, nil }}
		use := func(run, wantErr string, d time.Duration) (got *fake) {
			t.Helper()
			_, err := pool.Use(t.Context(), toolcrib.Scope{Run: run}, func(f *fake) (toolcrib.Result, error) {
				got = f
				time.Sleep(d)
				return toolcrib.Result{}, nil
			})
			if (err == nil) != (wantErr == "") || !strings.Contains(fmt.Sprint(err), wantErr) {
				t.Errorf("%s: %v, want %q", run, err, wantErr)
			}
			synctest.Wait()
			return got
		}
		a, b := use("a", "", time.Second), use("b", "", time.Second)
		if a == b || use("a", "", time.Second) != a {
			t.Error("a scope must keep one session of its own")
		}
		c := use("c", "", time.Second)
		use("b", "make room", 0)
		a.Close()
		use("a", "has ended", 0)
		if a = use("a", "", 2*time.Hour); b.Alive() || c.Alive() || !a.Alive() {
			t.Error("exactly the sessions that were not in use must have ended")
		}
		use("c", "idle", 0)
		pool.CloseScope(toolcrib.Scope{Run: "a"})
		last := use("a", "", 0)
		_ = pool.Close()
		if use("a", "closed", 0); a.Alive() || last.Alive() {
			t.Error("a session outlived its scope or the pool")
		}
	})
}
