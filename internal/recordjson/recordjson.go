// Package recordjson converts the records that each call or turn stores. They have the
// form that encoding/json gives them, without its escaping for HTML, and take less time:
// a record holds a call's input or result, which encoding/json would scan twice.
//
// It is not for a user's types, since it takes a json.Number for a string.
package recordjson

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var options = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsontext.EscapeForHTML(false),
	jsontext.EscapeForJS(false),                   // raw JSON keeps its bytes
	jsonv1.ReportErrorsWithLegacySemantics(false), // these need the first of the two scans
)

// Marshal encodes a record.
func Marshal(record any) ([]byte, error) { return json.Marshal(record, options) }

// Write is like Marshal, for a caller that has a buffer to use again.
func Write(to *bytes.Buffer, record any) error { return json.MarshalWrite(to, record, options) }

// Unmarshal decodes a record.
func Unmarshal(data []byte, record any) error { return json.Unmarshal(data, record, options) }
