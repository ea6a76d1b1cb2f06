package mcptool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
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

var errNoToolList = errors.New("tools/list failed")

// Definitions are what a server lists, each as the server wrote it.
type Definitions struct {
	Capabilities json.RawMessage `json:"capabilities,omitempty"`
	// Instructions are nil in a lock file from before they were pinned.
	Instructions *string           `json:"instructions,omitempty"`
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
}

// withToolsOf returns c with the tools that only other has. A server may add tools
// for one caller, as when asked to enable a group of them.
func (c *catalog) withToolsOf(other *catalog) *catalog {
	var added []json.RawMessage
	for name, def := range other.byName {
		if c.byName[name] == nil {
			added = append(added, def)
		}
	}
	if len(added) == 0 {
		return c
	}
	slices.SortFunc(added, func(a, b json.RawMessage) int { return strings.Compare(nameOf(a), nameOf(b)) })
	merged := *c
	merged.Tools = slices.Concat(c.Tools, added)
	merged.byName = firstByName(merged.Tools)
	return &merged
}

// Definitions starts the server, even under a Lock, and returns what it lists.
// Tools that Include and Exclude leave out are missing; nothing else is judged
// or changed, so a definition may be invalid or repeated.
func (s *Server) Definitions(ctx context.Context) (*Definitions, error) {
	if s.invalid != nil {
		return nil, s.invalid
	}
	limit := cmp.Or(s.opts.StartTimeout, s.opts.attemptLimit())
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.upstream.awaitCatalog(ctx)
	st := s.upstream.status()
	if s.upstream.personal != nil {
		st.catalog, st.err = s.upstream.ownCatalog(ctx)
	}
	if lacking, ok := errors.AsType[*CredentialError](st.err); ok {
		return nil, fmt.Errorf("%s: %w", s.name, lacking)
	}
	if st.catalog == nil {
		return nil, errors.New(s.upstream.masker.String(s.name + ": " + s.trouble(st, limit)))
	}
	defs := st.catalog.Definitions
	leftOut := func(def json.RawMessage) bool { return !s.chosen(nameOf(def)) }
	defs.Tools = slices.DeleteFunc(slices.Clone(defs.Tools), leftOut)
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

// A listReader reads one of a server's lists.
type listReader struct {
	capability, method, key string
	into                    *[]json.RawMessage
	warning                 string
	ttl                     time.Duration
	err                     error
}

// fetch reads all lists. Only a failure to list the tools is an error.
func (u *upstream) fetch(ctx context.Context, conn *mcpclient.Conn) (*catalog, error) {
	c := &catalog{
		Definitions: Definitions{Capabilities: conn.Capabilities, Instructions: new(conn.Instructions)},
		mirrors:     conn.Modern() && u.opts.URL != "",
	}
	lists := []*listReader{
		{capability: "tools", method: "tools/list", key: "tools", into: &c.Tools},
		{capability: "prompts", method: "prompts/list", key: "prompts", into: &c.Prompts},
		{capability: "resources", method: "resources/list", key: "resources", into: &c.Resources},
		{capability: "resources", method: "resources/templates/list", key: "resourceTemplates", into: &c.Templates},
	}
	// The other lists must not keep the tools waiting.
	brief, cancel := context.WithTimeout(ctx, u.opts.startTimeout()/2)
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
		// Many servers lack one of the other lists, but none that declares tools can do without theirs.
		lacksList := mcpclient.Code(l.err) == mcpwire.CodeMethodNotFound && (l != tools || !conn.Can("tools"))
		if l.err != nil && !lacksList {
			if l == tools {
				return nil, fmt.Errorf("%w: %w", errNoToolList, l.err)
			}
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
	return c, nil
}

// read follows the cursors to the end of the list.
func (l *listReader) read(ctx context.Context, conn *mcpclient.Conn) error {
	var params mcpwire.Object
	cursors := map[string]bool{}
	size := 0
	for {
		result, err := conn.Call(ctx, l.method, params)
		if err != nil && len(cursors) == 1 && cursors[""] {
			return nil // an empty cursor is a valid one, but some servers end a list with it
		}
		if err != nil {
			return err
		}
		page := gjson.ParseBytes(result)
		// Go's servers write null for an empty list.
		if list := page.Get(l.key); l.key == "tools" && !list.IsArray() && list.Raw != "null" {
			l.warning = fmt.Sprintf("the result of %s has no list of %s", l.method, l.key)
		}
		cursor := page.Get("nextCursor")
		repeats := cursor.Type == gjson.String && cursors[cursor.Str]
		if repeats && cursor.Str != "" {
			l.warning = l.method + " returned the same cursor twice, so the list may be incomplete"
		}
		l.addPage(page, repeats)
		if cursor.Type != gjson.String || repeats {
			return nil
		}
		size += len(result)
		if size > maxListBytes || len(cursors) == maxPages {
			l.warning = fmt.Sprintf("%s was cut off at the limit of %d pages or %d MiB", l.method, maxPages, maxListBytes>>20)
			return nil
		}
		cursors[cursor.Str] = true
		params = mcpwire.Object{}.String("cursor", cursor.Str)
	}
}

// addPage adds the items of a page. Of one that may repeat an earlier page, it adds only the new ones.
func (l *listReader) addPage(page gjson.Result, mayRepeat bool) {
	earlier := map[string]bool{}
	if mayRepeat {
		for _, def := range *l.into {
			earlier[identity(def)] = true
		}
	}
	for _, item := range page.Get(l.key).Array() {
		def := json.RawMessage(item.Raw)
		if !mayRepeat || !earlier[identity(def)] {
			*l.into = append(*l.into, def)
		}
	}
	l.ttl = time.Duration(min(page.Get("ttlMs").Int(), 1<<40)) * time.Millisecond
}

func identity(def json.RawMessage) string { return gjson.GetBytes(def, "[name,uri,uriTemplate]").Raw }
