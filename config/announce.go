package config

import (
	"context"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mask"
)

// maskAnnouncements keeps a caller's own stored credentials out of the webhook and Slack.
// The Crib has masked those that were stored when the call came, and only if a source takes any.
func maskAnnouncements(_ context.Context, b *build) error {
	c := b.crib
	log := b.open.Logger
	// maskerOf returns nil if the announcement must wait for the store.
	maskerOf := func(ctx context.Context, caller string) *mask.Masker {
		secrets, err := c.vault.Secrets(ctx, caller)
		if err != nil {
			log.Warn("a waiting call has not been announced yet", "error", err)
			toolcrib.AnnounceAgain(ctx)
			return nil
		}
		own := &mask.Masker{}
		own.Add(secrets...)
		return own
	}
	if announce := b.options.OnApproval; announce != nil {
		b.options.OnApproval = func(ctx context.Context, approval toolcrib.Approval) {
			if own := maskerOf(ctx, approval.Caller.ID); own != nil {
				announce(ctx, maskApproval(approval, own))
			}
		}
	}
	if announce := b.options.OnExternal; announce != nil {
		b.options.OnExternal = func(ctx context.Context, call toolcrib.ExternalCall) {
			if own := maskerOf(ctx, call.Caller); own != nil {
				call.Input = own.JSON(call.Input)
				announce(ctx, call)
			}
		}
	}
	return nil
}

// maskApproval changes the facts in place, since each announcement has its own copy of them.
func maskApproval(approval toolcrib.Approval, own *mask.Masker) toolcrib.Approval {
	approval.Input = own.JSON(approval.Input)
	approval.Reason = own.String(approval.Reason)
	for _, values := range approval.Facts {
		for i, value := range values {
			values[i] = own.String(value)
		}
	}
	return approval
}
