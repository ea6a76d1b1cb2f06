package config

import (
	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/tools/trim"
)

type selectSection struct {
	Select textfile.Strings `json:"select" desc:"The fields to keep of a JSON result, such as items.id."`
}

// selectTool completes a tool that has its definition.
func selectTool(b *build, e *toolEntry, tool toolcrib.Tool) (toolcrib.Tool, error) {
	if e.Select == nil {
		return tool, nil
	}
	trimmed, err := b.soleTool(trim.Select(tool, map[string][]string{"*": e.Select}))
	return trimmed, e.At.Key("select").Wrap(err)
}

// A selection is the select key of a source with many tools: fields by a tool's
// name or pattern, or one list for all.
type selection map[string][]string

// DecodeNode implements [textfile.Decoder].
func (s *selection) DecodeNode(n textfile.Node) error {
	var byTool textfile.Map[textfile.Strings]
	var err error
	if n.Value.Fields() != nil {
		err = n.Decode(&byTool)
	} else {
		byTool = textfile.Map[textfile.Strings]{{Key: "*"}}
		err = n.Decode(&byTool[0].Value)
	}
	if err != nil {
		return err
	}
	*s = selection{}
	for _, entry := range byTool {
		(*s)[entry.Key] = entry.Value
	}
	return n.Wrap(trim.Check(*s))
}

// apply returns source with its results trimmed, if anything is selected.
func (s selection) apply(source toolcrib.Source) toolcrib.Source {
	if len(s) == 0 {
		return source
	}
	return trim.Select(source, s)
}
