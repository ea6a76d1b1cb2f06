package schema

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/nearest"
)

// maxGuesses bounds the searches for a nearest name, each of which reads every property.
const maxGuesses = 100

// checkRequiredNames finds the required names that are mistakes: those that a closed object
// forbids, and in any other those that are declared nowhere but nearly name a property.
func checkRequiredNames(root *jsontree.Value) (faults Faults) {
	anywhere := map[string]bool{}
	blamed := map[*jsontree.Value]bool{}
	guesses := 0
	Walk(root, func(_ string, s *jsontree.Value) {
		for _, m := range s.Get("properties").Fields() {
			anywhere[m.Key] = true
		}
	})
	Walk(root, func(path string, s *jsontree.Value) {
		extra := s.Get("additionalProperties")
		closed := extra != nil && isFalse(extra)
		if !closed && (extra != nil || s.Get("properties") == nil) {
			return
		}
		declared := declares(s)
		eachRequired(path, s, func(path string, name *jsontree.Value) {
			if declared(name.Text) || blamed[name] || guesses == maxGuesses {
				return
			}
			short := len(name.Text) < 4 // any short name is near some other
			if !closed && (anywhere[name.Text] || short) {
				return
			}
			guesses++
			advice := "add it to properties, or take it out"
			if guess := nearest.Name(name.Text, optionalNames(s)); guess != "" {
				advice = fmt.Sprintf("did you mean %q?", guess)
			} else if !closed {
				return
			}
			blamed[name] = true
			faults.addf(path, "%s is required, but there is no such property; %s", brief(name), advice)
		})
	})
	return faults
}

// declares returns a test of whether s has a property, by its name or by a pattern.
func declares(s *jsontree.Value) func(name string) bool {
	properties := s.Get("properties").Index()
	var patterns []*regexp.Regexp
	for _, m := range s.Get("patternProperties").Fields() {
		pattern, err := regexp.Compile(m.Key)
		if err != nil { // it takes the backtracking matcher, and gets the benefit of the doubt
			return func(string) bool { return true }
		}
		patterns = append(patterns, pattern)
	}
	return func(name string) bool {
		return properties[name] != nil || slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool {
			return p.MatchString(name)
		})
	}
}

func optionalNames(s *jsontree.Value) (names []string) {
	required := map[string]bool{}
	for _, name := range s.Get("required").Elems() {
		required[name.Text] = true
	}
	for _, m := range s.Get("properties").Fields() {
		if !required[m.Key] {
			names = append(names, m.Key)
		}
	}
	return names
}

// eachRequired visits the names that s, or a branch of it, demands of one object.
func eachRequired(path string, s *jsontree.Value, visit func(path string, name *jsontree.Value)) {
	each := func(path string, names *jsontree.Value) {
		for i, name := range names.Elems() {
			visit(fmt.Sprint(path, "/", i), name)
		}
	}
	for _, m := range s.Members {
		switch {
		case m.Key == "required":
			each(path+"/required", m.Value)
		case m.Key == "dependentRequired":
			for _, d := range m.Value.Members {
				each(jsontree.Extend(path+"/dependentRequired", d.Key), d.Value)
			}
		case inPlace(m.Key) && m.Key != "not" && m.Key != "if":
			eachSubschema(m, func(step string, sub *jsontree.Value) { eachRequired(path+"/"+m.Key+step, sub, visit) })
		}
	}
}
