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
	return Node{Value: value, near: value, doc: &document{name, sync.OnceValue(index)}}, nil
}

func parse(name string, text []byte) (*jsontree.Value, func() places, error) {
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return nil, nil, fmt.Errorf("line %d: it holds a zero byte, so it is binary or is UTF-16 without a byte order mark; save it as UTF-8", lineAt(text, i))
	}
	if !utf8.Valid(text) {
		line := slices.IndexFunc(slices.Collect(bytes.Lines(text)), func(line []byte) bool { return !utf8.Valid(line) })
		return nil, nil, fmt.Errorf("line %d: it is not UTF-8; save the file as UTF-8", line+1)
	}
	start := bytes.TrimLeft(text, " \t\r\n")
	if len(start) == 0 || !strings.ContainsRune("{[/", rune(start[0])) {
		return parseYAML(text)
	}
	value, index, err := parseJSON(text)
	// YAML too may start with a bracket, but it would read broken JSON as something else.
	if ext := strings.ToLower(filepath.Ext(name)); err != nil && (ext == ".yaml" || ext == ".yml") {
		return parseYAML(text)
	}
	return value, index, err
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte{'\n'}) }

var linePrefix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:yaml: |hujson: )?(?:line (\d+)(?:, column \d+)?: )?`)
})

// located moves the line from a parser's message into an Error.
func located(name string, err error) *Error {
	match := linePrefix().FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	return &Error{Pos: Pos{name, line}, Err: errors.New(err.Error()[len(match[0]):])}
}
