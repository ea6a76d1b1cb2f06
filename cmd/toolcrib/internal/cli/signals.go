package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// watchSignals cancels at the first interrupt, which lets running writes finish, and
// ends the process at the second. first returns the first one, or nil.
func watchSignals(cancel func()) (first func() os.Signal) {
	// A closed pipe must fail a write, not end the process before its audit trail is flushed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	var received atomic.Value
	go func() {
		received.Store(<-interrupts)
		cancel()
		exitBySignal(<-interrupts)
	}()
	return func() os.Signal {
		sig, _ := received.Load().(os.Signal)
		return sig
	}
}

// exitBySignal ends the process by a signal. A shell stops its script only if the command
// died of the interrupt, and takes any exit status to mean that it was dealt with.
func exitBySignal(sig os.Signal) {
	signal.Reset(sig)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(sig) == nil {
		time.Sleep(time.Second) // it arrives at once, unless the process was started with it ignored
	}
	os.Exit(128 + int(sig.(syscall.Signal)))
}

// explainWait says why the command goes on after an interrupt, unless stop is called soon.
func (a *app) explainWait(ctx context.Context) (stop func()) {
	over := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-over:
		case <-time.After(time.Second):
			a.stderr.printf("\nWaiting for running calls to finish. " +
				"Interrupt again to quit now, with their outcome unknown.\n")
		}
	})
	return func() {
		unwatch()
		close(over)
	}
}
