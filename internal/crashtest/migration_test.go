//go:build unix && !race

package crashtest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/oldstore"
	"github.com/toolcrib/toolcrib/store"
)

// upgradedProject returns the project that made an old store, now with today's binary.
func upgradedProject(t *testing.T, address string) *project {
	p := newProject(t, address, string(oldstore.Script))
	config := bytes.Replace(oldstore.Config, []byte("${STORE}"), []byte(address), 1)
	check(t, os.WriteFile(p.path("toolcrib.yaml"), config, 0o644))
	return p
}

func TestOldStoreGoesOn(t *testing.T) {
	t.Parallel()
	checkOldStore(t, oldstore.SQLite(t))
}

// TestOldStoreSurvivesKills kills the first commands that open an old store, which migrate it and build its lists.
func TestOldStoreSurvivesKills(t *testing.T) {
	t.Parallel()
	start := time.Now()
	upgradedProject(t, oldstore.SQLite(t)).want(0, "approvals", "list")
	took := time.Since(start)

	address := oldstore.SQLite(t)
	p := upgradedProject(t, address)
	random := rand.New(rand.NewPCG(*seed, 0))
	const kills = 20
	for i := range kills {
		cmd := p.command([]string{"approvals", "runs"}[i%2], "list")
		check(t, cmd.Start())
		share := (float64(i) + random.Float64()) / kills // each gets a little further than the last
		time.Sleep(time.Duration(share * float64(took)))
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()         // reports the kill
	}
	checkOldStore(t, address)
}

// checkOldStore uses everything that a store of package oldstore holds.
func checkOldStore(t *testing.T, address string) {
	p := upgradedProject(t, address)
	pending := checkOldLists(t, address)
	for _, c := range []struct{ command, path, want string }{
		{"runs list", "runs.#.run", `["waiting","refused","ended"]`},
		{"runs show ended", "[text,messages.#]", `["Done.",4]`},
		{"approvals list", "approvals.#.id", `["` + pending + `"]`},
	} {
		out := p.want(0, append(strings.Fields(c.command), "--format", "json")...)
		if got := gjson.Get(out, c.path+"|@ugly").Raw; got != c.want {
			t.Errorf("%s: got %s, want %s", c.command, got, c.want)
		}
	}
	if tokens := p.want(0, "tokens", "list"); !strings.Contains(tokens, "dana") || !strings.Contains(tokens, "lee") {
		t.Errorf("the tokens are:\n%s", tokens)
	}

	p.want(0, "call", "send")                                  // under its grant
	p.want(0, "call", "append", `{"line": "gated, approved"}`) // spends its approval
	p.want(0, "approvals", "approve", pending)
	if out := p.want(0, "resume", "waiting", "--script", "script.yaml"); !strings.Contains(out, "Done.") {
		t.Errorf("the run ended with %q", out)
	}
	if p.effects("gated") != 1 || p.effects("gated, approved") != 1 || p.effects("free") != 0 {
		t.Errorf("the effects are %s", must(os.ReadFile(p.path("effects"))))
	}

	db := must(store.Open(t.Context(), address))
	defer db.Close()
	if trail := must(db.Audit(t.Context(), toolcrib.AuditQuery{})); len(trail) != oldstore.AuditRecords+3 {
		t.Errorf("after three more calls the trail has %d records", len(trail))
	}
}

// checkOldLists checks the lists of approvals and grants, and returns the id of the pending approval.
func checkOldLists(t *testing.T, address string) string {
	ctx := t.Context()
	db := must(store.Open(ctx, address))
	defer db.Close()
	crib := must(toolcrib.New(ctx, &toolcrib.Options{Store: db}))
	defer crib.Close()

	var statuses []toolcrib.ApprovalStatus
	for _, a := range must(crib.ListApprovals(ctx, toolcrib.ApprovalQuery{Oldest: true})).Items {
		statuses = append(statuses, a.Status)
	}
	want := []toolcrib.ApprovalStatus{"spent", "denied", "withdrawn", "pending", "spent", "approved", "spent", "expired"}
	mayBeDropped := time.Now().After(time.Date(2027, time.February, 1, 0, 0, 0, 0, time.UTC))
	if mayBeDropped && len(statuses) < len(want) {
		want = want[:len(want)-1]
	}
	if !slices.Equal(statuses, want) {
		t.Fatalf("the approvals are %v, want %v", statuses, want)
	}
	grants := must(crib.ListGrants(ctx, toolcrib.GrantQuery{})).Items
	if len(grants) != 2 || grants[0].Tool != "refund" || grants[1].Tool != "send" {
		t.Errorf("the grants are %+v", grants)
	}
	return must(crib.ListApprovals(ctx, toolcrib.ApprovalQuery{Status: toolcrib.Pending})).Items[0].ID
}
