package store

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/keyring"
)

const (
	keyPurpose = "audit"
	adoptRows  = 512 // the most records that one transaction adopts
)

// ErrSeal reports a chain that this process cannot vouch for.
var ErrSeal = errors.New("the audit trail's seal cannot be confirmed")

// A head is the end of the chain. Links need no key, so anyone could make new ones for
// altered records. The seal is what they could not make, and it covers every link.
type head struct {
	begun bool
	seq   int64
	link  hash
	gaps  hash // see gapsDigest
	keyID string
	seal  []byte
}

const (
	selectHead = `SELECT format, seq, sealed, chained, link, gaps, coalesce(key_id, ''), seal FROM toolcrib_meta`
	updateHead = `UPDATE toolcrib_meta SET chained = $1, link = $2, gaps = $3, key_id = $4, seal = $5`
)

// scanHead reads the row of selectHead.
func scanHead(e engine, scan func(into ...any) error) (meta, head, error) {
	var m meta
	var h head
	var chained sql.NullInt64
	var link, gaps []byte
	if err := scan(&m.format, &m.seq, &m.sealed, &chained, &link, &gaps, &h.keyID, &h.seal); err != nil {
		return meta{}, head{}, err
	}
	h.begun = chained.Valid
	h.seq = chained.Int64
	h.link = asHash(link)
	h.gaps = asHash(gaps)
	return m, h, checkFormat(m.format, e) // a newer process may have upgraded the store
}

func readHead(ctx context.Context, q querier, e engine) (meta, head, error) {
	return scanHead(e, q.QueryRowContext(ctx, selectHead).Scan)
}

// extend moves the head past a record, and returns that record's link.
func (h *head) extend(seq, adopted int64, digest hash) []byte {
	link := nextLink(h.link, seq, adopted, digest)
	h.seq = seq
	h.link = link
	return link[:]
}

func (h *head) sealWith(key keyring.Key) []byte {
	return sign(key, "head", binary.BigEndian.AppendUint64(nil, uint64(h.seq)), h.link[:], h.gaps[:])
}

// sealedArgs returns the arguments of updateHead.
func (h *head) sealedArgs(key keyring.Key) []any {
	return []any{h.seq, h.link[:], h.gaps[:], key.ID, h.sealWith(key)}
}

func (h *head) write(ctx context.Context, tx *sql.Tx, key keyring.Key) error {
	_, err := tx.ExecContext(ctx, updateHead, h.sealedArgs(key)...)
	return err
}

// sign takes parts of fixed sizes.
func sign(key keyring.Key, what string, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, key.Bytes)
	mac.Write([]byte(what))
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// chainKeys holds the keys that [DB.Chain] was given, if any.
type chainKeys struct{ ring atomic.Pointer[keyring.Ring] }

func (k *chainKeys) current() (keyring.Key, error) {
	ring := k.ring.Load()
	if ring == nil {
		return keyring.Key{}, fmt.Errorf("%w: the store was given no key; see DB.Chain", ErrSeal)
	}
	key, err := ring.Current(keyPurpose)
	if err != nil {
		return keyring.Key{}, fmt.Errorf("%w: %w", ErrSeal, err)
	}
	return key, nil
}

// keyFor checks a head's seal, and returns the key for the next one. To seal a head that
// was not checked would vouch for whatever had been done to it.
func (k *chainKeys) keyFor(h *head) (keyring.Key, error) {
	key, err := k.current()
	if err != nil {
		return keyring.Key{}, err
	}
	if !h.begun {
		return keyring.Key{}, fmt.Errorf("%w: there is none", ErrSeal)
	}
	used, err := k.ring.Load().Lookup(keyPurpose, h.keyID)
	if err != nil {
		return keyring.Key{}, fmt.Errorf("%w: it was made with the key %.16q, which this process lacks", ErrSeal, h.keyID)
	}
	if !hmac.Equal(h.sealWith(used), h.seal) {
		return keyring.Key{}, fmt.Errorf("%w: the head of the chain was altered", ErrSeal)
	}
	return key, nil
}

