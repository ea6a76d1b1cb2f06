package mcptool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

const (
	maxPages     = 10_000
	maxListBytes = 64 << 20
	minTTL       = time.Minute
)

// Definitions are what a server lists, each as the server wrote it.
type Definitions struct {
	Capabilities json.RawMessage   `json:"capabilities,omitempty"`
	Tools        []json.RawMessage `json:"tools"`
	Prompts      []json.RawMessage `json:"prompts,omitempty"`
	Resources    []json.RawMessage `json:"resources,omitempty"`
	Templates    []json.RawMessage `json:"resourceTemplates,omitempty"`
}

// A catalog is one reading of a server's lists. It never changes.
type catalog struct {
	Definitions
	warnings []string
	ttl      time.Duration // after which to read again, if the server announces no changes
	mirrors  bool          // arguments marked x-mcp-header go into headers
	byName   map[string]json.RawMessage
	withheld map[string]string // why, by the tool's own name
}

// Definitions starts the server, even under a Lock, and returns what it lists.
// Tools that Include and Exclude leave out are missing; nothing else is judged
// or changed, so a definition may be invalid or repeated.
func (s *Server) Definitions(ctx context.Context) (*Definitions, error) {
	if s.invalid != nil {
		return nil, s.invalid
	}
	s.start()
	patience := cmp.Or(s.opts.StartTimeout, s.attemptLimit())
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	st := s.await(ctx, state.tried)
	if st.live == nil {
		return nil, errors.New(s.masker.String(fmt.Sprintf("%s: %s", s.name, s.trouble(st, patience))))
	}
	defs := st.live.Definitions
	defs.Tools = slices.DeleteFunc(slices.Clone(defs.Tools), func(def json.RawMessage) bool { return !s.chosen(nameOf(def)) })
	return &defs, nil
}

func nameOf(def json.RawMessage) string { return gjson.GetBytes(def, "name").Str }

// firstByName indexes definitions. Of repeats, the first counts.
func firstByName(defs []json.RawMessage) map[string]json.RawMessage {
	byName := make(map[string]json.RawMessage, len(defs))
	for _, def := range slices.Backward(defs) {
		byName[nameOf(def)] = def
	}
	return byName
}

// A list is one of a server's lists, being read.
type list struct {
	capability, method, key string
	into                    *[]json.RawMessage
	warning                 string
	ttl                     time.Duration
	err                     error
}

// fetch reads all lists. Only a failure to list the tools is an error.
func (s *Server) fetch(ctx context.Context, conn *mcpclient.Conn) (*catalog, error) {
	c := &catalog{Definitions: Definitions{Capabilities: conn.Capabilities}, mirrors: conn.Modern() && s.opts.URL != ""}
	lists := []*list{
		{capability: "tools", method: "tools/list", key: "tools", into: &c.Tools},
		{capability: "prompts", method: "prompts/list", key: "prompts", into: &c.Prompts},
		{capability: "resources", method: "resources/list", key: "resources", into: &c.Resources},
		{capability: "resources", method: "resources/templates/list", key: "resourceTemplates", into: &c.Templates},
	}
	// The other lists must not keep the tools waiting.
	brief, cancel := context.WithTimeout(ctx, cmp.Or(s.opts.StartTimeout, defaultStartTimeout)/2)
	defer cancel()
	var wg sync.WaitGroup
	for _, l := range lists[1:] {
		if conn.Can(l.capability) {
			wg.Go(func() { l.err = l.read(brief, conn) })
		}
	}
	tools := lists[0]
	if conn.Can("tools") || !conn.Can("prompts") && !conn.Can("resources") { // some servers declare nothing
		tools.err = tools.read(ctx, conn)
	}
	wg.Wait()
	for _, l := range lists {
		switch {
		case l.err == nil, mcpclient.Code(l.err) == mcpwire.CodeMethodNotFound:
		case l == tools:
			return nil, fmt.Errorf("%s failed: %w", l.method, l.err)
		default:
			l.warning = fmt.Sprintf("%s failed: %v", l.method, l.err)
		}
		if l.warning != "" {
			c.warnings = append(c.warnings, l.warning)
		}
		if l.ttl > 0 && !conn.Can(l.capability+".listChanged") {
			c.ttl = max(minTTL, min(l.ttl, cmp.Or(c.ttl, l.ttl)))
		}
	}
	c.byName = firstByName(c.Tools)
	c.withheld = s.withhold(c)
	return c, nil
}

// read follows the cursors to the end of the list.
func (l *list) read(ctx context.Context, conn *mcpclient.Conn) error {
	var params mcpwire.Object
	cursors := map[string]bool{}
	for size := 0; ; {
		result, err := conn.Call(ctx, l.method, params)
		if err != nil && len(cursors) == 1 && cursors[""] {
			return nil // an empty cursor is a valid one, but some servers end a list with it
		} else if err != nil {
			return err
		}
		page := gjson.ParseBytes(result)
		cursor := page.Get("nextCursor")
		repeats := cursor.Type == gjson.String && cursors[cursor.Str]
		var earlier map[string]bool
		if repeats {
			earlier = map[string]bool{}
			for _, def := range *l.into {
				earlier[identity(def)] = true
			}
			if cursor.Str != "" {
				l.warning = l.method + " returned the same cursor twice, so the list may be incomplete"
			}
		}
		for _, item := range page.Get(l.key).Array() {
			if def := json.RawMessage(item.Raw); !repeats || !earlier[identity(def)] {
				*l.into = append(*l.into, def)
			}
		}
		l.ttl = time.Duration(min(page.Get("ttlMs").Int(), 1<<40)) * time.Millisecond
		if cursor.Type != gjson.String || repeats {
			return nil
		}
		if size += len(result); size > maxListBytes || len(cursors) == maxPages {
			l.warning = fmt.Sprintf("%s was cut off at the limit of %d pages or %d MiB", l.method, maxPages, maxListBytes>>20)
			return nil
		}
		cursors[cursor.Str], params = true, mcpwire.Object{}.String("cursor", cursor.Str)
	}
}

func identity(def json.RawMessage) string { return gjson.GetBytes(def, "[name,uri,uriTemplate]").Raw }
