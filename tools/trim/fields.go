package trim

import (
	"errors"
	"fmt"

	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/glob"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A field is a path of keys with dots between them, or "" for a whole value.
type field string

// parseEntry checks a pattern of tools' names and returns its fields. It also takes the
// spellings of jq and JSONPath, such as $.items[*].id.
func parseEntry(tools string, paths []string) ([]field, error) {
	if err := glob.Check(tools); err != nil {
		return nil, fmt.Errorf("%q: %w", tools, err)
	}
	if len(paths) == 0 {
		return nil, errors.New("select at least one field")
	}
	lists := strings.NewReplacer("[]", "", "[*]", "")
	fields := make([]field, len(paths))
	for i, written := range paths {
		p := lists.Replace(strings.TrimSpace(written))
		p = strings.TrimPrefix(strings.TrimPrefix(p, "$."), ".")
		if slices.Contains(strings.Split(p, "."), "") || strings.ContainsAny(p, "[],") {
			return nil, fmt.Errorf("%q is not a field such as items.owner.login; "+
				"a list is always kept whole, and each field is an entry of its own", written)
		}
		fields[i] = field(p)
	}
	return fields, nil
}

// below returns what remains of the fields that lead through key, which may itself hold dots.
func below(fields []field, key string) (rest []field) {
	for _, f := range fields {
		for _, step := range slices.Compact([]string{key, "*"}) { // twice would double rest at each level
			if after, ok := strings.CutPrefix(string(f), step); ok && (after == "" || after[0] == '.') {
				rest = append(rest, field(strings.TrimPrefix(after, ".")))
			}
		}
	}
	return rest
}

// trimJSON returns nil if data is no JSON object or list. The note is for a result
// that has none of the fields, which must not pass for an empty one.
func trimJSON(data []byte, fields []field) (trimmed []byte, note string) {
	v, err := jsontree.Parse(data)
	if err != nil || !v.Is(jsontree.Object) && !v.Is(jsontree.Array) {
		return nil, ""
	}
	var p pruner
	p.prune(v, fields)
	if !p.found && p.dropped != nil {
		note = "[The result has none of the fields that this tool is set to keep. It had: " +
			cut.Short(strings.Join(p.dropped, ", "), 500) + "]"
	}
	return v.Bytes(), note
}

type pruner struct {
	found   bool
	dropped []string // the first few keys
}

// prune changes v in place, since a copy would double the memory that a large result takes.
func (p *pruner) prune(v *jsontree.Value, fields []field) {
	if slices.Contains(fields, "") || len(v.Items)+len(v.Members) == 0 {
		p.found = true
		return
	}
	for _, item := range v.Items {
		p.prune(item, fields)
	}
	kept := v.Members[:0]
	for _, m := range v.Members {
		rest := below(fields, m.Key)
		mayHoldFields := m.Value.Is(jsontree.Object) || m.Value.Is(jsontree.Array) || m.Value.Is(jsontree.Null)
		if rest != nil && (mayHoldFields || slices.Contains(rest, "")) {
			p.prune(m.Value, rest)
			kept = append(kept, m)
		} else if len(p.dropped) < 20 && !slices.Contains(p.dropped, m.Key) {
			p.dropped = append(p.dropped, m.Key)
		}
	}
	v.Members = kept
}
