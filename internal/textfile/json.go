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

// Limits on JSON that has comments or trailing commas. Its parser would overflow
// the stack if many more brackets were nested, and takes much memory for a value.
const (
	maxCommentedBrackets = 200_000
	maxCommentedValues   = 500_000
)

func parseJSON(text []byte) (*jsontree.Value, func() places, error) {
	if err := checkJSONValues(text); err != nil {
		return nil, nil, err
	}
	value, err := jsontree.Parse(text)
	if err != nil {
		text, err = withoutComments(text, err)
		if err != nil {
			return nil, nil, err
		}
		value, err = jsontree.Parse(text)
	}
	return value, func() places { return jsonPlaces(text, value) }, err
}

// withoutComments turns comments and trailing commas into spaces, so that lines stay
// where they are. strictErr is why text is not plain JSON.
func withoutComments(text []byte, strictErr error) ([]byte, error) {
	brackets := count(text, "[", "{")
	if brackets > maxCommentedBrackets || brackets+count(text, ",") > maxCommentedValues {
		return nil, fmt.Errorf("%w; comments and trailing commas may stand only in a file of at most %d values and %d brackets",
			strictErr, maxCommentedValues, maxCommentedBrackets)
	}
	plain, err := hujson.Standardize(append(bytes.Clone(text), '\n'))
	if err != nil {
		return nil, explainJSON(err)
	}
	return plain, nil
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
	dec := jsontree.NewDecoder(text, jsontext.AllowInvalidUTF8(true))
	defer dec.Release()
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
