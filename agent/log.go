package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A run is stored as a head, which is replaced at each step, and a log, which only
// grows. An entry of the log is its kind, a newline, and bytes that are sent as they are.
const (
	entrySetup      = "setup"      // the tools and system prompt: the first entry, and again if tools change
	entryMessage    = "message"    // one element of messages
	entryCheckpoint = "checkpoint" // the history starts anew; its bytes say why
	entryResult     = "result"     // with a call's index: its result, while siblings are open
	entryConnector  = "connector"  // a connector's call or result, before its reply is whole
)

// What a run does next.
const (
	nextModel = "model"
	nextTools = "tools"
)

// A head is all that changes in a run.
type head struct {
	Run
	Who     toolcrib.Caller `json:"who"`   // the run resumes as this caller
	Nonce   string          `json:"nonce"` // sets its call ids apart from any other run's
	Entries int             `json:"entries"`
	Next    string          `json:"next,omitempty"`
	Ask     ask             `json:"ask"`
	// Asked are the places in the history of the message being answered: one, or
	// several for a prompt that holds an exchange, or the summary that stands for it.
	Asked []int `json:"asked,omitempty"`

	Untrusted bool      `json:"untrusted,omitempty"`
	Replied   time.Time `json:"replied,omitzero"`
	// Open holds the server's calls that have no result yet, by the API's id.
	Open             map[string]*Call `json:"open,omitempty"`
	Sent             bool             `json:"sent,omitempty"`   // a request that runs a connector's open call has gone out
	Failed           []string         `json:"failed,omitempty"` // tools that have failed in the open turn
	Container        string           `json:"container,omitempty"`
	ContainerExpires time.Time        `json:"container_expires,omitzero"`
	Resumption       string           `json:"resumption,omitempty"`

	Tokens  int               `json:"tokens,omitempty"` // the size of the context, as last reported
	Weight  weight            `json:"weight,omitzero"`
	Editing bool              `json:"editing,omitempty"`  // the API clears old results
	NoEdits bool              `json:"no_edits,omitempty"` // the API has refused to
	TooLong bool              `json:"too_long,omitempty"` // the last request did not fit the window
	Betas   []string          `json:"betas,omitempty"`    // those that the history needs
	Added   map[string]string `json:"added,omitempty"`    // digests of the tools announced since the setup
	Frozen  bool              `json:"frozen,omitempty"`   // the API has refused such an announcement
}

// An ask is what holds for the latest message.
type ask struct {
	ID     string          `json:"id,omitempty"`
	Choice Choice          `json:"choice,omitzero"`
	Schema json.RawMessage `json:"schema,omitempty"`
	Format json.RawMessage `json:"format,omitempty"` // the part of Schema that the API enforces
	Turns  int             `json:"turns,omitempty"`  // spent against the limits
	Tokens int             `json:"tokens,omitempty"`
	Pauses int             `json:"pauses,omitempty"` // in a row
	Paused bool            `json:"paused,omitempty"` // the next reply goes on with the last
}

func (h *head) snapshot() *Run {
	run := h.Run
	run.Pending, run.schema = append([]toolcrib.Approval{}, h.Pending...), h.Ask.Schema
	return &run
}

// stop sets the status.
func (h *head) stop(status Status, reason string) { h.Status, h.Reason = status, reason }

func decode[T any](r toolcrib.Record, data []byte, into *T) error {
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("the store's record %s is damaged: %w", r.Key, err)
	}
	return nil
}

func (s *session) key(space keys.Space, segments ...string) string {
	return space.Key(append([]string{s.head.Caller, s.head.ID}, segments...)...)
}

// load reads the run, if there is one.
func (s *session) load() error {
	records, err := s.store.Get(s.ctx, s.key(keys.Lease), s.key(keys.Log), s.key(keys.Run))
	entries := 0
	for _, r := range records {
		switch {
		case err != nil:
		case keys.Lease.Holds(r.Key):
			s.lease.Version, err = r.Version, decode(r, r.Value, &s.lease.until)
		case keys.Run.Holds(r.Key):
			s.version, err = r.Version, decode(r, r.Value, &s.head)
		default:
			entries++
			kind, data, _ := bytes.Cut(r.Value, []byte{'\n'})
			if string(kind) == entrySetup {
				s.setup = new(setup)
				err = decode(r, data, s.setup)
			}
			s.apply(string(kind), data)
		}
	}
	if err == nil && (entries != s.head.Entries || entries > 0 && s.setup == nil) {
		err = fmt.Errorf("the store is damaged: run %q has %d of its %d entries", s.head.ID, entries, s.head.Entries)
	}
	s.saved = s.head.snapshot()
	return err
}

// apply brings the history in memory up to date with one entry.
func (s *session) apply(kind string, data []byte) {
	switch kind {
	case entrySetup:
	case entryCheckpoint:
		s.messages = nil
	case entryMessage:
		s.messages, s.results, s.calls, s.unkept = append(s.messages, data), nil, nil, nil
	case entryConnector:
		s.unkept = append(s.unkept, data)
	default:
		if index, err := strconv.Atoi(strings.TrimPrefix(kind, entryResult+" ")); err == nil {
			if s.results == nil {
				s.results = map[int][]byte{}
			}
			s.results[index] = data
		}
	}
}

// add appends an entry, which the next save stores.
func (s *session) add(kind string, data []byte) {
	value := slices.Concat([]byte(kind), []byte{'\n'}, data)
	s.batch.Put = append(s.batch.Put, toolcrib.Record{Key: s.key(keys.Log, fmt.Sprintf("%09d", s.head.Entries)), Version: 1, Value: value})
	s.head.Entries++
	if kind == entryMessage {
		s.head.Weight.add(data)
	}
	s.apply(kind, value[len(kind)+1:])
}

// asks reports whether message i is the one being answered, or a part of it.
func (s *session) asks(i int) bool {
	_, found := slices.BinarySearch(s.head.Asked, i)
	return found
}

// checkpoint starts the history anew with the given messages, of which asked are being answered.
func (s *session) checkpoint(why string, messages [][]byte, asked []int) {
	s.add(entryCheckpoint, []byte(why))
	s.head.Weight, s.head.Asked = weight{}, asked
	for _, m := range messages {
		s.add(entryMessage, m)
	}
	s.emit(Event{Type: EventNotice, Text: why})
}

// save stores the new entries and the head, if the lease still holds. Only a stop
// waits for the disk: a call that is not a read does so itself, and the store
// keeps the order of commits.
func (s *session) save() error {
	s.head.Updated = time.Now().UTC()
	value, err := jsontree.Marshal(&s.head)
	if err != nil {
		return err
	}
	batch := s.batch
	batch.If = []toolcrib.Condition{s.lease.Condition}
	batch.Put = append(batch.Put, toolcrib.Record{Key: s.key(keys.Run), Version: keys.NewVersion(), Value: value})
	batch.Lazy = s.head.Status == Active && !s.single
	if err = s.store.Commit(context.WithoutCancel(s.ctx), &batch); errors.Is(err, toolcrib.ErrConflict) {
		return s.busy()
	} else if err != nil {
		return fmt.Errorf("saving run %q: %w", s.head.ID, err)
	}
	s.saved, s.batch = s.head.snapshot(), toolcrib.Batch{}
	return nil
}
