package config

import (
	"context"
	"errors"

	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/tools/skill"
)

type skillsSection struct {
	Skills textfile.List[text] `json:"skills" desc:"Folders that are skills, with a SKILL.md, or that hold skills."`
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
			folders = append(folders, path)
			errs = append(errs, err)
		}
	}
	if len(folders) > 0 {
		b.addSource(skill.Folders(folders...))
	}
	return errors.Join(errs...)
}
