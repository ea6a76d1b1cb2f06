package textfile

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func parseJSON(text []byte) (*jsontree.Value, func() places, error) {
	value, err := jsontree.Parse(text)
	if err != nil {
		if text, err = standardize(text); err == nil {
			value, err = jsontree.Parse(text)
		}
	}
	return value, func() places { return jsonPlaces(text, value) }, err
}

// standardize blanks comments and trailing commas, so that lines stay where they are.
func standardize(text []byte) ([]byte, error) {
	// hujson recurses without a bound, so a file of brackets would overflow the stack.
	const maxBrackets = 1_000_000
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		if _, err := jsontree.Parse(text); err != nil {
			return nil, fmt.Errorf("%w (a file this large must be plain JSON)", err)
		}
	}
	return hujson.Standardize(append(bytes.Clone(text), '\n')) // a last comment needs its line ended
}

// jsonPlaces reads valid JSON again, in step with its tree.
func jsonPlaces(text []byte, root *jsontree.Value) places {
	found := places{}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))
	line, counted := 1, 0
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
