package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/words"
)

// A key need not look like one, so an import also keeps out of the new file every
// value that is not plainly harmless. Since most of those are ordinary settings,
// which masking would cut out of results, their variables have a prefix of their own.
const settingPrefix = "TOOLCRIB_SETTING_"

// openNames end the names of variables, headers and flags whose values are no keys.
const openNames = "accept agent branch browser context database dir directory encoding env file format from host image jar " +
	"lang language level locale mode model module name namespace package path platform port profile project python region " +
	"repo repository root timeout timezone toolsets transport type tz user username version with workspace"

var (
	// plainValue matches a switch, a small number, an address or a file's name.
	plainValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:(?i:true|false|yes|no|on|off|localhost)|\d{0,5}|(?:\d{1,3}\.){3}\d{1,3}|\.\.?|[A-Za-z]:[\\/].*|[\w./-]+\.(?:[cm]?js|ts|py|jar|exe|sh|json|ya?ml|toml|db|sqlite))$`)
	})
	// plainWord matches a command, a package with its version, or the name of a flag.
	plainWord = sync.OnceValue(func() *regexp.Regexp {
		const word = `(?:[a-z]{1,15}|v\d|[a-z]{1,7}\d[a-z]{1,2}|python3)`
		return regexp.MustCompile(`^(?:--?|@)?` + word + `(?:[._/-]` + word + `)*(?:(?:@|==|:)(?:latest|v?[\d.]{1,12}))?$`)
	})
	// addressParts splits a URL into its scheme, its user, its host and the rest.
	addressParts = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w+:]+://)(?:([^?\s]*)@)?([^/?#;\s]*)(\S*)$`) })
	addressStep  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^/?&#;]+`) })
)

// withoutSettings returns one text with a variable in place of what is not plainly
// harmless. label names the text, or is the argument before it.
func (im *Import) withoutSettings(at place, label, raw string) string {
	hide := func(value string) string {
		if hasReference(value) || plainValue().MatchString(value) {
			return value
		}
		return "${" + im.keep(settingPrefix+variableName(cmp.Or(at.name, at.key)), value) + "}"
	}
	switch at.key {
	case "cwd", "envFile", "oauth":
		return raw
	case "command":
		if !strings.ContainsAny(raw, `="'`) && !strings.Contains(raw, " -") {
			return raw
		}
		return hide(raw)
	case "args":
		if name, value, found := strings.Cut(raw, "="); found && !plainWord().MatchString(raw) && (isVariableName(name) || plainWord().MatchString(name)) {
			return name + "=" + im.withoutSettings(place{key: "value", name: name}, name, value)
		}
		if !takesValue(label) {
			label = ""
		}
		if isPlainArgument(label, raw) {
			return raw
		}
	}
	if parts := addressParts().FindStringSubmatch(raw); parts != nil {
		return withoutPrivateParts(parts[1], parts[2], parts[3], parts[4], hide)
	}
	name := words.All(label)
	if isPath(raw) && !strings.Contains(raw, " -") || len(name) > 0 && slices.Contains(strings.Fields(openNames), name[len(name)-1]) &&
		!credentialName(label) && !strings.ContainsAny(raw, "=: ") {
		return raw
	}
	return hide(raw)
}

// takesValue reports whether an argument may be a flag whose value is the next one.
func takesValue(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && !slices.Contains([]string{"-y", "--yes", "-m", "-i", "--rm", "--"}, arg)
}

// isPlainArgument reports whether arg, which follows flag if there is one, is a flag,
// a package or the name of a variable to pass on.
func isPlainArgument(flag, arg string) bool {
	if plainWord().MatchString(arg) && (flag == "" || strings.HasPrefix(arg, "--") || strings.Contains(arg, "mcp")) {
		return true
	}
	return len(arg) == 2 && arg[0] == '-' || (flag == "-e" || flag == "--env") && isVariableName(arg)
}

// withoutPrivateParts puts a URL together, with only its host and its plain steps left open.
func withoutPrivateParts(scheme, user, host, rest string, hide func(string) string) string {
	if user != "" {
		user = hide(user) + "@"
	}
	return scheme + user + host + addressStep().ReplaceAllStringFunc(rest, func(step string) string {
		if hasReference(step) || plainWord().MatchString(step) {
			return step
		} else if name, value, found := strings.Cut(step, "="); found && plainWord().MatchString(name) {
			return name + "=" + hide(value)
		}
		return hide(step)
	})
}

// hasReference reports whether s holds a ${…}, or the end of one.
func hasReference(s string) bool {
	return strings.Contains(s, "${") || strings.Count(s, "}") > strings.Count(s, "{")
}

func isVariableName(s string) bool {
	return s != "" && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" || strings.Contains(s, "_") && variableName(s) == s
}
