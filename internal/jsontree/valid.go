package jsontree

import "github.com/go-json-experiment/json/jsontext"

// Valid is json.Valid, several times faster.
func Valid(data []byte) bool {
	return jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}
