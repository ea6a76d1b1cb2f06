package heartbeat

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestBeatsUntilStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var beats atomic.Int32
		h := Start(func() { beats.Add(1) })
		time.Sleep(TTL + time.Second)
		h.Stop()
		time.Sleep(TTL)
		if got := beats.Load(); got != 4 {
			t.Errorf("got %d beats; want 4", got)
		}
	})
}
