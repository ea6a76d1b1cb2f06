package shellscan

import (
	"slices"
	"strings"
)

// builtins are those that can run code or change the shell.
var builtins = strings.Fields(`. source eval trap alias hash enable fc bind compgen complete history let jobs wait
	declare typeset local export readonly unset read mapfile readarray getopts printf test [ set shopt command builtin exec`)

// builtin follows one of [builtins].
func (s scanner) builtin(name string, args []word) {
	texts, known := literals(args)
	harmless := false
	switch name {
	case "command", "builtin", "exec":
		if name == "command" && len(args) > 0 && (args[0].text == "-v" || args[0].text == "-V") {
			return
		}
		if name == "exec" {
			s.child = true
		}
		s.wrapped(wrappers[name], args)
		return
	case "eval":
		if harmless = known; known {
			if len(texts) > 0 && texts[0] == "--" {
				texts = texts[1:]
			}
			s.script(strings.Join(texts, " "))
		}
	case "trap", "alias":
		harmless = len(args) == 0
		for i, w := range args {
			if _, value, ok := strings.Cut(w.text, "="); w.kind == literal && name == "alias" && ok {
				s.script(value)
			} else if w.kind == literal && name == "trap" && i == 0 && !strings.HasPrefix(w.text, "-") {
				s.script(w.text)
			}
		}
	case "unset":
		clear(s.defined)
		harmless = known && namesOnly(texts, "fv")
	case "read", "mapfile", "readarray", "getopts":
		s.shell.arrays = s.shell.arrays || name != "read" || slices.ContainsFunc(texts, func(t string) bool { return strings.HasPrefix(t, "-") && strings.Contains(t, "a") })
		harmless = known && namesOnly(texts, "rsat")
	case "printf":
		harmless = len(args) == 0 || args[0].kind == literal && !strings.HasPrefix(args[0].text, "-v") && !storesCount(args)
	case "test", "[":
		harmless = plainTest(args)
	case "jobs", "hash", "history":
		harmless = known && namesOnly(texts, "lr")
	case "wait":
		harmless = !slices.ContainsFunc(args, func(w word) bool {
			return strings.Trim(w.text, `%0123456789"`) != "" && strings.Trim(w.text, `"`) != "$!" && w.text != "-n"
		})
	case "set":
		if i := slices.Index(args, word{"--", literal}); i >= 0 {
			texts, known = literals(args[:i])
		}
		harmless = known && plainOptions(texts, "euxvfEC")
	case "shopt":
		harmless = known && !slices.ContainsFunc(texts, func(t string) bool {
			return !slices.Contains([]string{"-s", "-u", "globstar", "nullglob", "dotglob", "extglob", "failglob"}, t)
		})
	}
	if !harmless {
		s.alter()
	}
}

func literals(args []word) (texts []string, all bool) {
	all = true
	for _, w := range args {
		texts = append(texts, w.text)
		all = all && w.kind == literal
	}
	return texts, all
}

// namesOnly reports whether each argument is one of the flags or a variable that is safe to set.
func namesOnly(args []string, flags string) bool {
	return !slices.ContainsFunc(args, func(a string) bool {
		return !assignable(a) && (!strings.HasPrefix(a, "-") || strings.Trim(a[1:], flags) != "")
	})
}

// storesCount reports whether a format may hold %n, which assigns to the variable that an argument names.
func storesCount(args []word) bool {
	if args[0].text == "--" {
		return true
	}
	for _, verb := range strings.Split(args[0].text, "%")[1:] {
		if strings.HasPrefix(strings.TrimLeft(verb, "-+ #'*.0123456789hjlLtz"), "n") {
			return true
		}
	}
	return false
}

// plainOptions reports whether shell options leave the reading of commands alone.
func plainOptions(args []string, letters string) bool {
	return !slices.ContainsFunc(args, func(a string) bool {
		if strings.HasPrefix(a, "-") || strings.HasPrefix(a, "+") {
			return strings.Trim(a[1:], letters+"o") != ""
		}
		return !slices.Contains([]string{"pipefail", "errexit", "nounset", "xtrace"}, a)
	})
}

// plainTest reports whether no argument can become -v followed by a subscript, which is evaluated.
func plainTest(args []word) bool {
	for i, w := range args {
		if w.kind == many && !slices.Contains([]string{"$?", "$#"}, w.text) {
			return false
		}
		if (w.kind == one || w.text == "-v") && i+1 < len(args) && (args[i+1].kind != literal || strings.Contains(args[i+1].text, "[")) {
			return false
		}
	}
	return true
}
