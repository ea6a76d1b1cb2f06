package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/retry"
)

const (
	maxTabs    = 50
	maxChanges = 100
	maxNotes   = 10
)

// A session is one scope's browser.
type session struct {
	*devtools
	source  *source
	caller  string
	proxy   *proxy
	process *proc.Process
	dir     string
	cleanup []func()

	// Only the call that has the turn uses these.
	uploaded int64
	refs     int    // the number of the last reference; none is used twice, so a stale one cannot hit another element
	reported string // the state that the model last saw

	mu      sync.Mutex // guards the rest, and what events change in tabs
	tabs    []*tab
	active  *tab
	opened  int
	changes []change
	notes   []string
}

type change struct {
	Type     string `json:"type"`
	Tab      string `json:"tab_id,omitempty"`
	Download string `json:"download_id,omitempty"`
	URL      string `json:"url,omitempty"`
	Error    string `json:"error,omitempty"`
}

type tabState struct {
	ID     string `json:"tab_id"`
	Title  string `json:"title"`
	URL    string `json:"url"`
	Active bool   `json:"active,omitempty"`
}

// line makes a page's text one line of at most about limit bytes.
func line(text string, limit int) string {
	words := strings.FieldsFunc(
		cut.Short(text, limit),
		func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) },
	)
	return strings.Join(words, " ")
}

// note keeps a remark for the next result. The caller holds the lock.
func (s *session) note(format string, args ...any) {
	if text := "[" + line(fmt.Sprintf(format, args...), 600) + "]"; len(s.notes) < maxNotes &&
		!slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

// report adds to a result what has happened besides.
func (s *session) report(ctx context.Context, blocks ...toolcrib.Block) (toolcrib.Result, error) {
	state, changed, err := s.state(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.notes) > 0 {
		blocks = append(blocks, toolcrib.Text(strings.Join(s.notes, "\n")))
		s.notes = nil
	}
	for i := range blocks {
		blocks[i].Text = s.proxy.shown(blocks[i].Text)
	}
	if changed {
		blocks = append(blocks, state)
	}
	return toolcrib.Result{Content: blocks}, err
}

// state returns the browser_state block, and whether it has changed since the last.
func (s *session) state(ctx context.Context) (block toolcrib.Block, changed bool, err error) {
	targets, err := s.send(ctx, "", "Target.getTargets", nil)
	if err != nil {
		return block, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	tabs := []tabState{}
	text := []string{"Tabs:"}
	for _, t := range s.tabs {
		info := targets.Get(fmt.Sprintf("targetInfos.#(targetId==%q)", t.target))
		state := tabState{
			t.id,
			line(s.proxy.shown(info.Get("title").Str), 300),
			line(s.proxy.shown(info.Get("url").Str), 2000),
			t == s.active,
		}
		mark := ""
		if state.Active {
			mark = " (active)"
		}
		tabs = append(tabs, state)
		text = append(text, fmt.Sprintf("%s%s: %q %s", state.ID, mark, state.Title, state.URL))
	}
	if len(tabs) == 0 {
		text = []string{"No tabs are open."}
	}
	changes := slices.DeleteFunc(s.changes, func(c change) bool { return c.Tab != "" && s.byID(c.Tab) == nil })
	inventory := strings.Join(text, "\n")
	changed = inventory != s.reported || len(changes) > 0
	s.reported = inventory
	s.changes = nil
	for _, c := range changes {
		text = append(text, line(strings.Join([]string{c.Type + ":", c.Tab, c.URL, c.Error}, " "), 2200))
	}
	wire, err := json.Marshal(struct {
		Type    string     `json:"type"`
		Tabs    []tabState `json:"tabs"`
		Changes []change   `json:"state_changes,omitempty"`
	}{"browser_state", tabs, changes})
	return toolcrib.Block{
		Type: toolcrib.OpaqueBlock,
		Text: strings.Join(text, "\n"),
		Wire: toolcrib.Wire{Protocol: claude.Protocol, JSON: wire},
	}, changed, err
}

// byID returns a tab, or nil. The caller holds the lock.
func (s *session) byID(id string) *tab { return s.find(func(t *tab) bool { return t.id == id }) }

func (s *session) find(match func(*tab) bool) *tab {
	if i := slices.IndexFunc(s.tabs, match); i >= 0 {
		return s.tabs[i]
	}
	return nil
}

// tab returns the tab with an id, or else the active one.
func (s *session) tab(id string) (*tab, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.byID(id); t != nil {
		return t, nil
	}
	switch {
	case id != "":
		return nil, toolcrib.Errorf(toolcrib.NotFound, "There is no tab %q. list_tabs shows those that are open.", id)
	case s.active == nil:
		return nil, errNoTab
	}
	return s.active, nil
}

var errNoTab = toolcrib.Errorf(
	toolcrib.NotFound,
	"No page is open in this browser, which may be a new one. Use navigate first.",
)

// await waits until done, which runs under the lock, is true.
func (s *session) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		ok := done()
		s.mu.Unlock()
		if ok {
			return nil
		}
		if !s.Alive() {
			return errGone
		}
		if err := retry.Sleep(ctx, 5*time.Millisecond); err != nil {
			return context.Cause(ctx)
		}
	}
}

// open opens an empty tab and makes it the active one.
func (s *session) open(ctx context.Context) (t *tab, err error) {
	s.mu.Lock()
	full := len(s.tabs) >= maxTabs
	s.mu.Unlock()
	if full {
		return nil, toolcrib.Errorf(toolcrib.InvalidInput, "%d tabs are open, which is the limit. Close one first.", maxTabs)
	}
	created, err := s.send(ctx, "", "Target.createTarget", params{"url": "about:blank"})
	if err != nil {
		return nil, err
	}
	err = s.await(ctx, func() bool {
		t = s.find(func(t *tab) bool { return t.target == created.Get("targetId").Str })
		if t != nil {
			s.active = t
		}
		return t != nil
	})
	return t, err
}

func (s *session) newTab(ctx context.Context, _ *input) error {
	_, err := s.open(ctx)
	return err
}

func (s *session) switchTab(_ context.Context, in *input) error {
	t, err := s.tab(in.Tab)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && t.life.Err() == nil {
		s.active = t
	}
	return err
}

func (s *session) closeTab(_ context.Context, in *input) error {
	t, err := s.tab(in.Tab)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop(t)
	}
	return err
}

var errTabClosed = errors.New("the tab has closed")

// drop forgets a tab and closes it. The caller holds the lock.
func (s *session) drop(t *tab) {
	t.end()
	s.tabs = slices.DeleteFunc(s.tabs, func(other *tab) bool { return other == t })
	if s.active == t {
		s.active = nil
		if len(s.tabs) > 0 {
			s.active = s.tabs[len(s.tabs)-1]
		}
	}
	s.sendAsync("", "Target.closeTarget", params{"targetId": t.target})
}

// sendAsync sends a command whose answer does not matter.
func (s *session) sendAsync(session, method string, p params) {
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_, _ = s.send(ctx, session, method, p)
	}()
}
