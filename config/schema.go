package config

import (
	"bytes"
	"encoding/json"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

//go:generate go test -run TestSchemaFileIsCurrent -update

// Schema returns the JSON Schema of a configuration file, for editors. It checks
// keys and types; [Load] and [Config.Open] also check what the values mean.
func Schema() []byte {
	anchors := jsontree.NewObject().Set("description", jsontree.NewString("Ignored: a place for YAML anchors."))
	schema := jsontree.NewObject().
		Set("$schema", jsontree.NewString("http://json-schema.org/draft-07/schema#")).
		Set("title", jsontree.NewString("toolcrib configuration")).
		Set("patternProperties", jsontree.NewObject().Set("^"+extensionPrefix, anchors))
	schema.Members = append(schema.Members, textfile.Schema[file]().Members...)
	var indented bytes.Buffer
	_ = json.Indent(&indented, schema.Bytes(), "", "  ") // it is valid
	return append(indented.Bytes(), '\n')
}
