package mcpserver

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestByteBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newByteBudget()
		var held []*reservation
		expect := func(caller string, size int64, want bool) {
			t.Helper()
			r := budget.open(caller)
			held = append(held, r)
			if got := r.reserve(t.Context(), size) == nil; got != want {
				t.Errorf("%s got room for %d bytes: %v, want %v", caller, size, got, want)
			}
		}
		for _, caller := range []string{"ana", "ben"} {
			expect(caller, maxMessage, true)
			expect(caller, maxMessage, true)
			expect(caller, smallMessage+1, false)
		}
		expect("cy", maxMessage, true)
		expect("dee", smallMessage+1, false) // the server is full

		for range maxSmallBytes / smallMessage {
			expect("ana", smallMessage, true)
		}
		expect("ana", 1, false)
		expect("dee", smallMessage, true)

		first := held[0]
		held = held[1:]
		time.AfterFunc(time.Second, first.release)
		expect("dee", maxMessage, true)

		for _, r := range held {
			r.release()
		}
		if len(budget.accounts) != 0 || !budget.large.TryAcquire(maxServerBytes) {
			t.Error("not all room was given back")
		}
	})
}

func TestUnreadResponses(t *testing.T) {
	budget := newByteBudget()
	first := budget.open("ana")
	if !first.reserveResponse(2 * maxUnreadBytes) {
		t.Error("a response was refused that goes alone")
	}
	second := budget.open("ana")
	if second.reserveResponse(smallMessage + 1) {
		t.Error("a response was taken past the limit")
	}
	if !second.reserveResponse(smallMessage) || !budget.open("ben").reserveResponse(smallMessage+1) {
		t.Error("a small response, or another caller's, was refused")
	}
	first.release()
	if !second.reserveResponse(smallMessage + 1) {
		t.Error("a response was refused after the first had been read")
	}
}
