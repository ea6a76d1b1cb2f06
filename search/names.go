package search

import (
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/words"
)

// names finds the tools that a query calls by name.
type names struct {
	exact map[string][]int32
	loose map[string][]int32 // by words.Key
}

func newNames(tools []*toolcrib.Entry) names {
	n := names{make(map[string][]int32, len(tools)), make(map[string][]int32, len(tools))}
	for i, tool := range tools {
		n.exact[tool.Name] = append(n.exact[tool.Name], int32(i))
		if key := words.Key(tool.Name); key != "" {
			n.loose[key] = append(n.loose[key], int32(i))
		}
	}
	// A server's own descriptions know its tools without the prefix that they have here.
	for i, tool := range tools {
		if bare, ok := strings.CutPrefix(tool.Name, tool.Service+"_"); ok && looksLikeCode(bare) {
			n.exact[bare] = append(n.exact[bare], int32(i))
		}
		// A name that was taken, too long or not in ASCII has been replaced.
		if tool.OriginalName != tool.Name {
			if key := words.Key(tool.OriginalName); key != "" {
				n.loose[key] = append(n.loose[key], int32(i))
			}
		}
	}
	return n
}

// in returns the tools whose name is the query, in any spelling, and then those
// whose name stands in it, written as code.
func (n names) in(query string) []int32 {
	const longestName = 256
	var found []int32
	query = strings.TrimSpace(query)
	if len(query) <= longestName {
		found = append(append(found, n.exact[query]...), n.loose[words.Key(query)]...)
	}
	outside := func(r rune) bool { return r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(query, outside) {
		if looksLikeCode(word) {
			found = append(found, n.exact[word]...)
		}
	}
	return found
}

// looksLikeCode reports whether a name could not be taken for an ordinary word.
func looksLikeCode(name string) bool {
	if len(name) < 2 {
		return false
	}
	camelCase := name[0] >= 'a' && strings.ContainsFunc(name, unicode.IsUpper)
	return camelCase || strings.ContainsAny(name, "_-")
}