// tag shows that a record was written with the key. It is empty if there is none.
func (k *chainKeys) tag(digest hash) string {
	key, err := k.current()
	if err != nil {
		return ""
	}
	return tagWith(key, digest)
}

func tagWith(key keyring.Key, digest hash) string {
	return fmt.Sprintf("%s:%x", key.ID, sign(key, "record", digest[:]))
}

func (k *chainKeys) isTagOf(digest hash, tag string) bool {
	id, _, tagged := strings.Cut(tag, ":")
	if !tagged {
		return false
	}
	key, err := k.ring.Load().Lookup(keyPurpose, id)
	return err == nil && hmac.Equal([]byte(tagWith(key, digest)), []byte(tag))
}

// Chain links each audit record to those before it, under a key of ring, so that
// [DB.Verify] finds any change. Call it before the first commit, in every process that
// shares the store. The first call ever also takes in the records that are already there.
//
// An [ErrSeal] says that the chain was made with another key, or was altered. The store
// works all the same, but this process's records are not chained.
func (db *DB) Chain(ctx context.Context, ring *keyring.Ring) error {
	db.keys.ring.Store(ring)
	current, err := db.keys.current()
	if err != nil {
		return db.explain(err)
	}
	m, h, err := db.currentHead(ctx)
	if err != nil {
		return db.explain(err)
	}
	if h.begun {
		if _, err := db.keys.keyFor(&h); err != nil {
			return db.explain(err)
		}
		if h.keyID == current.ID {
			return db.explain(db.finishUpgrade(ctx, m, &h))
		}
	}
	// The chain begins, or passes to a new key, so that the old one can be dropped.
	err = db.engine.maintain(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, h, err := readHead(ctx, tx, db.engine)
		if err != nil {
			return err
		}
		if !h.begun {
			if err := checkNeverChained(ctx, tx); err != nil {
				return err
			}
			return firstHead().write(ctx, tx, current)
		}
		if _, err := db.keys.keyFor(&h); err != nil {
			return err
		}
		return h.write(ctx, tx, current)
	})
	if err != nil {
		return db.explain(err)
	}
	return db.explain(db.adoptAll(ctx))
}

// finishUpgrade goes on taking in the records of format 1, if the process that began it was
// stopped or is still at it. Other records that are not chained are left for [DB.Verify] to report.
func (db *DB) finishUpgrade(ctx context.Context, m meta, h *head) error {
	if h.seq >= m.seq {
		return nil
	}
	// These are the records on both sides of the chain's end.
	rows, err := read(ctx, db.engine, scanLinked, selectLinked+`WHERE seq >= $1 ORDER BY seq LIMIT 2`, h.seq)
	if err != nil {
		return err
	}
	for _, row := range rows {
		// Another process may have adopted the next record since the head was read.
		isOfUpgrade := row.adopted != 0 || row.seq > h.seq && row.isFormat1()
		if !isOfUpgrade {
			return nil
		}
	}
	return db.adoptAll(ctx)
}

// isFormat1 reports whether a record that is not chained was written by format 1, which had no salt.
func (r *linkedRow) isFormat1() bool {
	return !r.isErased() && strings.HasSuffix(r.record, "}") && !strings.Contains(r.record, `,"salt":"`)
}

func firstHead() *head { return &head{gaps: gapsDigest(nil)} }

// checkNeverChained refuses a trail whose head was removed. To begin its chain anew would vouch for any change to it.
func checkNeverChained(ctx context.Context, tx *sql.Tx) error {
	const statement = `SELECT length(coalesce(key_id, '')) > 0 OR EXISTS (SELECT 1 FROM toolcrib_gaps)
		OR EXISTS (SELECT 1 FROM toolcrib_audit WHERE length(link) > 0) FROM toolcrib_meta`
	var wasChained bool
	if err := tx.QueryRowContext(ctx, statement).Scan(&wasChained); err != nil {
		return err
	}
	if wasChained {
		return fmt.Errorf("%w: the head of the chain was removed", ErrSeal)
	}
	return nil
}

