package ownfiles

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/words"
)

// The last word of a field's name says what its text is.
var (
	proseWords  = strings.Fields("content contents text body message title description note comment pattern query")
	sourceWords = strings.Fields("source src from")
	pathWords   = strings.Fields("path paths dir directory folder file files target destination")
)

func isProse(field string) bool { return endsIn(field, proseWords) }

// removes reports whether the call may move or delete the folder that a field names.
func (u Use) removes(field string) bool {
	isSource := slices.ContainsFunc(words.All(field), func(word string) bool { return slices.Contains(sourceWords, word) })
	return u.Writes && isSource || u.Destroys && endsIn(field, pathWords)
}

func endsIn(field string, endings []string) bool {
	parts := words.All(field)
	return len(parts) > 0 && slices.Contains(endings, parts[len(parts)-1])
}
