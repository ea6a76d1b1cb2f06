package index

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// MaxLimit is the most records that a page may be asked for.
const MaxLimit = 1000

const (
	defaultLimit = 100
	// minExamined is how many records a page may read before it ends early, because
	// few of them pass the query's Keep.
	minExamined = 500
	// maxPageBytes ends a page of large records early.
	maxPageBytes = 32 << 20
	// readBatch is how many records are read at once. One may have many megabytes.
	readBatch = 20
)

// ErrBadQuery reports a limit or cursor that cannot be used.
var ErrBadQuery = errors.New("the query is not valid")

// A cursor is a tag and then the part of an entry's key after its list, with a dot for the slash.
var cursorForm = regexp.MustCompile(`^[0-9a-f]{4}[0-9a-f]{16}\.[\w-]{16}$`)

const tagLength = 4

// A Query asks for one page of some lists, merged by time.
type Query[T any] struct {
	Lists  []List    // no record may stand in two of them
	Since  time.Time // if set, from this time
	Until  time.Time // if set, before this time
	Oldest bool      // oldest first, in place of newest first
	Cursor string    // the next of the page before
	Limit  int       // by default 100, at most 1,000
	// Keep, if set, filters further. It costs a read of each record that it rejects.
	Keep func(T) bool
}

// A candidate is an entry that has been read.
type candidate struct {
	Record
	position string // the key without its list, by which lists are merged
}

// Page returns matching values, and the cursor of the next page if there may be
// one. A page can be short, or even empty, and still have a next.
func (x *Index[T]) Page(ctx context.Context, owner Owner, q Query[T]) (values []T, next string, err error) {
	limit := cmp.Or(q.Limit, defaultLimit)
	if limit < 1 || limit > MaxLimit {
		return nil, "", fmt.Errorf("%w: the limit is %d, and must be between 1 and %d", ErrBadQuery, limit, MaxLimit)
	}
	if q.Cursor != "" && !cursorForm.MatchString(q.Cursor) {
		return nil, "", fmt.Errorf("%w: %.60q is not a cursor that an earlier page gave", ErrBadQuery, q.Cursor)
	}
	if q.Cursor != "" && q.Cursor[:tagLength] != x.tag(q.Oldest) {
		return nil, "", fmt.Errorf("%w: the cursor is from another kind of list, or from one in the other order", ErrBadQuery)
	}
	store := owner.indexStore()
	if err := x.build(ctx, store); err != nil {
		return nil, "", err
	}
	examine := limit
	if q.Keep != nil {
		examine = max(limit, minExamined)
	}
	candidates, err := x.candidates(ctx, store, q, examine+1)
	if err != nil {
		return nil, "", err
	}
	values, examined, err := x.read(ctx, store, candidates[:min(examine, len(candidates))], q.Keep, limit)
	if err != nil {
		return nil, "", err
	}
	if examined < len(candidates) {
		next = x.tag(q.Oldest) + cursorOf(candidates[examined-1].position)
	}
	return values, next, nil
}

// All is like Page, and calls visit with the values of every page from the cursor on.
func (x *Index[T]) All(ctx context.Context, owner Owner, q Query[T], visit func(T) error) error {
	for {
		values, next, err := x.Page(ctx, owner, q)
		if err != nil {
			return err
		}
		for _, value := range values {
			if err := visit(value); err != nil {
				return err
			}
		}
		if next == "" {
			return nil
		}
		q.Cursor = next
	}
}

// tag starts the cursors of this index in one order. Anywhere else, a cursor would skip entries unnoticed.
func (x *Index[T]) tag(oldest bool) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, x.Space, oldest)))[:tagLength]
}

func cursorOf(position string) string {
	return strings.Replace(strings.TrimSuffix(position, "/"), "/", ".", 1)
}

// start returns the position after which the page begins, or "" for the very start.
// A time alone sorts just before the entries of that time.
func (q *Query[T]) start() string {
	switch {
	case q.Cursor != "":
		return strings.Replace(q.Cursor[tagLength:], ".", "/", 1) + "/"
	case q.Oldest && !q.Since.IsZero():
		return keys.Time(q.Since)
	case !q.Oldest && !q.Until.IsZero():
		return keys.Time(q.Until)
	}
	return ""
}

func (q *Query[T]) covers(position string) bool {
	return position > keys.Time(q.Since) && (q.Until.IsZero() || position < keys.Time(q.Until))
}

// candidates returns the first n entries of the merged lists.
func (x *Index[T]) candidates(ctx context.Context, store Store, q Query[T], n int) ([]candidate, error) {
	var merged []candidate
	for _, list := range q.Lists {
		page := Range{Prefix: x.prefix(list), Reverse: !q.Oldest, Limit: n}
		if start := q.start(); start != "" {
			page.After = page.Prefix + start
		}
		entries, err := store.Scan(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if position := entry.Key[len(page.Prefix):]; q.covers(position) {
				merged = append(merged, candidate{entry, position})
			}
		}
	}
	slices.SortFunc(merged, func(a, b candidate) int { return strings.Compare(a.position, b.position) })
	if !q.Oldest {
		slices.Reverse(merged)
	}
	// A record that moves between two lists while they are read can be in both.
	merged = slices.CompactFunc(merged, func(a, b candidate) bool { return a.position == b.position })
	return merged[:min(n, len(merged))], nil
}

// read returns the values of candidates, up to limit, and how many candidates that took.
func (x *Index[T]) read(ctx context.Context, store Store, candidates []candidate, keep func(T) bool, limit int) ([]T, int, error) {
	var values []T
	var examined, size int
	for batch := range slices.Chunk(candidates, readBatch) {
		records, err := readRecords(ctx, store, batch)
		if err != nil {
			return nil, 0, err
		}
		for _, c := range batch {
			examined++
			record, exists := records[string(c.Value)]
			if !exists {
				continue
			}
			value, err := x.Decode(record)
			if err != nil {
				return nil, 0, err
			}
			stillListed := slices.Contains(x.entryKeys(record.Key, x.Entries(value)), c.Key)
			if stillListed && (keep == nil || keep(value)) {
				values = append(values, value)
			}
			size += len(record.Value)
			if len(values) == limit || size > maxPageBytes {
				return values, examined, nil
			}
		}
	}
	return values, examined, nil
}

// readRecords returns the candidates' records by key. It deletes the entries of
// records that are gone, as the grants of a deleted run are.
func readRecords(ctx context.Context, store Store, candidates []candidate) (map[string]Record, error) {
	wanted := make([]string, len(candidates))
	for i, c := range candidates {
		wanted[i] = string(c.Value)
	}
	// Get takes prefixes, of which none may start another.
	slices.Sort(wanted)
	var prefixes []string
	for _, key := range wanted {
		if len(prefixes) == 0 || !strings.HasPrefix(key, prefixes[len(prefixes)-1]) {
			prefixes = append(prefixes, key)
		}
	}
	found, err := store.Get(ctx, prefixes...)
	if err != nil {
		return nil, err
	}
	records := make(map[string]Record, len(found))
	for _, record := range found {
		records[record.Key] = record
	}

	var orphans []string
	for _, c := range candidates {
		if _, exists := records[string(c.Value)]; !exists {
			orphans = append(orphans, c.Key)
		}
	}
	if len(orphans) > 0 {
		// If this fails, the next reader skips them too.
		_ = store.Commit(ctx, nil, orphans, nil)
	}
	return records, nil
}
