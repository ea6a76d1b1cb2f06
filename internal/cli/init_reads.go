package cli

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/words"
)

const (
	readVerbs = "get list read search find describe show view lookup count retrieve inspect"
	// Any of these words in a name rules it out, even where it is only a noun.
	riskyWords = "add and append apply approve archive assign book buy call cancel clear click close commit copy create delete deploy " +
		"disable download drop edit enable eval evaluate exec execute export feedback generate import insert install invite invoke kill manage " +
		"mark merge modify move or patch pay post publish purge push put refresh remove rename replace reply reset restart restore " +
		"revoke run save send set start stop submit sync toggle transfer trigger update upload upsert write " +
		"credential credentials env environment key keys password passwords secret secrets sql token tokens"
)

// looksLikeRead reports whether a tool that claims nothing is named like one that
// only reads, and hands out no credentials.
func looksLikeRead(tool *toolcrib.Entry) bool {
	def := gjson.ParseBytes(tool.Wire.JSON)
	if tool.Effect != toolcrib.Write || tool.Default != "" || def.Get("annotations.readOnlyHint").Exists() {
		return false
	}
	name := words.All(def.Get("name").Str)
	among := func(list string) func(string) bool {
		return func(word string) bool { return slices.Contains(strings.Fields(list), word) }
	}
	// The verb may follow the product's name and a resource, as in github_issue_get.
	verb := slices.IndexFunc(name, among(readVerbs))
	opening := words.All(cut.Head(tool.Description, 40))
	return verb >= 0 && (verb <= 1 || verb == len(name)-1) && !slices.ContainsFunc(name, among(riskyWords)) &&
		(len(opening) == 0 || !among(riskyWords)(strings.TrimSuffix(opening[0], "s")))
}

// comment returns the start of a server's text as a YAML comment, which it cannot break out of.
func comment(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, cut.Short(text, 80))
	if text = strings.Join(strings.Fields(text), " "); text == "" {
		return ""
	}
	return " # " + text
}
