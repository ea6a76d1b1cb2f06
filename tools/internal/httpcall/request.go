// Package httpcall is what the tools that call HTTP APIs share: putting values
// into a request so that they stay values, sending it at most once, and making a
// result of the answer.
package httpcall

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/toolcrib/toolcrib/internal/credential"
)

// Media types of request bodies.
const (
	JSON = "application/json"
	Form = "application/x-www-form-urlencoded"
)

// A Request is one call of an API. Path and Query are already escaped.
type Request struct {
	Method string
	Origin *url.URL // its scheme, user and host count
	Path   string
	Query  []string // name=value
	Header http.Header
	Body   []byte
}

func (r *Request) address() string {
	origin := url.URL{Scheme: r.Origin.Scheme, User: r.Origin.User, Host: r.Origin.Host}
	address := origin.String() + "/" + strings.TrimPrefix(r.Path, "/")
	if len(r.Query) > 0 {
		address += "?" + strings.Join(r.Query, "&")
	}
	return address
}

// Origin parses a URL that must name an HTTP server. Its errors leave out the
// URL, which may hold a credential.
func Origin(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, fmt.Errorf("is not a URL: %w", errors.Unwrap(err))
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("must start with http:// or https:// and a host")
	}
	return u, nil
}

// Within reports whether credentials meant for from may go to u: it is the same
// server, or that server over TLS.
func Within(from, u *url.URL) bool {
	sameServer := strings.EqualFold(from.Hostname(), u.Hostname()) && unusualPort(from) == unusualPort(u)
	return sameServer && (u.Scheme == from.Scheme || u.Scheme == "https")
}

// unusualPort returns the port of u, or "" if that is its scheme's default.
func unusualPort(u *url.URL) string {
	port := u.Port()
	if u.Scheme == "http" && port == "80" || u.Scheme == "https" && port == "443" {
		return ""
	}
	return port
}

// Escape percent-encodes all but letters, digits and "-._~", so that s is plain
// text in any part of a URL.
func Escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// EscapeLiteral encodes what an author may write in a path or query but a request
// may not hold, such as a space. It leaves delimiters and escapes alone.
func EscapeLiteral(s string) string {
	var b strings.Builder
	for i := range len(s) {
		c := s[i : i+1]
		_, notEscape := url.PathUnescape(s[i:min(i+3, len(s))])
		if strings.ContainsAny(c, "/?:@!$&'()*+,;=[]") || c == "%" && notEscape == nil {
			b.WriteString(c)
		} else {
			b.WriteString(Escape(c))
		}
	}
	return b.String()
}

// Pair returns one entry of a query or form.
func Pair(name, value string) string { return Escape(name) + "=" + Escape(value) }

// CheckSegment refuses an escaped path segment that would lead to another
// resource, also on a server that decodes before it resolves dots.
func CheckSegment(segment string) error {
	plain, _ := url.PathUnescape(segment) // it was escaped by this package
	pieces := strings.Split(strings.ReplaceAll(plain, `\`, "/"), "/")
	isDots := func(piece string) bool {
		name, _, _ := strings.Cut(piece, ";")
		return name == "." || name == ".."
	}
	if strings.Trim(plain, `/\`) == "" || slices.ContainsFunc(pieces, isDots) {
		return errors.New(`it goes into a URL's path, so it cannot be empty or "/", nor have "." or ".." as a part`)
	}
	return nil
}

// CheckHeader refuses a header that could not be sent as one line.
func CheckHeader(name, value string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not a header name", name)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		return fmt.Errorf("the header %s cannot hold a line break or another control character", name)
	}
	return nil
}

// Framing reports whether a header decides where a request goes or how it is
// read, so that no input may set it.
func Framing(name string) bool {
	switch http.CanonicalHeaderKey(name) {
	case "Host", "Content-Type", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Te", "Trailer":
		return true
	}
	return false
}

// MediaType returns a Content-Type without its parameters, in lower case.
func MediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// IsJSON reports whether a Content-Type is JSON or a dialect of it.
func IsJSON(contentType string) bool {
	name := MediaType(contentType)
	return strings.HasSuffix(name, "/json") || strings.HasSuffix(name, "+json")
}

// Basic returns the credential that follows "Basic " in an Authorization header.
func Basic(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// Passwords returns the credential in a URL, in each form that a server might echo.
func Passwords(u *url.URL) []string {
	password, ok := u.User.Password()
	if !ok {
		return nil
	}
	user := u.User.Username()
	return append(credential.PasswordForms(Escape(password)), Basic(user, password))
}

// Secrets is like [Passwords] for a header or parameter whose name suggests a credential.
func Secrets(name, value string) []string {
	if !credential.Named(name) {
		return nil
	}
	forms := credential.Forms(name, value)
	// A header may have a scheme of its own, as in "DeepL-Auth-Key 1234".
	if last := value[strings.LastIndexByte(value, ' ')+1:]; !credential.IsOrdinary(last) {
		forms = append(forms, last, Escape(last))
	}
	return forms
}
