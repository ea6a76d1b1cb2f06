package mcpwire

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// ParseResource reads one entry of a resources/list or resources/templates/list
// result. The resource is Untrusted and has no functions yet.
func ParseResource(raw []byte) (toolcrib.Resource, error) {
	def := gjson.ParseBytes(raw)
	r := toolcrib.Resource{
		URI:         cmp.Or(def.Get("uri").Str, def.Get("uriTemplate").Str),
		Name:        def.Get("name").Str,
		Title:       def.Get("title").Str,
		Description: def.Get("description").Str,
		MIMEType:    def.Get("mimeType").Str,
		Untrusted:   true,
		Wire:        Wire(raw),
	}
	if r.URI == "" {
		return r, errors.New("the resource has no URI")
	}
	return r, nil
}

// ResourceDefinition returns a resource or template from Crib.Resources as its list shows it.
func ResourceDefinition(r toolcrib.Resource) json.RawMessage {
	def, _ := baseOf(r.Wire)
	key := "uri"
	if r.IsTemplate() {
		key = "uriTemplate"
	}
	def.Set(key, jsontree.NewString(r.URI))
	describe(def, cmp.Or(r.Name, r.URI), r.Title, r.Description)
	setText(def, "mimeType", r.MIMEType)
	return def.Bytes()
}

// ParsePrompt reads one entry of a prompts/list result. The prompt is Untrusted
// and has no functions yet.
func ParsePrompt(raw []byte) (toolcrib.Prompt, error) {
	def := gjson.ParseBytes(raw)
	p := toolcrib.Prompt{
		Name:        def.Get("name").Str,
		Title:       def.Get("title").Str,
		Description: def.Get("description").Str,
		Untrusted:   true,
		Wire:        Wire(raw),
	}
	for _, arg := range def.Get("arguments").Array() {
		p.Arguments = append(p.Arguments, toolcrib.PromptArgument{
			Name:        arg.Get("name").Str,
			Description: arg.Get("description").Str,
			Required:    arg.Get("required").Bool(),
		})
	}
	if p.Name == "" {
		return p, errors.New("the prompt has no name")
	}
	return p, nil
}

// PromptDefinition returns a prompt as prompts/list shows it.
func PromptDefinition(p toolcrib.Prompt) json.RawMessage {
	def, relayed := baseOf(p.Wire)
	describe(def, p.Name, p.Title, p.Description)
	if !relayed && len(p.Arguments) > 0 {
		args := jsontree.NewArray()
		for _, a := range p.Arguments {
			arg := jsontree.NewObject()
			describe(arg, a.Name, "", a.Description)
			args.Items = append(args.Items, arg.Set("required", jsontree.NewBool(a.Required)))
		}
		def.Set("arguments", args)
	}
	return def.Bytes()
}

func describe(def *jsontree.Value, name, title, description string) {
	def.Set("name", jsontree.NewString(name))
	setText(def, "title", title)
	setText(def, "description", description)
}
