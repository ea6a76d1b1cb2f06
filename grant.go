package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/index"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/namedtoken"
)

// A GrantSpan says how long a [Grant] lasts.
type GrantSpan string

// The spans.
const (
	GrantRun    GrantSpan = "run"
	GrantAlways GrantSpan = "always"
)

// A Grant approves in advance one caller's calls to one tool. It lapses when the
// tool's definition changes, or when its approver's named token is revoked or expires
// and they have no other. It never lifts a denial, or covers a call after an
// identical one had an unknown outcome.
type Grant struct {
	ID      string    `json:"id"`
	Tool    string    `json:"tool"`
	Digest  string    `json:"digest"` // of the tool's definition
	Caller  string    `json:"caller"`
	Run     string    `json:"run,omitempty"` // unset means always
	By      Caller    `json:"by"`
	Created time.Time `json:"created"`
	// Lapsed is set in a list if the grant covers no call any more. A Crib that lacks
	// the tool cannot tell whether its definition has changed.
	Lapsed bool `json:"lapsed,omitempty"`
}

var grantIndex = &index.Index[stored[Grant]]{
	Space:   keys.Grant,
	Decode:  decodeIndexed[Grant],
	Entries: func(g stored[Grant]) []index.Entry { return g.value.entries() },
}

var allGrants = index.ListOf("all")

func grantsOfCaller(caller string) index.List { return index.ListOf("caller", caller) }
func grantsOfTool(tool string) index.List     { return index.ListOf("tool", tool) }
func grantsBy(approver string) index.List     { return index.ListOf("by", approver) }
func grantWithID(id string) index.List        { return index.ListOf("id", id) }

func (g *Grant) entries() []index.Entry {
	return []index.Entry{
		{List: allGrants, Time: g.Created},
		{List: grantsOfCaller(g.Caller), Time: g.Created},
		{List: grantsOfTool(g.Tool), Time: g.Created},
		{List: grantsBy(g.By.ID), Time: g.Created},
		{List: grantWithID(g.ID), Time: g.Created},
	}
}

// newGrant returns the grant that comes with an approval.
func newGrant(a *Approval, span GrantSpan) (Grant, error) {
	g := Grant{
		ID:      keys.NewID("grant_"),
		Tool:    a.Tool,
		Digest:  a.Digest,
		Caller:  a.Caller.ID,
		By:      a.DecidedBy,
		Created: a.Decided,
	}
	switch {
	case span == GrantAlways:
		return g, nil
	case span != GrantRun:
		return Grant{}, fmt.Errorf("a grant lasts for the %q or %q, not %q", GrantRun, GrantAlways, span)
	case a.Run == "":
		return Grant{}, errors.New("the call is not part of a run: allow it once, or always")
	}
	g.Run = a.Run
	return g, nil
}

func saveGrant(g Grant) Batch {
	record := newRecord(keys.Grant.Key(g.Caller, g.Run, g.Tool, g.ID), g, time.Time{})
	batch := indexBatch(grantIndex, record, nil, g.entries())
	batch.Put = append(batch.Put, record)
	batch.Audit = []AuditRecord{grantRecord(&g, "given", g.By)}
	return batch
}

// findGrant returns a grant that covers the call.
func (c *core) findGrant(ctx context.Context, grants []stored[Grant], j *judgment) (_ Grant, found bool, _ error) {
	for _, g := range grants {
		if g.value.Digest != j.entry.Digest() {
			continue
		}
		holds, err := c.consentHolds(ctx, consentOfGrant(g), j)
		if err != nil || holds {
			return g.value, holds, err
		}
	}
	return Grant{}, false, nil
}

func consentOfGrant(stored stored[Grant]) consent {
	g := stored.value
	// Format 1, whose keys have no id, kept no trace of a revoked token.
	ofFormat1 := stored.Key == keys.Grant.Key(g.Caller, g.Run, g.Tool)
	return consent{
		by:         g.By,
		given:      g.Created,
		needsToken: ofFormat1 && strings.HasPrefix(g.By.ID, namedtoken.TokenPrefix),
	}
}

