package identity

import (
	"context"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/namedtoken"
)

// A recipient says who gets a name that has no token.
type recipient int

const (
	newPerson recipient = iota
	lastPerson
)

// generationFor returns the Generation of a token that is about to be created.
func (t *Tokens) generationFor(ctx context.Context, token *Token, ifFree recipient) (int, error) {
	if token.Subject != "" {
		return 0, nil // the issuer says who that is, and the name is only a label
	}
	existing, err := t.List(ctx)
	if err != nil {
		return 0, err
	}
	for _, other := range existing {
		if other.Name == token.Name && other.Subject == "" {
			return other.Generation, nil
		}
	}

	generation, err := t.firstUnusedGeneration(ctx, token.Name)
	if err != nil {
		return 0, err
	}
	if ifFree == lastPerson {
		generation--
	}
	if generation <= 1 {
		return 0, nil
	}
	return generation, nil
}

func (t *Tokens) firstUnusedGeneration(ctx context.Context, name string) (int, error) {
	for generation := 1; ; generation++ {
		used, err := t.wasUsed(ctx, namedtoken.CallerID(name, generation, ""))
		if err != nil || !used {
			return generation, err
		}
	}
}

// wasUsed reports whether someone has been the caller with that id. A store of
// format 1 kept no revoked tokens, so whatever else a caller leaves behind counts too.
func (t *Tokens) wasUsed(ctx context.Context, callerID string) (bool, error) {
	for _, space := range append([]keys.Space{keys.Revoked}, keys.OfRun...) {
		records, err := t.store.Scan(ctx, toolcrib.Range{Prefix: space.Key(callerID), Limit: 1})
		if err != nil || len(records) > 0 {
			return len(records) > 0, err
		}
	}
	calls, err := t.store.Audit(ctx, toolcrib.AuditQuery{Caller: callerID, Limit: 1})
	if err != nil || len(calls) > 0 {
		return len(calls) > 0, err
	}
	var granted bool
	err = t.withCrib(ctx, func(crib *toolcrib.Crib) error {
		page, err := crib.ListGrants(ctx, toolcrib.GrantQuery{By: callerID, Limit: 1})
		granted = len(page.Items) > 0
		return err
	})
	return granted, err
}
