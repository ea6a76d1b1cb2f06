package config

import (
	"context"
	"errors"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/tools/skill"
)

type skillsSection struct {
	Skills folderList `json:"skills" desc:"Folders that are skills, with a SKILL.md, or that hold skills."`
}

// A folderList is a list of paths, for which a single one may stand.
type folderList []text

// DecodeNode implements [textfile.Decoder].
func (l *folderList) DecodeNode(n textfile.Node) error {
	if n.Value.Is(jsontree.Array) {
		return n.Decode((*[]text)(l))
	}
	*l = make(folderList, 1)
	return n.Decode(&(*l)[0])
}

// openSkills offers the skills of all files through one tool.
func openSkills(_ context.Context, b *build) error {
	var folders []string
	var errs []error
	for _, f := range b.files {
		for _, folder := range f.Skills {
			path, err := b.expandPath(folder)
			if err == nil && path == "" {
				err = folder.at.Errorf("the path is empty")
			}
			folders, errs = append(folders, path), append(errs, err)
		}
	}
	if len(folders) > 0 {
		b.addSource(skill.Folders(folders...))
	}
	return errors.Join(errs...)
}