func (db *DB) currentHead(ctx context.Context) (m meta, h head, err error) {
	err = db.engine.retrier().do(ctx, func(ctx context.Context, _ *watchdog) (err error) {
		m, h, err = readHead(ctx, db.sql, db.engine)
		return err
	})
	return m, h, err
}

// Reseal puts the chain under this process's key, whichever key had it. It is for a key
// that was lost. A change that was made together with all later links can no longer be
// found afterwards, except by a head that was kept elsewhere. So the trail records it.
func (db *DB) Reseal(ctx context.Context) error {
	key, err := db.keys.current()
	if err != nil {
		return db.explain(err)
	}
	// The event comes first, so that no crash leaves a new seal without it.
	event := toolcrib.EventReseal.Record(toolcrib.CallerFrom(ctx), map[string]string{"key": key.ID})
	if err := db.Commit(ctx, &toolcrib.Batch{Audit: []toolcrib.AuditRecord{event}}); err != nil {
		return err
	}
	err = db.engine.maintain(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, h, err := readHead(ctx, tx, db.engine)
		if err != nil {
			return err
		}
		if !h.begun {
			return firstHead().write(ctx, tx, key)
		}
		return h.write(ctx, tx, key)
	})
	if err != nil {
		return db.explain(err)
	}
	return db.explain(db.adoptAll(ctx))
}

// adoptAll chains the records that were written without the key, if this process can.
func (db *DB) adoptAll(ctx context.Context) error {
	if err := db.engine.sequence(ctx, &db.keys); err != nil {
		return err
	}
	for {
		m, h, err := db.currentHead(ctx)
		if err != nil || !db.keys.canAdopt(m, &h) {
			return err
		}
		if err := db.engine.maintain(ctx, db.adopt); err != nil {
			return err
		}
	}
}

func (k *chainKeys) canAdopt(m meta, h *head) bool {
	if h.seq >= m.seq {
		return false
	}
	_, err := k.keyFor(h)
	return err == nil
}

// adopt chains the oldest records that are not chained. Their links say that they came late.
func (db *DB) adopt(ctx context.Context, tx *sql.Tx) error {
	m, h, err := readHead(ctx, tx, db.engine)
	if err != nil || h.seq >= m.seq {
		return err
	}
	key, err := db.keys.keyFor(&h)
	if err != nil {
		return err
	}
	rows, err := queryAll(ctx, tx, scanLinked, selectLinked+`WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3`,
		h.seq, m.seq, adoptRows)
	if err != nil {
		return err
	}
	now := time.Now().UnixNano()
	updates := make([][]any, len(rows))
	for i, row := range rows {
		if row.isFormat1() {
			row.record = withSalt([]byte(row.record))
		}
		updates[i] = []any{row.seq, row.record, h.extend(row.seq, now, row.digest()), now}
	}
	if err := db.updateAudit(ctx, tx, []column{{"record", "TEXT"}, {"link", "{bytes}"}, {"adopted", "{int64}"}}, updates); err != nil {
		return err
	}
	if len(rows) < adoptRows {
		h.seq = m.seq // the last numbers may be those of records that were pruned before
	}
	return h.write(ctx, tx, key)
}

// A column has a type as the migrations write it.
type column struct{ name, sqlType string }

// updateAudit sets columns of audit records in one statement. Each row has a seq, and then a value for each column.
func (db *DB) updateAudit(ctx context.Context, tx *sql.Tx, columns []column, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	types := []string{"{int64}"}
	var assignments []string
	for i, c := range columns {
		types = append(types, c.sqlType)
		assignments = append(assignments, fmt.Sprintf("%s = changed.column%d", c.name, i+2))
	}
	values, args := db.engine.values(types, rows)
	statement := `UPDATE toolcrib_audit SET ` + strings.Join(assignments, ", ") +
		` FROM (` + values + `) AS changed WHERE toolcrib_audit.seq = changed.column1`
	_, err := tx.ExecContext(ctx, statement, args...)
	return err
}
