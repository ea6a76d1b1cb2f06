package words

import (
	"strings"
	"sync"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Stem returns the Snowball English stem of a word from [Split].
func Stem(word string) string {
	if len(word) < 3 || len(word) > 40 || !maySuffix(word) {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// maySuffix reports whether a word ends like a suffix that the stemmer knows, which
// spares most words the work.
func maySuffix(word string) bool {
	switch word[len(word)-2:] {
	case "ed", "ng", "ic", "sm", "on", "er", "or", "nt", "al", "ul", "ll", "li", "ci", "ti", "gi":
		return true
	}
	return strings.IndexByte("esy", word[len(word)-1]) >= 0
}

// Stop reports whether a word from [Split] says nothing about a tool: English
// function words, and the courtesies of a request. Words such as "off", "up"
// and "all" are kept, since they tell tools apart.
func Stop(word string) bool { return stopWords()[word] }

var stopWords = Set(`a about also am an and any are as at be because been being both but by can could d did do does
	doing don each for from further had has have having he her here hers him his how i if in into is it its itself
	just ll m may me might more most much must my myself no nor not of on or other our ours re s same shall she
	should so some such t than that the their theirs them then there these they this those through to too until
	us ve very was we were what when where whether which while who whom why will with would you your yours
	please help need want like give tell know let hello hi hey thanks thank kindly`)

// Set returns a function that gives the space-separated words of list as a set,
// built on first use.
func Set(list string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(list) {
			set[word] = true
		}
		return set
	})
}

// Meaning returns the word that stands for a stem and for its synonyms, such as
// "delete" for "remov", or "" if it has none.
func Meaning(stem string) string { return meanings()[stem] }

var meanings = sync.OnceValue(func() map[string]string {
	meanings := map[string]string{}
	for line := range strings.Lines(thesaurus) {
		group := strings.Fields(line)
		for _, word := range group {
			meanings[Stem(word)] = group[0]
		}
	}
	return meanings
})

// thesaurus holds the everyday verbs, nouns and short forms of software. A word
// stands in one group only.
const thesaurus = `get fetch retrieve read show view obtain
search find lookup query
list enumerate
create add make insert new
update edit modify change patch
delete remove erase destroy drop purge
run execute exec evaluate invoke
start launch begin
stop terminate kill halt
send post publish
save store write
copy duplicate clone
check verify validate
calculate compute
convert transform
buy purchase
book reserve
directory folder dir
repository repo
database db
documentation docs
configuration config settings
information info details
image picture photo
email mail
website site webpage
url link
web internet
issue ticket bug
application app
organization organisation org
message msg
statistics stats
environment env
kubernetes k8s
javascript js
postgresql postgres
spreadsheet workbook
customer client
chart plot graph diagram
movie film
song music
car vehicle
price cost`
