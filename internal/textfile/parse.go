package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Parse reads YAML, or JSON with optional comments and trailing commas. A file
// without a value gives a Node that is not [Node.Set]. Errors are of type [*Error].
func Parse(name string, text []byte) (Node, error) {
	value, index, err := parse(name, text)
	if err != nil {
		return Node{}, located(name, err)
	}
	root := Node{Value: value, near: value, doc: &document{name: name, places: sync.OnceValue(index)}}
	root.doc.curly = bytes.Contains(text, []byte("“")) || bytes.Contains(text, []byte("‘"))
	return root, nil
}

// curlyQuoted finds a value that was put in a word processor's quotes, which YAML keeps as part of it.
func curlyQuoted(n Node) error {
	if curly().MatchString(n.Value.Str()) && n.place().bare {
		return n.Errorf(`curly quotes are not quotes to YAML; use " or ', around them if they belong to the text`)
	}
	for _, item := range n.Items() {
		if err := curlyQuoted(item); err != nil {
			return err
		}
	}
	for _, member := range n.Members() {
		if err := curlyQuoted(member); err != nil {
			return err
		}
	}
	return nil
}

var curly = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:“[^”]*”?|‘[^’]*’?)$`) })

func parse(name string, text []byte) (*jsontree.Value, func() places, error) {
	if notText(text) {
		line := slices.IndexFunc(slices.Collect(bytes.Lines(text)), notText)
		return nil, nil, fmt.Errorf("line %d: it is not UTF-8 text; save the file as UTF-8", line+1)
	}
	start := bytes.TrimLeft(text, " \t\r\n")
	if len(start) == 0 || !strings.ContainsRune("{[/", rune(start[0])) {
		return parseYAML(text)
	}
	ext := strings.ToLower(filepath.Ext(name))
	if ext == "" && start[0] == '[' && yamlListStart().Match(start) { // such as stdin
		return parseYAML(text)
	}
	value, index, err := parseJSON(text)
	// YAML too may start with a bracket, but it would read broken JSON as something else.
	if err != nil && (ext == ".yaml" || ext == ".yml") {
		return parseYAML(text)
	}
	return value, index, err
}

// yamlListStart matches a list in brackets whose first key has no quotes.
var yamlListStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\[\s*\{\s*\w+: `) })

// Limits on the values in a file, which bound memory. A value of two bytes takes a
// hundred as JSON, and up to seven hundred as YAML or as JSON with comments.
const (
	maxJSONValues = 3_000_000
	maxYAMLValues = 1_000_000
	// A YAML file may have freeYAMLValues, or one for each minYAMLValueBytes if that
	// is more, so that only a large document can take much memory.
	freeYAMLValues    = 500_000
	minYAMLValueBytes = 20
)

// checkJSONValues estimates the number of values by the marks that start one.
func checkJSONValues(text []byte) error {
	if count(text, ",", "[", "{") > maxJSONValues {
		return fmt.Errorf("it has more than the limit of %d values, going by its commas and brackets; split it", maxJSONValues)
	}
	return nil
}

// checkYAMLValues is like checkJSONValues. It must go by marks, since the YAML
// parser cannot be stopped before it has built its whole tree.
func checkYAMLValues(text []byte) error {
	limit := min(max(freeYAMLValues, len(text)/minYAMLValueBytes), maxYAMLValues)
	marks := count(text, ",", "[", "{", ":", "?", "- ", "-\t", "-\n", "-\r", "-\u0085", "-\u2028", "-\u2029")
	// The parser keeps each comment, which costs as much as a value.
	marks += count(text, " #", "\t#", "\n#", "\r#", "\u0085#", "\u2028#", "\u2029#")
	if marks > limit {
		return fmt.Errorf("it has more than the limit of %d values for YAML of its size, "+
			"going by its colons, dashes, commas, brackets and comments; split it, or save it as JSON", limit)
	}
	return nil
}

func count(text []byte, marks ...string) (n int) {
	for _, mark := range marks {
		n += bytes.Count(text, []byte(mark))
	}
	return n
}

func notText(b []byte) bool { return !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0 }

var linePrefix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:yaml: |hujson: )?(?:line (\d+)(?:, column \d+)?: )?`)
})

// located moves the line from a parser's message into an Error.
func located(name string, err error) *Error {
	match := linePrefix().FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	return &Error{Pos: Pos{name, line}, Err: errors.New(err.Error()[len(match[0]):])}
}
