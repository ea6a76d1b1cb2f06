package config

import (
	"runtime"
	"testing"
	"time"
	"weak"
)

func TestAReplacedCribIsFreed(t *testing.T) {
	path := saved(t, t.TempDir(), `
store: memory
tools: [{name: get, description: Gets., http: "http://127.0.0.1:9/x"}]
policy: [{tool: get, then: ask}]
`)
	var current *Crib
	var replaced []weak.Pointer[Crib]
	for range 3 {
		cfg, err := Load([]string{path}, nil)
		if err != nil {
			t.Fatal(err)
		}
		next, err := cfg.Open(t.Context(), &OpenOptions{Replaces: current})
		if err != nil {
			t.Fatal(err)
		}
		if current != nil {
			replaced = append(replaced, weak.Make(current))
			if err := current.Close(); err != nil {
				t.Fatal(err)
			}
		}
		current = next
	}
	defer current.Close()

	deadline := time.Now().Add(time.Minute) // goroutines of a closed Crib may still be returning
	for _, old := range replaced {
		for old.Value() != nil {
			if time.Now().After(deadline) {
				t.Fatal("a replaced Crib is still reachable")
			}
			runtime.GC()
		}
	}
}
