package toolcrib

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"
)

// The memory store keeps the newest audit records, up to both of these.
const (
	memoryAuditRecords = 10_000
	memoryAuditBytes   = 16 << 20
)

// NewMemoryStore returns a [Store] that lasts as long as the process. It keeps
// runs until they are deleted, and the newest 10,000 audit records or 16 MiB of
// their inputs.
func NewMemoryStore() Store { return &memoryStore{} }

type memoryStore struct {
	mu      sync.RWMutex
	records btree.Map[string, *Record]
	puts    int // since expired records were last dropped

	audit      []*AuditRecord
	auditBytes int
	seq        int64
}

func (s *memoryStore) under(prefix string) (found []Record) {
	s.records.Ascend(prefix, func(key string, r *Record) bool {
		ok := strings.HasPrefix(key, prefix)
		if ok {
			found = append(found, *r)
		}
		return ok
	})
	return found
}

func (s *memoryStore) Get(_ context.Context, prefixes ...string) ([]Record, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []Record
	for _, prefix := range prefixes {
		found = append(found, s.under(prefix)...)
	}
	slices.SortFunc(found, func(a, b Record) int { return strings.Compare(a.Key, b.Key) })
	return found, nil
}

func (s *memoryStore) Commit(_ context.Context, b *Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cond := range b.If {
		var version int64
		if r, ok := s.records.Get(cond.Key); ok {
			version = r.Version
		}
		if version != cond.Version {
			return ErrConflict
		}
	}
	for _, prefix := range b.Delete {
		for _, r := range s.under(prefix) {
			s.records.Delete(r.Key)
		}
	}
	for _, r := range b.Put {
		r.Value = slices.Clone(r.Value)
		s.records.Set(r.Key, &r)
	}
	if s.puts += len(b.Put); s.puts > 1000+s.records.Len()/2 {
		s.dropExpired()
	}
	for _, r := range b.Audit {
		s.seq++
		r.Seq = s.seq
		s.audit = append(s.audit, &r)
		s.auditBytes += len(r.Input)
	}
	for len(s.audit) > memoryAuditRecords || s.auditBytes > memoryAuditBytes {
		s.auditBytes -= len(s.audit[0].Input)
		s.audit[0], s.audit = nil, s.audit[1:]
	}
	return nil
}

func (s *memoryStore) dropExpired() {
	s.puts = 0
	now := time.Now()
	for _, r := range s.records.Values() {
		if !r.Expires.IsZero() && r.Expires.Before(now) {
			s.records.Delete(r.Key)
		}
	}
}

func (s *memoryStore) Audit(_ context.Context, q AuditQuery) ([]AuditRecord, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []AuditRecord
	for _, r := range s.audit {
		if q.matches(r) {
			found = append(found, *r)
		}
	}
	switch {
	case q.Limit <= 0 || len(found) <= q.Limit:
		return found, nil
	case q.Oldest:
		return found[:q.Limit], nil
	default:
		return found[len(found)-q.Limit:], nil
	}
}

func (q *AuditQuery) matches(r *AuditRecord) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(q.Caller, r.Caller) && is(q.Run, r.Run) && is(q.Tool, r.Tool) && is(q.Door, r.Door) &&
		is(string(q.Decision), string(r.Decision)) && is(q.Outcome, r.Outcome) &&
		!r.Time.Before(q.Since) && (q.Until.IsZero() || r.Time.Before(q.Until)) &&
		r.Seq > q.After && (q.Before == 0 || r.Seq < q.Before)
}
