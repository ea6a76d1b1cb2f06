package toolcrib

import (
	"context"
	"errors"
)

// A MeetFunc lets a source find out what it offers the context's caller, where that takes
// the caller's own credential. It runs before anything is listed for the caller, with
// tool empty, and before a call to a tool that the caller is not offered. The source reports
// what it finds as a [Watcher] does, and the Crib then waits for its new listing.
//
// An [*Error] ends the call, and is ignored in a listing. For a name that is not the
// source's own, return nil.
type MeetFunc func(ctx context.Context, tool string) error

// A meeter is a source that has a MeetFunc.
type meeter struct {
	source *sourceState
	meet   MeetFunc
}

// meetCaller has all sources learn of the context's caller.
func (c *core) meetCaller(ctx context.Context) {
	_ = c.meetForTool(ctx, "") // a source that refuses just offers nothing
}

// meetForTool is meetCaller, and returns why a source refuses a call to tool.
func (c *core) meetForTool(ctx context.Context, tool string) (refusal *Error) {
	for _, m := range c.catalog.Load().meeters {
		if why, ok := errors.AsType[*Error](m.meet(ctx, tool)); ok && refusal == nil {
			refusal = why
		}
		c.awaitListing(m.source)
	}
	return refusal
}

// discoverTool has the sources look for a tool that the caller is not offered yet, with the
// caller's own credential. It returns a source's refusal if the tool is still missing then.
func (c *Crib) discoverTool(ctx context.Context, in *incoming) *Error {
	if len(c.catalog.Load().meeters) == 0 || in.content != nil || c.hasToolFor(&in.call) {
		return nil
	}
	refusal := c.meetForTool(ctx, in.call.Tool)
	if c.hasToolFor(&in.call) {
		return nil
	}
	return refusal
}

func (c *Crib) hasToolFor(call *Call) bool {
	entry := c.Tool(call.Tool)
	return entry != nil && !call.Caller.isLeftOutOf(entry.OnlyFor)
}

// awaitListing returns once the catalog has every change that a source has reported.
func (c *core) awaitListing(s *sourceState) {
	if s.stale.Load() && c.enter() {
		c.relist(s)
		return
	}
	s.listMu.Lock() // a listing may be under way
	defer s.listMu.Unlock()
}
