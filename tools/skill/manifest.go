package skill

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/textfile"
)

const manifestName = "SKILL.md"

// The limits of the format, in characters.
const (
	maxName          = 64
	maxDescription   = 1024
	maxCompatibility = 500
)

// A manifest is the content of a SKILL.md.
type manifest struct {
	name, description, body string
	// manual marks a skill that only a person may start.
	manual bool
}

var (
	validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`) })
	xmlTag    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`</?[A-Za-z][^<>]*>`) })
)

// parseManifest reads the text of file. Its error lists every fault, with the line.
func parseManifest(file, text string) (manifest, error) {
	head, body, err := cutFrontMatter(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	if err != nil {
		return manifest{}, &textfile.Error{Pos: textfile.Pos{File: file, Line: 1}, Err: err}
	}
	root, err := textfile.Parse(file, []byte(quoteProse(head)))
	if err != nil {
		return manifest{}, err
	}
	var front struct {
		Name          string `json:"name" required:"true"`
		Description   string `json:"description" required:"true"`
		Compatibility string `json:"compatibility"`
		Manual        bool   `json:"disable-model-invocation"`
	}
	if err := root.DecodeLoose(&front); err != nil { // other programs add keys of their own
		return manifest{}, err
	}
	m := manifest{
		name:        front.Name,
		description: strings.Join(strings.Fields(front.Description), " "),
		body:        strings.TrimSpace(body),
		manual:      front.Manual,
	}
	return m, m.check(root, front.Compatibility)
}

// check returns every way in which the front matter breaks the format's rules.
func (m manifest) check(root textfile.Node, compatibility string) error {
	var faults []error
	refuse := func(broken bool, key, format string, args ...any) {
		if broken {
			faults = append(faults, root.Key(key).Errorf(format, args...))
		}
	}
	limit := func(key, value string, most int) {
		n := utf8.RuneCountInString(value)
		refuse(n > most, key, "it has %d characters, and the limit is %d", n, most)
	}
	limit("name", m.name, maxName)
	limit("description", m.description, maxDescription)
	limit("compatibility", compatibility, maxCompatibility)
	refuse(!validName().MatchString(m.name), "name",
		"it must be lower-case letters and digits, with single hyphens between words")
	reserved := strings.Contains(m.name, "claude") || strings.Contains(m.name, "anthropic")
	refuse(reserved, "name", `"claude" and "anthropic" are reserved words`)
	refuse(m.description == "", "description", "it is empty; say what the skill does and when to use it")
	tag := xmlTag().FindString(m.description)
	refuse(tag != "", "description", "it may not hold an XML tag such as %q", tag)
	return errors.Join(faults...)
}

// quoteProse quotes the one-line values that people write as plain text though
// YAML refuses or cuts them: "description: Use when: …", "description: Posts to
// #general" and "argument-hint: [a] [b]".
func quoteProse(head string) string {
	lines := strings.Split(head, "\n")
	for i, line := range lines[:len(lines)-1] {
		key, value, _ := strings.Cut(line, ": ")
		value = strings.TrimSpace(value)
		isNull := value == "" || value == "null" || value == "~"
		continues := strings.HasPrefix(lines[i+1], " ")
		if isNull || continues {
			continue
		}
		if key == "argument-hint" || key == "description" && !strings.ContainsAny(value[:1], `"'>|[{&*!#`) {
			lines[i] = key + ": " + strconv.Quote(value)
		}
	}
	return strings.Join(lines, "\n")
}

// cutFrontMatter returns the front matter with all that precedes it, so that its
// line numbers are the file's, and what follows it.
func cutFrontMatter(text string) (head, body string, err error) {
	offset := 0
	open := false
	for line := range strings.Lines(text) {
		fence := strings.TrimRight(line, " \t\n") == "---"
		if fence && open {
			return text[:offset], text[offset+len(line):], nil
		}
		open = open || fence
		if !open && strings.TrimSpace(line) != "" {
			break
		}
		offset += len(line)
	}
	if open {
		return "", "", errors.New(`the front matter has no closing line of "---"`)
	}
	return "", "", errors.New(`the file must open with a line of "---", then name and description, then "---"`)
}
