package files

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/toolcrib/toolcrib"
)

// WorkspaceOrder is the order key of the tools that work in the workspace, so
// that a file is written before the command of the same turn that uses it.
const WorkspaceOrder = "workspace"

// Input is the input of both tools.
type Input struct {
	Command    string  `json:"command"`
	Path       *string `json:"path"`
	ViewRange  []int   `json:"view_range"`
	FileText   *string `json:"file_text"`
	OldStr     *string `json:"old_str"`
	NewStr     *string `json:"new_str"`
	InsertLine *int    `json:"insert_line"`
	InsertText *string `json:"insert_text"`
	OldPath    *string `json:"old_path"`
	NewPath    *string `json:"new_path"`
}

// Properties describes the fields that the shared commands take, as members of a JSON Schema's properties.
const Properties = `"view_range": {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2,
		"description": "For view: the first and last line to show, counted from 1; a last line of -1 means the end."},
	"file_text": {"type": "string", "description": "For create: the whole content of the file."},
	"old_str": {"type": "string",
		"description": "For str_replace: the text to replace, exactly as view shows it. It must occur once."},
	"new_str": {"type": "string", "description": "For str_replace: the text to put in its place. Leave it out to delete."},
	"insert_line": {"type": "integer", "description": "For insert: the line after which to insert; 0 is the top."},
	"insert_text": {"type": "string", "description": "For insert: the lines to add."}`

// Decode reads a valid input, and checks that it has the fields that its command needs.
func Decode(data []byte) (*Input, error) {
	var in Input
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, toolcrib.Errorf(toolcrib.InvalidInput, "Line numbers must be plain whole numbers.")
	}
	if in.Command == "insert" && in.InsertText == nil {
		in.InsertText = in.NewStr // as earlier versions of the tool named it
	}
	var missing string
	switch {
	case in.Command == "rename" && (in.OldPath == nil || in.NewPath == nil):
		missing = "old_path and new_path"
	case in.Command != "rename" && in.Path == nil:
		missing = "path"
	case in.Command == "create" && in.FileText == nil:
		missing = "file_text"
	case in.Command == "create" && strings.HasSuffix(*in.Path, "/"):
		missing = "the path of a file, not of a directory; missing directories are made with it"
	case in.Command == "str_replace" && (in.OldStr == nil || *in.OldStr == ""):
		missing = "an old_str that is not empty"
	case in.Command == "insert" && (in.InsertLine == nil || in.InsertText == nil):
		missing = "insert_line and insert_text"
	default:
		return &in, nil
	}
	return nil, toolcrib.Errorf(toolcrib.InvalidInput, "%s needs %s.", in.Command, missing)
}

// Inspection returns the effect of the command, with the paths that it touches as a fact.
func (in *Input) Inspection(paths ...string) toolcrib.Inspection {
	effect := toolcrib.Write
	if in.Command == "view" {
		effect = toolcrib.Read
	}
	return toolcrib.Inspection{Effect: effect, Facts: toolcrib.Facts{"paths": paths}}
}

// Do runs view, create, str_replace or insert. A replacement is confirmed with the words in replaced.
func (f *Folder) Do(ctx context.Context, in *Input, p Path, replaced string) (toolcrib.Result, error) {
	var report string
	var change func(old string) (string, error)
	why := toChange
	switch in.Command {
	case "view":
		result, err := f.view(ctx, p, in.ViewRange)
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		return result, explain(err, p.Shown)
	case "create":
		report = "File created successfully at: " + p.Shown
		why = toCreate
		change = func(old string) (string, error) { return overwrite(old, *in.FileText), nil }
	case "insert":
		report = "The file " + p.Shown + " has been edited."
		change = func(old string) (string, error) { return insert(old, *in.InsertLine, *in.InsertText) }
	default:
		change = func(old string) (string, error) {
			var with string
			if in.NewStr != nil {
				with = *in.NewStr
			}
			edited, from, to, err := replace(old, *in.OldStr, with, p.Shown)
			report = replaced + "\n" + excerpt(edited, from, to, f.Mask)
			return edited, err
		}
	}
	if err := f.exclusively(ctx, func() error { return f.edit(p, why, change) }); err != nil {
		return toolcrib.Result{}, explain(err, p.Shown)
	}
	return toolcrib.TextResult(report), nil
}
