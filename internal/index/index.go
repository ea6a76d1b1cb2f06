// Package index lists the records of a store a page at a time, at a cost that
// does not grow with their number.
//
// A record stands in any number of lists, such as "the pending approvals of this
// caller", each sorted by time. For each list it has one small entry in the store,
// whose value is the record's key:
//
//	index/NAME/LIST/TIME/RECORD/
//
// Whoever writes a record writes its entries in the same batch: see [Index.Update].
// Records from before the index existed get theirs when it is first read.
package index

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// An Index describes the lists of the records in one space, whose values are Ts.
type Index[T any] struct {
	Space keys.Space
	// Decode reads a record.
	Decode func(Record) (T, error)
	// Entries returns the lists that a value stands in. It must depend on nothing
	// but the value, and is part of the store's format.
	Entries func(T) []Entry
}

// An Entry is the place of a record in one list.
type Entry struct {
	List List
	Time time.Time
}

// A List names one list of an index.
type List string

// ListOf returns the list that the words name, such as "caller", "dana", "pending".
func ListOf(words ...string) List {
	var joined []byte
	for _, word := range words {
		joined = strconv.AppendQuote(joined, word)
	}
	return List(digest(joined))
}

// digest keeps keys short, however long the ids in them are.
func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

func (x *Index[T]) prefix(list List) string {
	return keys.Index.Key(string(x.Space), string(list))
}

func (x *Index[T]) entryKeys(recordKey string, entries []Entry) []string {
	record := digest([]byte(recordKey))
	entryKeys := make([]string, len(entries))
	for i, entry := range entries {
		entryKeys[i] = x.prefix(entry.List) + keys.Time(entry.Time) + "/" + record + "/"
	}
	return entryKeys
}

// Update returns what must be deleted and put when a record's entries change from
// before to after. The entries expire with the record. A new record has no entries
// before, and a deleted one has none after.
func (x *Index[T]) Update(record Record, before, after []Entry) (remove []string, put []Record) {
	oldKeys := x.entryKeys(record.Key, before)
	newKeys := x.entryKeys(record.Key, after)
	for _, key := range oldKeys {
		if !slices.Contains(newKeys, key) {
			remove = append(remove, key)
		}
	}
	for _, key := range newKeys {
		if !slices.Contains(oldKeys, key) {
			put = append(put, Record{Key: key, Version: 1, Value: []byte(record.Key), Expires: record.Expires})
		}
	}
	return remove, put
}

// Count returns the number of records in a list, up to limit, without reading them.
func (x *Index[T]) Count(ctx context.Context, owner Owner, list List, limit int) (int, error) {
	entries, err := owner.indexStore().Scan(ctx, Range{Prefix: x.prefix(list), Limit: limit})
	return len(entries), err
}
