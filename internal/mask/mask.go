// Package mask hides known credentials in text, JSON and logs.
package mask

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	// MinLength is the shortest secret that is masked. Shorter ones would hit ordinary words.
	MinLength = 8
	// Text stands in for a secret.
	Text = "[secret]"
)

// A Masker holds secrets. The zero value is ready, and safe for concurrent use.
type Masker struct {
	mu    sync.Mutex
	forms atomic.Pointer[[]string] // longest first, so that no secret leaves part of another
	words atomic.Pointer[[]word]
}

// Add makes the masker hide these secrets too, also as URLs, JSON and base64 spell them.
func (m *Masker) Add(secrets ...string) {
	if len(secrets) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	forms := slices.Clone(m.all())
	words := slices.Clone(m.allWords())
	for _, s := range secrets {
		w, isWord := parseWord(s)
		if !isWord {
			forms = append(forms, formsOf(strings.TrimSpace(s))...)
		} else if !slices.Contains(words, w) {
			words = append(words, w)
		}
	}
	m.words.Store(&words)
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	forms = slices.Compact(forms)
	m.forms.Store(&forms)
}

// Spellings returns a secret as it is, and as URLs and JSON spell it.
func Spellings(secret string) []string {
	quoted := jsontree.AppendString(nil, secret)
	inJSON := string(quoted[1 : len(quoted)-1])
	return []string{secret, url.QueryEscape(secret), url.PathEscape(secret), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
}

// minKeyLine is the shortest line of a secret that is masked by itself.
const minKeyLine = 20

func formsOf(secret string) []string {
	if len(secret) < MinLength {
		return nil
	}
	forms := Spellings(secret)
	// Kubernetes shows a secret so. Without the padding, it is also found with a line end after it.
	forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(secret)))
	// A private key is often shown a line at a time, or with line numbers.
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= minKeyLine && !strings.Contains(line, " ") {
			forms = append(forms, line)
		}
	}
	return forms
}

func (m *Masker) all() []string {
	if forms := m.forms.Load(); forms != nil {
		return *forms
	}
	return nil
}

func (m *Masker) allWords() []word {
	if words := m.words.Load(); words != nil {
		return *words
	}
	return nil
}

// Empty reports whether there is nothing to hide.
func (m *Masker) Empty() bool { return len(m.all())+len(m.allWords()) == 0 }

// String returns s without the secrets.
func (m *Masker) String(s string) string {
	for _, form := range m.all() {
		if strings.Contains(s, probe(form, len(s))) {
			s = strings.ReplaceAll(s, form, Text)
		}
	}
	for _, w := range m.allWords() {
		s = w.mask(s)
	}
	if m.Empty() {
		return s
	}
	return m.maskCutOff(s)
}

// cutMark stands where a text was cut.
const cutMark = "…"

// maskCutOff hides the start of each secret whose rest was cut off.
func (m *Masker) maskCutOff(s string) string {
	if !strings.Contains(s, cutMark) {
		return s
	}
	parts := strings.Split(s, cutMark)
	for i, part := range parts[:len(parts)-1] {
		for _, form := range m.all() {
			if kept, found := withoutStartOf(form, part); found {
				parts[i] = kept + Text
				break
			}
		}
	}
	return strings.Join(parts, cutMark)
}

// withoutStartOf cuts from the end of s the longest start of form, of at least MinLength bytes.
func withoutStartOf(form, s string) (kept string, found bool) {
	for from := max(len(s)-len(form), 0); ; from++ {
		next := strings.Index(s[from:], form[:MinLength])
		if next < 0 {
			return s, false
		}
		from += next
		if strings.HasPrefix(form, s[from:]) {
			return s[:from], true
		}
	}
}

// common lists the bytes of usual text, the most frequent first.
const common = ` etaoinsrhldcu"mfpgwyb\.,:_/0123456789-`

// probe returns an end of form that is quick to look for in a text of that size:
// a search stops at every occurrence of its first byte, so that should be a rare one.
func probe(form string, size int) string {
	if size < 4096 {
		return form
	}
	var start int
	var rarest uint
	for i := range len(form) - MinLength + 1 {
		if rarity := uint(strings.IndexByte(common, form[i])); rarity > rarest { //nolint:gosec // -1 is meant to become the largest
			start = i
			rarest = rarity
		}
	}
	return form[start:]
}

// JSON returns valid JSON without the secrets, however its strings escape them.
// All other bytes stay as they are.
func (m *Masker) JSON(data []byte) []byte {
	if !m.mayHold(data) {
		return data
	}
	var out []byte
	var previous string // the key, if the next token is its value
	copied := 0
	dec := jsontree.NewDecoder(data, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	defer dec.Release()
	for {
		before := int(dec.InputOffset())
		tok, err := dec.ReadToken()
		if err != nil {
			return append(out, m.String(string(data[copied:]))...)
		}
		if kind := tok.Kind(); kind != '"' && kind != '0' {
			continue
		}
		text := tok.String()
		masked := m.String(text)
		isValue := bytes.HasPrefix(bytes.TrimLeft(data[before:], " \t\r\n"), []byte(":"))
		if isValue && slices.ContainsFunc(m.allWords(), func(w word) bool { return w.text == text && w.isValueOf(previous) }) {
			masked = Text
		}
		previous = text
		if masked != text {
			start := len(data) - len(bytes.TrimLeft(data[before:], " \t\r\n,:"))
			out = jsontree.AppendString(append(out, data[copied:start]...), masked)
			copied = int(dec.InputOffset())
		}
	}
}

// mayHold rules out most JSON without decoding it.
func (m *Masker) mayHold(data []byte) bool {
	if slices.ContainsFunc(m.allWords(), func(w word) bool { return bytes.Contains(data, []byte(w.text)) }) {
		return true
	}
	forms := m.all()
	if len(forms) == 0 {
		return false
	}
	if bytes.Contains(data, []byte(cutMark)) {
		return true
	}
	for rest := data; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 || i+1 == len(rest) {
			break
		}
		if c := rest[i+1]; c == 'u' || c == '/' || c == '\\' { // it may spell a secret in a way of its own
			return true
		}
		rest = rest[i+2:]
	}
	return slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(probe(form, len(data)))) })
}

// Bytes is like String. It returns data itself if that holds no secret.
func (m *Masker) Bytes(data []byte) []byte {
	for _, form := range m.all() {
		if bytes.Contains(data, []byte(form)) {
			data = bytes.ReplaceAll(data, []byte(form), []byte(Text))
		}
	}
	for _, w := range m.allWords() {
		if bytes.Contains(data, []byte(w.text)) {
			data = []byte(w.mask(string(data)))
		}
	}
	return data
}
