package toolcrib

import (
	"context"
	"slices"

	"github.com/yosida95/uritemplate/v3"
)

// A Resource is content that an application reads by its URI, without a tool call.
type Resource struct {
	// URI may be an RFC 6570 template, whose variables Read finds in Fetch.Args.
	URI         string
	Name        string
	Title       string
	Description string
	MIMEType    string
	Read        FetchFunc
	Complete    CompleteFunc // optional: suggests values for a variable
	// Subscribe, if set, is called while someone wants to hear of changes to
	// uri, which the source then reports as a [Watcher].
	Subscribe func(ctx context.Context, uri string) (stop func(), err error)
	// Unlisted keeps a resource out of listings. It is tried after all others.
	Unlisted bool

	Service   string   // as in Tool
	OnlyFor   []string // the ids of the only callers to whom it is listed, if set
	Untrusted bool
	Wire      Wire

	from     *origin
	ownURI   string                // as the source lists it
	template *uritemplate.Template // of ownURI
}

// A Prompt is a message template that a person picks and fills in.
type Prompt struct {
	Name        string
	Title       string
	Description string
	Arguments   []PromptArgument
	Get         FetchFunc
	Complete    CompleteFunc // optional: suggests values for an argument

	Service   string   // as in Tool
	OnlyFor   []string // the ids of the only callers to whom it is listed, if set
	Untrusted bool
	Wire      Wire

	from *origin
}

// A PromptArgument is one blank of a [Prompt].
type PromptArgument struct {
	Name        string
	Description string
	Required    bool
}

// A Fetch asks for a resource or a prompt.
type Fetch struct {
	Name string // a resource's URI, or a prompt's name
	Args map[string]string
	Peer
}

// A FetchFunc returns the content of a resource or prompt, under the same
// contract as a [Handler].
type FetchFunc func(ctx context.Context, fetch *Fetch) (Result, error)

// A CompleteFunc suggests values for an argument of which value has been typed.
// It gets the arguments that are already filled in.
type CompleteFunc func(ctx context.Context, argument, value string, filled map[string]string) ([]string, error)

// List makes a Resource a [Source] of itself.
func (r Resource) List(context.Context) (Listing, error) {
	return Listing{Resources: []Resource{r}}, nil
}

// List makes a Prompt a [Source] of itself.
func (p Prompt) List(context.Context) (Listing, error) { return Listing{Prompts: []Prompt{p}}, nil }

// IsTemplate reports whether the URI of a resource from [Crib.Resources] has variables.
func (r Resource) IsTemplate() bool { return r.template != nil }

func (r Resource) same(o Resource) bool {
	return r.URI == o.URI && r.Name == o.Name && r.Title == o.Title && r.Description == o.Description &&
		r.MIMEType == o.MIMEType && slices.Equal(r.OnlyFor, o.OnlyFor) && slices.Equal(r.Wire.JSON, o.Wire.JSON)
}

func (p Prompt) same(o Prompt) bool {
	return p.Name == o.Name && p.Title == o.Title && p.Description == o.Description &&
		slices.Equal(p.Arguments, o.Arguments) && slices.Equal(p.OnlyFor, o.OnlyFor) && slices.Equal(p.Wire.JSON, o.Wire.JSON)
}

// Content marks an [Entry] that is no tool. Reading a resource or a prompt takes
// the same path as a call, and is then a read with such an entry as its tool:
//
//	SERVICE_resources  {"uri": "file:///notes.md"}
//	SERVICE_prompts    {"name": "review", "arguments": {"file": "a.go"}}
//
// For the user's own, the names are "resources" and "prompts". The URI is the one
// that the source knows, without a prefix that tells two sources apart.
type Content struct {
	// Prompts says that the entry stands for prompts, not for resources.
	Prompts bool
	// Tools are those of the same source and service. Its content often holds what
	// they return, so it should be no way around what policy says of them.
	Tools []*Entry
}
