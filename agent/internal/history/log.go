package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib"
)

// An entry of the log is its kind, a newline and its data. The kinds are part of
// the store's format.
const (
	entrySetup      = "setup"      // the tools and system prompt: the first entry, and again if tools change
	entryMessage    = "message"    // one message, as it is sent
	entryNamed      = "message "   // followed by an id: a user's message or a reply
	entryKept       = "kept"       // a message that a checkpoint carries over, or its summary
	entryCheckpoint = "checkpoint" // the conversation starts anew; the data says why
	entryResult     = "result "    // followed by a call's index: its result, while other calls are open
	entryConnector  = "connector"  // a connector's call or result, before its reply is whole
)

// ErrIncomplete reports that a log lacks entries which its summary counts.
var ErrIncomplete = errors.New("entries of its log are missing")

// A Summary is what is stored beside the log, in the record of the run.
type Summary struct {
	Entries int `json:"entries"`
	// Positions is nil in a run that an earlier version stored.
	Positions *Positions        `json:"positions,omitempty"`
	Asked     []int             `json:"asked,omitempty"` // the indexes of the messages being answered
	Weight    Weight            `json:"weight,omitzero"`
	Added     map[string]string `json:"added,omitempty"`
}

// Positions says which entries loading starts from.
type Positions struct {
	Setup      int `json:"setup"`      // the last setup
	Checkpoint int `json:"checkpoint"` // the last checkpoint, or zero
}

// Summary returns what [Load] needs to read the history as it is now.
func (h *History) Summary() Summary {
	summary := Summary{
		Entries:   h.entries,
		Positions: new(h.positions),
		Weight:    h.weight,
		Added:     h.added,
	}
	for i, m := range h.messages {
		if m.asked {
			summary.Asked = append(summary.Asked, i)
		}
	}
	return summary
}

// Unsaved returns the entries that were added since [History.MarkSaved].
func (h *History) Unsaved() []toolcrib.Record {
	return h.unsaved
}

// MarkSaved notes that the unsaved entries are in the store.
func (h *History) MarkSaved() {
	h.unsaved = nil
}

func entryKey(prefix string, position int) string {
	return fmt.Sprintf("%s%09d/", prefix, position)
}

// Exists returns the condition that holds as long as the log under prefix is stored.
func Exists(prefix string) toolcrib.Condition {
	return toolcrib.Condition{Key: entryKey(prefix, 0), Version: 1}
}

func splitEntry(value []byte) (kind string, data []byte) {
	before, data, _ := bytes.Cut(value, []byte{'\n'})
	return string(before), data
}

// write adds an entry to the log.
func (h *History) write(kind string, data []byte) {
	value := slices.Concat([]byte(kind), []byte{'\n'}, data)
	h.unsaved = append(h.unsaved, toolcrib.Record{Key: entryKey(h.prefix, h.entries), Version: 1, Value: value})
	h.apply(h.entries, value)
	h.entries++
}

// apply brings the history up to date with one entry, which is new or was loaded.
func (h *History) apply(position int, value []byte) {
	kind, data := splitEntry(value)
	if strings.HasPrefix(kind, entryNamed) {
		kind = entryMessage
	}
	switch kind {
	case entrySetup:
		h.setup = data
		h.positions.Setup = position
	case entryCheckpoint:
		h.messages = nil
		h.encoded = nil
		h.positions.Checkpoint = position
	case entryMessage, entryKept:
		h.messages = append(h.messages, message{data: data})
		h.encoded = append(h.encoded, data)
		h.results = nil
		h.connector = nil
	case entryConnector:
		h.connector = append(h.connector, data)
	default:
		call, err := strconv.Atoi(strings.TrimPrefix(kind, entryResult))
		if err != nil {
			return
		}
		if h.results == nil {
			h.results = map[int][]byte{}
		}
		h.results[call] = data
	}
}

// Load reads the log under prefix from its last checkpoint, up to the end that
// summary gives. Entries that another process has added since are left out.
func Load(ctx context.Context, store toolcrib.Store, prefix string, summary Summary) (*History, error) {
	start, err := summary.start(ctx, store, prefix)
	if err != nil {
		return nil, err
	}
	h := &History{
		prefix:  prefix,
		entries: summary.Entries,
		weight:  summary.Weight,
		added:   summary.Added,
	}
	if start.Setup < start.Checkpoint {
		if err := h.read(ctx, store, start.Setup, start.Setup+1); err != nil {
			return nil, err
		}
	}
	if err := h.read(ctx, store, start.Checkpoint, summary.Entries); err != nil {
		return nil, err
	}
	if h.setup == nil {
		return nil, ErrIncomplete
	}
	for i := range h.messages {
		h.messages[i].asked = slices.Contains(summary.Asked, i)
	}
	return h, nil
}

// LoadSetup is like [Load], and reads only the last setup.
func LoadSetup(ctx context.Context, store toolcrib.Store, prefix string, summary Summary) ([]byte, error) {
	start, err := summary.start(ctx, store, prefix)
	if err != nil {
		return nil, err
	}
	h := New(prefix)
	err = h.read(ctx, store, start.Setup, start.Setup+1)
	return h.setup, err
}

// start returns the positions that loading starts from.
func (s Summary) start(ctx context.Context, store toolcrib.Store, prefix string) (Positions, error) {
	if s.Positions != nil {
		return *s.Positions, nil
	}
	return findPositions(ctx, store, prefix, s.Entries)
}

// read applies the stored entries from position start up to, but not including, end.
func (h *History) read(ctx context.Context, store toolcrib.Store, start, end int) error {
	if start >= end {
		return ErrIncomplete
	}
	page := toolcrib.Range{Prefix: h.prefix, Limit: end - start}
	if start > 0 {
		page.After = entryKey(h.prefix, start-1)
	}
	records, err := store.Scan(ctx, page)
	if err != nil {
		return err
	}
	if len(records) != page.Limit || records[len(records)-1].Key != entryKey(h.prefix, end-1) {
		return ErrIncomplete
	}
	for i, record := range records {
		h.apply(start+i, record.Value)
	}
	return nil
}

// searchPage is small because one entry can hold megabytes.
const searchPage = 8

// findPositions searches a log backwards for its last setup and checkpoint. It
// may have to read the whole log, but holds only one page of it at a time.
func findPositions(ctx context.Context, store toolcrib.Store, prefix string, entries int) (Positions, error) {
	// Entry 0 is always a setup, so zero serves both as "not found yet" and as the answer.
	var found Positions
	position := entries
	for position > 0 && (found.Setup == 0 || found.Checkpoint == 0) {
		page := toolcrib.Range{Prefix: prefix, Reverse: true, After: entryKey(prefix, position), Limit: searchPage}
		records, err := store.Scan(ctx, page)
		if err != nil {
			return Positions{}, err
		}
		if len(records) == 0 {
			return Positions{}, ErrIncomplete
		}
		for _, record := range records {
			position--
			if record.Key != entryKey(prefix, position) {
				return Positions{}, ErrIncomplete
			}
			switch kind, _ := splitEntry(record.Value); kind {
			case entrySetup:
				found.Setup = max(found.Setup, position)
			case entryCheckpoint:
				found.Checkpoint = max(found.Checkpoint, position)
			}
		}
	}
	return found, nil
}
