package searchtool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/words"
)

// Bounds on a description, which stays under 4,000 bytes.
const (
	maxServices  = 60
	maxTopics    = 60 // in all, shared among the services
	maxEach      = 12
	maxNameBytes = 32
	maxWordBytes = 20
)

// Describe returns a few lines for a search tool's description, which tell a
// model what there is to find: the services, and the words that are most frequent
// in their tools' names. The order of tools makes no difference, so the text is
// safe in a cached prompt. It is under 4,000 bytes, and empty for no tools.
func Describe(tools []*toolcrib.Entry) string {
	if len(tools) == 0 {
		return ""
	}
	names := map[string][]string{}
	sizes := map[string]int{}
	for _, tool := range tools {
		names[tool.Service] = append(names[tool.Service], tool.Name)
		sizes[tool.Service]++
	}
	delete(sizes, "")
	services := commonest(sizes, maxServices)
	slices.Sort(services)
	each := min(maxTopics/(len(services)+1), maxEach)

	var parts []string
	for _, service := range services {
		part := strings.ToValidUTF8(service[:min(len(service), maxNameBytes)], "")
		if about := topics(service, names[service], each); about != "" {
			part += " (" + about + ")"
		}
		parts = append(parts, part)
	}
	if more := len(sizes) - len(services); more > 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	text := fmt.Sprintf("Tools to be found: %d.", len(tools))
	if len(parts) > 0 {
		text += " Services: " + strings.Join(parts, ", ") + "."
	}
	if about := topics("", names[""], max(maxEach, maxTopics-each*len(services))); about != "" {
		text += " Topics: " + about + "."
	}
	return text
}

// commonVerbs are in the names of every service, and so say nothing about one.
var commonVerbs = words.Set(`get list create update delete set add remove all api`)

func topics(service string, names []string, n int) string {
	own := words.All(service)
	counts := map[string]int{}
	spellings := map[string]string{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		for _, word := range words.All(name) {
			saysLittle := words.Stop(word) || commonVerbs()[word] || slices.Contains(own, word)
			if len(word) > 1 && len(word) <= maxWordBytes && !saysLittle {
				stem := words.Stem(word)
				spellings[stem] = cmp.Or(spellings[stem], word)
				counts[spellings[stem]]++
			}
		}
	}
	return strings.Join(commonest(counts, n), ", ")
}

func commonest(counts map[string]int, n int) []string {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b))
	})
	return keys[:min(n, len(keys))]
}
