// Package credential decides which settings are secrets, and what to mask of them.
//
// A setting is a credential by its name or by its look. Masking must not spoil
// results, so a credential that is an ordinary word is masked only where it
// stands as one.
package credential

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/mask"
	"github.com/toolcrib/toolcrib/internal/words"
)

var (
	// A name is a credential's if one of its words ends in one of these, or is one of the next.
	credentialEndings = strings.Fields(`token secret password passwd passphrase apikey accesskey subscriptionkey
		credential credentials`)
	credentialWords = strings.Fields("key auth authorization cookie pass pwd pat sig signature jwt bearer")
	// settingWords end names such as TOKEN_URL, whose values only describe a credential or identify something.
	settingWords = strings.Fields(`url uri endpoint host file path dir sock type mode method name region id ids
		user username email provider scheme header prefix algorithm issuer audience scope scopes domain
		ttl timeout limit enabled version model commit sha digest`)
	// plainKeys are the words before "key" in the names of keys that open nothing.
	plainKeys = strings.Fields("project space issue sort partition primary foreign cache object row routing idempotency public")
	// schemes stand before the credential in an Authorization header.
	schemes = strings.Fields("bearer basic token bot apikey")
)

// Named reports whether a header, variable, flag or parameter is named like a credential.
func Named(name string) bool {
	if name == "PWD" || NamesSetting(name) {
		return false
	}
	parts := words.All(name)
	for i, word := range parts {
		if word == "key" && i > 0 && slices.Contains(plainKeys, parts[i-1]) {
			continue
		}
		hasEnding := slices.ContainsFunc(credentialEndings, func(end string) bool { return strings.HasSuffix(word, end) })
		if hasEnding || slices.Contains(credentialWords, word) {
			return true
		}
	}
	return false
}

// NamesSetting reports whether a name says that its value is no credential, such as TENANT_ID.
func NamesSetting(name string) bool {
	parts := words.All(name)
	if len(parts) == 0 {
		return false
	}
	last := parts[len(parts)-1]
	// Vault's secret id and a session id do open something.
	if last == "id" && (slices.Contains(parts, "secret") || slices.Contains(parts, "session")) {
		return false
	}
	return slices.Contains(settingWords, last)
}

var (
	issuedKey = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|hf_|npm_|eyJ)[\w.+/=-]{16,}$` +
			`|PRIVATE KEY-----`)
	})
	longRun = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9]{16,}`) })
	// kindChange finds where letters and digits meet, which is rare in a name and common in random text.
	kindChange = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z][0-9]|[0-9][A-Za-z]`) })
)

// LooksLikeKey reports whether a value has a known issuer's form, or a long run of random letters and digits.
func LooksLikeKey(value string) bool {
	if issuedKey().MatchString(value) {
		return true
	}
	if strings.ContainsAny(value, " \n") || strings.Contains(value, "://") || IsPath(value) {
		return false
	}
	return slices.ContainsFunc(longRun().FindAllString(value, -1), func(run string) bool {
		return len(kindChange().FindAllString(run, 3)) == 3
	})
}

var (
	// oneWord matches up to the length of "elasticsearch". Generated passwords of letters alone are longer.
	oneWord      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:\pL\p{Ll}{0,12}|\p{Lu}{1,13})$`) })
	consonantRun = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)[bcdfghjklmnpqrstvwxz]{6}`) })
)

// IsOrdinary reports whether a value is likely to occur in text that has nothing to
// do with it: it is very short, or one word.
func IsOrdinary(value string) bool {
	return len(value) < mask.MinLength || oneWord().MatchString(value) && !consonantRun().MatchString(value)
}

// IsPath tells a path, or a list of them, from a base64 key that starts with a slash.
func IsPath(s string) bool {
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

// Parts returns the credentials in a value: itself without a header's scheme, the
// password in basic authentication, and the value of each cookie.
func Parts(value string) []string {
	scheme, token := cutScheme(value)
	parts := []string{token}
	if plain, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "basic") {
		_, password, _ := strings.Cut(string(plain), ":")
		parts = append(parts, password)
	}
	if strings.Contains(token, "=") && strings.Contains(token, "; ") {
		for cookie := range strings.SplitSeq(token, "; ") {
			_, content, _ := strings.Cut(cookie, "=")
			parts = append(parts, content)
		}
	}
	return parts
}

func cutScheme(value string) (scheme, token string) {
	value = strings.TrimSpace(value)
	scheme, token, found := strings.Cut(value, " ")
	if !found || !slices.Contains(schemes, strings.ToLower(scheme)) {
		return "", value
	}
	return scheme, strings.TrimSpace(token)
}

// Forms returns the texts to mask for a credential. name is that of its header,
// variable, flag or parameter, and may be empty.
func Forms(name, value string) []string {
	forms := slices.DeleteFunc(Parts(value), IsOrdinary)
	scheme, token := cutScheme(value)
	switch {
	case token == "" || !IsOrdinary(token):
		return forms
	case scheme != "":
		return append(forms, mask.Word(scheme+" ", token))
	case isSwitch(token):
		return forms
	}
	return append(forms, mask.Word(name, token))
}

// isSwitch reports whether a value only turns something on or off, as in AUTH=none.
func isSwitch(value string) bool {
	return slices.Contains(strings.Fields("true false yes no on off none null enabled disabled 0 1"), strings.ToLower(value))
}

// PasswordForms returns the texts to mask for the password of a URL, as written there.
func PasswordForms(password string) []string {
	plain, err := url.PathUnescape(password)
	if err != nil {
		plain = password
	}
	switch {
	case password == "":
		return nil
	case IsOrdinary(plain):
		return []string{mask.Word("", password)}
	}
	return []string{password, plain}
}

// InEnv returns the texts to mask for the variables that are named like credentials.
func InEnv(env map[string]string) (forms []string) {
	for name, value := range env {
		if Named(name) && !IsPath(value) {
			forms = append(forms, Forms(name, value)...)
		}
	}
	return forms
}
