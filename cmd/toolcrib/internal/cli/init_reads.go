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
	// readVerbs make a tool's name that of a read.
	readVerbs = "get list read search find describe show view lookup count retrieve inspect"
	// openings are the other verbs with which the description of a read starts.
	openings = "return fetch look query perform check report extract display"
	// riskyWords in a tool's name rule it out, even where one is only a noun.
	riskyWords = changeVerbs + ` and book call close copy export feedback generate import manage or order patch post
		put refresh reply set start stop sync credential credentials env environment key keys password passwords
		secret secrets sql token tokens`
	// changeVerbs say that something is changed.
	changeVerbs = `ack acknowledge add append apply approve archive assign buy cancel charge claim clear click commit
		consume create delete dequeue deploy disable download drain drop edit enable eval evaluate exec execute
		increment insert install invite invoke kill lock mark merge modify move overwrite pay pop publish purge push
		remove rename replace reserve reset restart restore revoke rotate run save send share submit subscribe toggle
		transfer trigger update upload upsert write`
	// verbLeads are the words after which a word of a description is likely to be a verb.
	verbLeads = "and also then will or optionally automatically can may it this tool which but"
	// riskyInputs in the name of an argument let a call do more than read.
	riskyInputs = "action cmd command confirm dest destination dry force operation save script sql statement"
)

// among returns a test for the words of lists, each of which is separated by spaces.
func among(lists ...string) func(string) bool {
	all := strings.Fields(strings.Join(lists, " "))
	return func(word string) bool { return slices.Contains(all, word) }
}

// looksLikeRead reports whether a tool that claims nothing is named like one that
// only reads, and neither its description nor its arguments suggest otherwise.
func looksLikeRead(tool *toolcrib.Entry) bool {
	def := gjson.ParseBytes(tool.Wire.JSON)
	if tool.Effect != toolcrib.Write || tool.Default != "" || def.Get("annotations.readOnlyHint").Exists() {
		return false
	}
	for argument, schema := range def.Get("inputSchema.properties").ForEach {
		name := words.All(argument.Str)
		isBoolean := strings.Contains(schema.Get("[type,anyOf]").Raw, "boolean")
		turnsOnChange := isBoolean && slices.ContainsFunc(name, among(changeVerbs))
		if turnsOnChange || slices.ContainsFunc(name, among(riskyInputs)) {
			return false
		}
	}
	name := words.All(def.Get("name").Str)
	// A tool with "query" in its name takes a query language, which may well write.
	if slices.ContainsFunc(name, among(riskyWords, "query cypher")) || tellsOfChange(tool.Description) {
		return false
	}
	opening := ""
	if first := words.All(cut.Head(tool.Description, 40)); len(first) > 0 {
		opening = first[0]
	}
	verb := slices.IndexFunc(name, among(readVerbs))
	if verb == 0 {
		return !isForm(opening, among(riskyWords))
	}
	// The verb may follow a product's name and a resource, as in github_issue_get, but
	// in empty_list it is a noun. The description decides.
	secondOrLast := verb > 0 && (verb == 1 || verb == len(name)-1)
	return secondOrLast && isForm(opening, among(readVerbs, openings))
}

// isForm reports whether a word is a verb as it stands or in the third person.
func isForm(word string, isVerb func(string) bool) bool {
	stem, _ := strings.CutSuffix(word, "ies")
	bases := []string{word, strings.TrimSuffix(word, "s"), strings.TrimSuffix(word, "es"), stem + "y"}
	return slices.ContainsFunc(bases, isVerb)
}

// tellsOfChange reports whether a description says anywhere that something is changed,
// as in "Gets the next job and removes it".
func tellsOfChange(description string) bool {
	isChange := among(changeVerbs)
	leadsVerb := among(verbLeads)
	endsClause := func(r rune) bool { return strings.ContainsRune(".,;\n", r) }
	for clause := range strings.FieldsFuncSeq(description, endsClause) {
		all := words.All(clause)
		for i, word := range all {
			stem, isGerund := strings.CutSuffix(word, "ing")
			changes := isForm(word, isChange) || isGerund && (isChange(stem) || isChange(stem+"e"))
			usedAsVerb := i == 0 || leadsVerb(all[i-1])
			if changes && usedAsVerb || word == "sql" {
				return true
			}
		}
	}
	return false
}

// comment returns the start of a server's text as a YAML comment, which it cannot break out of.
func comment(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, cut.Short(text, 80))
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return ""
	}
	return " # " + text
}
