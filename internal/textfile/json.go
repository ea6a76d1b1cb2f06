package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// maxBrackets is the most lists and objects in JSON that has comments, whose parser
// would overflow the stack if many more were nested.
const maxBrackets = 200_000

func parseJSON(text []byte) (*jsontree.Value, func() places, error) {
	if err := checkValues(text, ",", "[", "{"); err != nil {
		return nil, nil, err
	}
	value, err := jsontree.Parse(text)
	if err != nil && count(text, "[", "{") <= maxBrackets {
		// Comments and trailing commas become spaces, so lines stay where they are.
		text, err = hujson.Standardize(append(bytes.Clone(text), '\n'))
		if err == nil {
			value, err = jsontree.Parse(text)
		} else {
			err = explainJSON(err)
		}
	}
	return value, func() places { return jsonPlaces(text, value) }, err
}

// explainJSON names the usual causes behind the parser's terse messages.
func explainJSON(err error) error {
	place, literal, invalid := strings.Cut(err.Error(), "invalid literal: ")
	switch {
	case strings.HasPrefix(literal, `"`): // it may be a credential, so it is not repeated
		return errors.New(place + `a text holds a line break, a tab or a lone backslash; write \n, \t or \\`)
	case invalid:
		return errors.New(place + "a word has no quotes, and is not a number, true, false or null")
	case strings.ContainsAny(err.Error(), "“”‘’") || strings.Contains(err.Error(), `'\''`):
		return fmt.Errorf(`%w; JSON takes only straight double quotes`, err)
	}
	return err
}

// jsonPlaces reads valid JSON again, in step with its tree.
func jsonPlaces(text []byte, root *jsontree.Value) places {
	found := places{}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))
	line := 1
	counted := 0
	next := func() int {
		_, _ = dec.ReadToken() // it has been parsed once
		end := int(dec.InputOffset())
		line += bytes.Count(text[counted:end], []byte{'\n'})
		counted = end
		return line
	}
	var walk func(v *jsontree.Value)
	walk = func(v *jsontree.Value) {
		found[v] = place{line: next()}
		for _, item := range v.Items {
			walk(item)
		}
		for _, m := range v.Members {
			keyLine := next()
			walk(m.Value)
			found[m.Value] = place{line: keyLine}
		}
		if v.Is(jsontree.Array) || v.Is(jsontree.Object) {
			next()
		}
	}
	walk(root)
	return found
}
