package lint

import (
	"slices"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/words"
)

// A tool is a definition in any of the shapes, read once for all the rules.
type tool struct {
	*Definition
	unreadable error
	root       *jsontree.Value
	// body is root, or what its "function" wraps; base is the pointer to it.
	body *jsontree.Value
	base string
	// builtIn marks a tool that Anthropic defines, which has no prose to judge.
	builtIn bool
	// refused marks a tool whose schema the API would refuse. It is set by apiFindings.
	refused bool

	name        string
	nameWords   []string
	description prose
	english     bool

	schema     *jsontree.Value
	schemaPath string
	subschemas map[string]*jsontree.Value // by pointer from schema
	properties []*property

	// declared is the effect that the definition states, if any.
	declared effect
}

// schemaKeys are Claude's, MCP's and OpenAI's names for the input schema.
var schemaKeys = []string{"input_schema", "inputSchema", "parameters"}

func newTool(def *Definition) *tool {
	root, err := jsontree.Parse(def.JSON)
	t := &tool{Definition: def, root: root, body: root, unreadable: err}
	if function := root.Get("function"); function.Is(jsontree.Object) {
		t.body = function
		t.base = "/function"
	}
	t.builtIn = !slices.Contains([]string{"", "custom", "function"}, root.Get("type").Str())
	t.name = t.body.Get("name").Str()
	t.nameWords = words.All(t.name)
	t.description = newProse(t.body.Get("description").Str())
	t.schemaPath = t.base + "/" + schemaKeys[0]
	for _, key := range schemaKeys {
		t.schema = t.body.Get(key)
		if t.schema != nil {
			t.schemaPath = t.base + "/" + key
			break
		}
	}
	t.readProperties()
	t.declared = declaredEffect(def.Effect, t.body.Get("annotations"))
	return t
}

func declaredEffect(stated toolcrib.Effect, hints *jsontree.Value) effect {
	switch {
	case stated == toolcrib.Read, hints.Get("readOnlyHint").True():
		return reads
	case stated == toolcrib.Destructive, hints.Get("destructiveHint").True():
		return destroys
	case stated == toolcrib.Write, hints.Get("readOnlyHint").Is(jsontree.Bool):
		return writes
	}
	return unknownEffect
}

// action returns the first verb of the name, with its place among the name's
// words, or else the verb that opens the description, at -1.
func (t *tool) action() (plain string, e effect, at int) {
	for i, word := range t.nameWords {
		// A plural in a name is a noun: "updates_list".
		if plain, e := verb(word); plain == word {
			return plain, e, i
		}
	}
	plain, e = verb(t.openingWord())
	return plain, e, -1
}

func (t *tool) openingWord() string {
	for _, word := range t.summary() {
		if !words.Stop(word) && !fillers()[word] && !products()[word] {
			return word
		}
	}
	return ""
}

// summary returns the words of the description's first sentence.
func (t *tool) summary() []string {
	if len(t.description.sentences) == 0 {
		return nil
	}
	return t.description.sentences[0]
}

// described reports whether the rules about English prose apply.
func (t *tool) described() bool { return t.english && t.description.text != "" }

// identifiers visits the words of text that may be names of tools, with the text around each.
func identifiers(text string, visit func(before, identifier, after string)) {
	inside := func(c byte) bool {
		return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	}
	for start := 0; start < len(text); start++ {
		end := start
		for end < len(text) && inside(text[end]) {
			end++
		}
		if id := text[start:end]; compound(id) {
			visit(text[:start], id, text[end:])
		}
		start = end
	}
}

// compound reports whether a word is written as code: get_user, get-user or getUser.
func compound(word string) bool {
	if len(word) < 3 {
		return false
	}
	camelCase := word[0] >= 'a' && strings.ContainsFunc(word, unicode.IsUpper)
	return camelCase || strings.ContainsAny(word[1:len(word)-1], "_-")
}

// decideLanguages marks the tools that are described in English. One whose
// description gives no sign goes with the rest of its service.
func decideLanguages(tools []*tool) {
	scores := make([]int, len(tools))
	services := map[string]int{}
	for i, t := range tools {
		scores[i] = t.description.englishness()
		services[t.Service] += max(-1, min(scores[i], 1))
	}
	for i, t := range tools {
		t.english = scores[i] > 0 || scores[i] == 0 && services[t.Service] > 0
	}
}
