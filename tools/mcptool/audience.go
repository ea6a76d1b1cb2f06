package mcptool

import (
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib"
)

// audiences says to whom each definition may be shown. What a server lists only
// after a caller has used it may be that caller's own, such as the title of a page.
type audiences struct {
	common map[string]bool     // by the definition's JSON; nil until the server has been listed
	owners map[string][]string // of all other definitions
}

func newAudiences(common *catalog) audiences {
	if common == nil {
		return audiences{}
	}
	a := audiences{common: map[string]bool{}, owners: map[string][]string{}}
	for _, def := range common.all() {
		a.common[string(def)] = true
	}
	return a
}

func (d *Definitions) all() []json.RawMessage {
	return slices.Concat(d.Tools, d.Prompts, d.Resources, d.Templates)
}

// add notes what the instance of one caller has listed.
func (a audiences) add(owner string, listed *catalog) {
	if a.common == nil || owner == "" {
		return
	}
	for _, def := range listed.all() {
		if !a.common[string(def)] {
			a.owners[string(def)] = append(a.owners[string(def)], owner)
		}
	}
}

// onlyFor returns the callers to whom a definition may be shown, or nil for all.
func (a audiences) onlyFor(def json.RawMessage) []string {
	if a.common == nil || a.common[string(def)] {
		return nil
	}
	if owners := a.owners[string(def)]; len(owners) > 0 {
		return owners
	}
	return []string{toolcrib.LocalCaller} // only that caller's lists outlast their instance
}
