// Package skill offers skills: folders of instructions that a model loads when a
// task calls for them.
//
// A skill is a folder with a SKILL.md, whose front matter has a name and a
// description. Only those two are always in context, in the description of one
// read-only tool, which returns a skill's instructions or a file bundled with
// them. Nothing in a skill is ever run. MCP clients also get each skill as a
// prompt and as resources under skill://.
//
// A Crib takes one source of skills, so give all the folders to one call.
package skill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// toolName is the name of the tool that loads skills.
const toolName = "read_skill"

// maxSkills bounds the tool's description, which is in every request.
const maxSkills = 1000

var errManySkills = errors.New("there are more than 1000 skills, which is the limit")

// Folders returns the skills on disk. Each path is a skill, or a folder that
// holds skills. An invalid skill fails the listing, with its file and line.
func Folders(paths ...string) toolcrib.Source {
	s := new(source)
	for _, path := range paths {
		s.folders = append(s.folders, folder{path: path})
	}
	return s
}

// FS is like [Folders] for a file system, such as an embed.FS. Keeping links
// from leading out of it is left to fsys.
func FS(fsys fs.FS) toolcrib.Source { return &source{[]folder{{fsys, "."}}} }

type source struct{ folders []folder }

func (src *source) List(context.Context) (toolcrib.Listing, error) {
	skills, err := src.load()
	if err != nil {
		return toolcrib.Listing{}, err
	}
	var listing toolcrib.Listing
	for _, s := range skills {
		listing.Prompts = append(listing.Prompts, toolcrib.Prompt{
			Name:        s.name,
			Description: s.description,
			Get:         func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) { return s.instructions() },
		})
		listing.Resources = append(listing.Resources, toolcrib.Resource{
			URI:         "skill://" + s.name + "/" + manifestName,
			Name:        s.name,
			Description: s.description,
			MIMEType:    "text/markdown",
			Read:        func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) { return s.content(manifestName) },
		})
	}
	listing.Resources = append(listing.Resources, filesOf(skills))
	offered := slices.DeleteFunc(slices.Clone(skills), func(s *skill) bool { return s.manual })
	if len(offered) > 0 {
		listing.Tools = []toolcrib.Tool{toolFor(offered)}
	}
	return listing, nil
}

// load returns the skills in order of name, which keeps the prompt cache valid.
func (src *source) load() ([]*skill, error) {
	var errs []error
	byName := map[string]*skill{}
	for _, f := range src.folders {
		se := search{seen: map[string]int{}}
		found, err := se.find(f, 0)
		if se.entries > maxSearched {
			return nil, fmt.Errorf("%s has more than %d files and folders to search; name a folder nearer to the skills",
				f.path, maxSearched)
		}
		if se.skills > maxSkills {
			return nil, errManySkills
		}
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("there is no %s in %s, or in the %d levels of folders below it", manifestName, f.path, maxNesting)
		}
		errs = append(errs, err)
		for _, s := range found {
			if first := byName[s.name]; first != nil && s.name != "" && first.path != s.path {
				errs = append(errs, fmt.Errorf("%s: the name %q is taken by %s", s.manifestPath(), s.name, first.manifestPath()))
			}
			byName[s.name] = s
		}
	}
	if len(byName) > maxSkills {
		errs = append(errs, errManySkills)
	}
	sorted := slices.SortedFunc(maps.Values(byName), func(a, b *skill) int { return strings.Compare(a.name, b.name) })
	return sorted, errors.Join(errs...)
}

func named(skills []*skill, name string) (*skill, error) {
	if i := slices.IndexFunc(skills, func(s *skill) bool { return s.name == name }); i >= 0 {
		return skills[i], nil
	}
	return nil, toolcrib.Errorf(toolcrib.NotFound, "There is no skill named %q.", name)
}

func filesOf(skills []*skill) toolcrib.Resource {
	return toolcrib.Resource{
		URI:         "skill://{name}/{+path}",
		Name:        "skill-file",
		Description: "A file that is bundled with a skill.",
		Read: func(_ context.Context, fetch *toolcrib.Fetch) (toolcrib.Result, error) {
			s, err := named(skills, fetch.Args["name"])
			if err != nil {
				return toolcrib.Result{}, err
			}
			return s.content(fetch.Args["path"])
		},
	}
}

const toolDescription = `Loads a skill: instructions for one kind of task. Use it before you start a task that fits a skill below, ` +
	`and then follow what it returns. With a path, it returns a file bundled with the skill. ` +
	`Do not use it when no skill fits. It only reads, and runs nothing.

Skills:`

const toolSchema = `{"type":"object","properties":{` +
	`"name":{"type":"string","description":"The skill to load.","enum":%s},` +
	`"path":{"type":"string","description":"A bundled file that the instructions name, e.g. references/forms.md. Leave it out to get the instructions."}},` +
	`"required":["name"],"additionalProperties":false}`

func toolFor(skills []*skill) toolcrib.Tool {
	lines := []string{toolDescription}
	names := jsontree.NewArray()
	for _, s := range skills {
		lines = append(lines, "- "+s.name+": "+s.description)
		names.Items = append(names.Items, jsontree.NewString(s.name))
	}
	tool := toolcrib.Raw(toolName, strings.Join(lines, "\n"), fmt.Sprintf(toolSchema, names.Bytes()),
		func(_ context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
			var input struct{ Name, Path string }
			if err := json.Unmarshal(call.Input, &input); err != nil {
				return toolcrib.Result{}, err
			}
			s, err := named(skills, input.Name)
			switch {
			case err != nil:
				return toolcrib.Result{}, err
			case input.Path == "":
				return s.instructions()
			}
			return s.content(input.Path)
		})
	tool.AlwaysLoaded = true // a model does not search for a skill that it has never heard of
	return tool.ReadOnly()
}
