package retry

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestBackoffDoublesUpToItsMaximum(t *testing.T) {
	backoff := Backoff{First: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, seconds := range []int{1, 2, 4, 5, 5} {
			ceiling := time.Duration(seconds) * time.Second
			if wait := backoff.Next(); wait < ceiling/2 || wait > ceiling {
				t.Errorf("got %v; want between %v and %v", wait, ceiling/2, ceiling)
			}
		}
		backoff.Reset()
	}
}

func TestAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
		for value, want := range map[string]time.Duration{
			"":                 0,
			"soon":             0,
			"-3":               0,
			"NaN":              0,
			"2":                2 * time.Second,
			"0.5":              500 * time.Millisecond,
			"1e30":             maxAfter,
			date(time.Minute):  time.Minute,
			date(-time.Minute): 0,
		} {
			if got := After(http.Header{"Retry-After": {value}}); got != want {
				t.Errorf("Retry-After: %s gives %v; want %v", value, got, want)
			}
		}
	})
}
