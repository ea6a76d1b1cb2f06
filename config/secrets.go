package config

import (
	"encoding/base64"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/internal/words"
)

// secret has values masked in results, logs and the audit trail.
func (b *build) secret(values ...string) {
	for _, value := range values {
		if !b.secrets[value] {
			b.secrets[value] = true
			b.options.Secrets = append(b.options.Secrets, value)
			b.masker.Add(value)
		}
	}
}

// expandSecret expands a text that is a credential as a whole, such as a token.
func (b *build) expandSecret(t text) (string, error) {
	return b.expandWith(t, func(pieces []piece) { b.secretValue(joinPieces(pieces)) })
}

// expandNamed expands the value of a header, an environment variable or a query
// parameter. It is a secret if the name is like a credential's; otherwise what a
// variable puts into it is, unless that is a path or a plain URL.
func (b *build) expandNamed(name string, t text) (string, error) {
	return b.expandWith(t, func(pieces []piece) {
		whole := joinPieces(pieces)
		b.secretsOfURL(pieces)
		credential := credentialName(name) && !isPath(whole) || strings.HasPrefix(whole, "Bearer ")
		if credential && (!t.isTemplate || !strings.Contains(whole, "{")) {
			b.secretValue(whole)
		}
		for _, p := range pieces {
			if p.variable != "" && (credential || !harmless(p)) {
				b.secretValue(p.text)
			}
		}
	})
}

// expandMap is expandNamed for each of a set of headers or environment variables.
func (b *build) expandMap(m textfile.Map[text], asTemplates bool) (map[string]string, error) {
	values := make(map[string]string, len(m))
	errs := make([]error, len(m))
	for i, entry := range m {
		entry.Value.isTemplate = asTemplates
		values[entry.Key], errs[i] = b.expandNamed(entry.Key, entry.Value)
	}
	return values, errors.Join(errs...)
}

// secretValue registers a credential, without the scheme that a header puts before it.
func (b *build) secretValue(value string) {
	value = strings.TrimSpace(value)
	if scheme, token, ok := strings.Cut(value, " "); ok && slices.Contains([]string{"bearer", "basic", "token", "bot", "apikey"}, strings.ToLower(scheme)) {
		value = strings.TrimSpace(token)
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil && strings.EqualFold(scheme, "basic") {
			_, password, _ := strings.Cut(string(plain), ":")
			b.secret(password)
		}
	}
	b.secret(value)
	if strings.Contains(value, "=") && strings.Contains(value, "; ") { // cookies
		for cookie := range strings.SplitSeq(value, "; ") {
			_, content, _ := strings.Cut(cookie, "=")
			b.secret(content)
		}
	}
}

// secretsOfURL registers the credentials in what may be a URL. It cuts the text
// itself, since url.Parse refuses placeholders and some real passwords.
func (b *build) secretsOfURL(pieces []piece) {
	whole := joinPieces(pieces)
	scheme, rest, ok := strings.Cut(whole, "://")
	if !ok {
		return
	}
	// add registers the value that ends at end in whole, if it is or may be a credential.
	add := func(value string, end int, certain bool) {
		start := 0
		for _, p := range pieces {
			// A variable that holds the whole URL says nothing about its parts.
			if p.variable != "" && !strings.HasPrefix(p.variable, settingPrefix) && start > len(scheme) && start < end && start+len(p.text) > end-len(value) {
				certain = true
			}
			start += len(p.text)
		}
		if certain && !strings.HasPrefix(value, "{") {
			plain, _ := url.PathUnescape(value)
			b.secret(value, plain)
		}
	}
	address, query, _ := strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(address, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user, password, hasPassword := strings.Cut(authority[:at], ":")
		add(password, 0, true)
		if !hasPassword || password == "" { // a token in the user's place
			add(user, len(scheme)+len("://")+len(user), strings.HasPrefix(scheme, "http"))
		}
	}
	end := len(whole) - len(query) - 1
	for parameter := range strings.SplitSeq(query, "&") {
		end += len(parameter) + 1
		name, value, _ := strings.Cut(parameter, "=")
		add(value, end, credentialName(name))
	}
}

// credentialName reports whether a header, variable or parameter is named like a credential.
func credentialName(name string) bool {
	parts := words.All(name)
	if len(parts) == 0 || name == "PWD" {
		return false
	}
	switch parts[len(parts)-1] {
	case "url", "uri", "endpoint", "host", "file", "path", "dir", "sock", "type", "mode", "method", "name", "region":
		return false
	}
	return slices.ContainsFunc(parts, func(word string) bool {
		for _, suffix := range []string{"token", "secret", "password", "passwd", "passphrase", "apikey", "credential", "credentials"} {
			if strings.HasSuffix(word, suffix) {
				return true
			}
		}
		return slices.Contains([]string{"key", "auth", "authorization", "cookie", "pass", "pwd", "pat", "sig", "signature", "jwt", "bearer"}, word)
	})
}

// harmless reports whether masking a variable's value would only spoil results.
func harmless(p piece) bool {
	if slices.Contains([]string{"USER", "LOGNAME", "USERNAME", "LANG", "LC_ALL", "TZ", "TERM", "NODE_ENV"}, p.variable) ||
		strings.HasPrefix(p.variable, settingPrefix) {
		return true
	}
	if u, err := url.Parse(p.text); err == nil && u.Host != "" {
		// A long step in a path may be a token, as in the URL of a webhook.
		return !slices.ContainsFunc(strings.Split(u.Path, "/"), func(step string) bool { return len(step) >= 20 })
	}
	return isPath(p.text)
}

// isPath tells a path, or a list of them, from a base64 key that starts with a slash.
func isPath(s string) bool {
	if strings.HasPrefix(s, "./") || strings.HasPrefix(s, "../") || strings.HasPrefix(s, "~/") {
		return true
	}
	if !filepath.IsAbs(s) {
		return false
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(s, "/"), "/")
	_, err := os.Stat("/" + top)
	return s[0] != '/' || top != "" && err == nil
}

// masked returns err with no secret in its text.
func (b *build) masked(err error) error {
	errs := textfile.Split(err)
	for i, one := range errs {
		text := b.masker.String(one.Error())
		if text == one.Error() {
			continue
		}
		if placed, ok := errors.AsType[*Error](one); ok {
			errs[i] = &Error{Pos: placed.Pos, Path: placed.Path, Err: errors.New(b.masker.String(placed.Err.Error()))}
		} else {
			errs[i] = errors.New(text)
		}
	}
	return errors.Join(errs...)
}
