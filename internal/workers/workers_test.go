package workers

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func (p *Pool) idleCount() int {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle)
}

// In these tests, synctest fails a bubble that leaves a goroutine behind.

func TestAGoroutineIsUsedAgainAndEndsWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pool
		for range 3 {
			p.Go(func() {})
			if got := p.idleCount(); got != 1 {
				t.Fatalf("%d goroutines are idle, want 1", got)
			}
		}
		time.Sleep(maxIdle)
		if got := p.idleCount(); got != 0 {
			t.Errorf("%d goroutines are still idle", got)
		}
	})
}

func TestNoFunctionWaitsForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pool
		defer p.Close()
		const functions = 50
		for range 2 {
			var started sync.WaitGroup
			started.Add(functions)
			for range functions {
				p.Go(func() {
					started.Done()
					started.Wait()
				})
			}
			if got := p.idleCount(); got != functions {
				t.Fatalf("%d functions have returned, want %d", got, functions)
			}
		}
	})
}

func TestAGoroutineThatExitsOrOutlastsCloseIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pool
		p.Go(runtime.Goexit)
		if got := p.idleCount(); got != 0 {
			t.Fatalf("%d goroutines are idle after Goexit", got)
		}
		closed := make(chan struct{})
		p.Go(func() { <-closed })
		p.Close()
		close(closed)
		if got := p.idleCount(); got != 0 {
			t.Errorf("%d goroutines are idle after Close", got)
		}
	})
}
