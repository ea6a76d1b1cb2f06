package pool

import (
	"context"

	"github.com/toolcrib/toolcrib"
)

// leaseKey is the context key of one call's lease from one pool.
type leaseKey[T Instance] struct {
	pool  *Pool[T]
	owner toolcrib.Scope
}

// AcquireForCall is a [toolcrib.AcquireFunc] for a tool whose instances belong
// to the scopes of its calls. The handler gets the lease from [Pool.Use].
func (p *Pool[T]) AcquireForCall(ctx context.Context, call *toolcrib.Call) (context.Context, func(), error) {
	lease, err := p.Acquire(ctx, call.Scope())
	if err != nil {
		return nil, nil, err
	}
	return context.WithValue(ctx, leaseKey[T]{p, call.Scope()}, lease), lease.Release, nil
}

// Use runs do with the call's lease. It acquires one if [Pool.AcquireForCall]
// has not, as when a program calls the handler from a tool of its own.
func (p *Pool[T]) Use(
	ctx context.Context, call *toolcrib.Call, do func(*Lease[T]) (toolcrib.Result, error),
) (toolcrib.Result, error) {
	if lease, ok := ctx.Value(leaseKey[T]{p, call.Scope()}).(*Lease[T]); ok {
		return do(lease)
	}
	lease, err := p.Acquire(ctx, call.Scope())
	if err != nil {
		return toolcrib.Result{}, err
	}
	defer lease.Release()
	return do(lease)
}