// hasLapsed reports whether a grant's tool has changed, or its approver has lost their token.
func (c *Crib) hasLapsed(ctx context.Context, g stored[Grant]) (bool, error) {
	if entry := c.Tool(g.value.Tool); entry != nil && entry.Digest() != g.value.Digest {
		return true, nil
	}
	err := c.checkConsent(ctx, consentOfGrant(g), Caller{ID: g.value.Caller}, nil)
	if errors.Is(err, ErrNotApprover) {
		return true, nil
	}
	return false, err
}

// approveCovered approves the pending calls that are covered by the grant which came with
// an approval. A call that it misses still runs under the grant when it is made again.
func (c *Crib) approveCovered(ctx context.Context, id string, span GrantSpan) {
	granted, err := c.findApproval(ctx, id)
	if err == nil {
		err = c.approveLike(ctx, &granted.value, span)
	}
	if err != nil {
		c.log.Warn("the calls that a grant covers could not all be approved", "approval", id, "error", err)
	}
}

func (c *Crib) approveLike(ctx context.Context, granted *storedApproval, span GrantSpan) error {
	verdict := Verdict{By: granted.DecidedBy, Approved: true, underGrant: granted.Grant}
	waiting := index.Query[stored[storedApproval]]{
		Lists:  []index.List{ofCallerAndTool(granted.Caller.ID, granted.Tool, string(Pending))},
		Oldest: true,
	}
	return approvalIndex.All(ctx, c, waiting, func(other stored[storedApproval]) error {
		a := &other.value
		inSpan := span == GrantAlways || a.Run == granted.Run
		if !inSpan || a.Digest != granted.Digest || a.EachTime || len(a.Unknown) > 0 {
			return nil
		}
		err := c.Decide(ctx, a.ID, verdict)
		if errors.Is(err, ErrDecided) || errors.Is(err, ErrNotApprover) {
			return nil
		}
		return err
	})
}

// closeApprovalUnder returns the batch that spends the approval of a call which runs under a grant.
func closeApprovalUnder(grant Grant, approval stored[storedApproval]) Batch {
	spent := approval.value.decidedAs(Spent, Verdict{By: grant.By, underGrant: grant.ID})
	batch := saveCollected(&approval.value, spent)
	batch.If = []Condition{approval.Condition}
	return batch
}

// Revoke removes a grant. The audit trail says that the caller in ctx did it.
func (c *Crib) Revoke(ctx context.Context, id string) error {
	for {
		batch, err := c.removeGrant(ctx, id, CallerFrom(ctx))
		if err != nil {
			return err
		}
		if batch.empty() {
			return fmt.Errorf("%w or grant: %q", ErrNoApproval, id)
		}
		if err := c.store.Commit(ctx, &batch); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// removeGrant returns the batch that removes a grant. It is empty if there is none.
func (c *core) removeGrant(ctx context.Context, id string, by Caller) (Batch, error) {
	found, _, err := grantIndex.Page(ctx, c, index.Query[stored[Grant]]{Lists: []index.List{grantWithID(id)}})
	if err != nil || len(found) == 0 {
		return Batch{}, err
	}
	grant := found[0]
	batch := indexBatch(grantIndex, Record{Key: grant.Key}, grant.value.entries(), nil)
	batch.If = []Condition{grant.Condition}
	batch.Delete = append(batch.Delete, grant.Key)
	batch.Audit = []AuditRecord{grantRecord(&grant.value, "revoked", by)}

	// A grant from a store of format 1 has no id in its key. That key is therefore a prefix
	// of those of the tool's later grants, which must stay.
	under, err := c.store.Get(ctx, grant.Key)
	for _, later := range under {
		if later.Key != grant.Key {
			batch.If = append(batch.If, Condition{Key: later.Key, Version: later.Version})
			batch.Put = append(batch.Put, later)
		}
	}
	return batch, err
}
