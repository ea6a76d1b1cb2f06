package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// remoteSection declares what runs at Anthropic.
type remoteSection struct {
	ServerTools  []serverTool            `json:"server_tools" desc:"web_search, web_fetch, code_execution, or entries as the API takes them."`
	Connectors   textfile.Map[connector] `json:"connectors" desc:"Public MCP servers that the API calls itself, by name."`
	HostedSkills textfile.Strings        `json:"hosted_skills" desc:"Skills that the API hosts, such as pptx or skill_01ab@3."`
}

type serverTool struct{ entry *jsontree.Value }

// DecodeNode implements [textfile.Decoder]. It takes a name, an entry with a
// name and options, or an entry with its own dated type.
func (t *serverTool) DecodeNode(n textfile.Node) error {
	if n.Value.Get("type") != nil {
		t.entry = n.Value
		return nil
	}
	known := map[string]claude.ServerTool{
		"web_search":     claude.WebSearch(nil),
		"web_fetch":      claude.WebFetch(nil),
		"code_execution": claude.CodeExecution(),
	}
	name := cmp.Or(n.Value.Str(), n.Value.Get("name").Str())
	if name == "" {
		return n.Expected("a server tool's name, or an entry such as {name: web_search, max_uses: 3}")
	}
	if known[name] == nil {
		return n.Wrap(textfile.Unknown("server tool", name, []string{"web_search", "web_fetch", "code_execution"}))
	}
	t.entry, _ = jsontree.Parse(known[name]) // our own JSON
	for _, option := range n.Value.Fields() {
		t.entry.Set(option.Key, option.Value)
	}
	return nil
}

type connector struct {
	URL     text             `json:"url" required:"true" desc:"The server's https address."`
	Token   text             `json:"token" desc:"A bearer token for it."`
	Include textfile.Strings `json:"include" desc:"The exact names of the only tools that are enabled."`
	Exclude textfile.Strings `json:"exclude" desc:"The exact names of tools that are disabled."`
	Defer   bool             `json:"defer_loading" desc:"Leave its tools out of context until a search finds them."`
}

// DecodeNode implements [textfile.Decoder]. It takes a bare URL too.
func (c *connector) DecodeNode(n textfile.Node) error {
	if n.Value.Is(jsontree.String) {
		return n.Decode(&c.URL)
	}
	type long connector
	if err := n.Decode((*long)(c)); err != nil {
		return err
	}
	for _, name := range slices.Concat(c.Include, c.Exclude) {
		if strings.ContainsAny(name, "*?[") {
			return n.Errorf("%q is a glob, but the API takes only exact names for a connector's tools", name)
		}
	}
	return nil
}

// remoteNames returns the names and globs by which policy knows what runs at Anthropic.
func (b *build) remoteNames() (names []string) {
	for _, f := range b.files {
		for _, tool := range f.ServerTools {
			names = append(names, tool.entry.Get("name").Str())
		}
		for _, c := range f.Connectors {
			names = append(names, c.Key+"_*")
		}
	}
	return names
}

// addRemote sets the options for what runs at Anthropic. A nearer file replaces a
// whole list of tools or skills, and a connector of the same name.
func (b *build) addRemote(o *agent.Options) error {
	for _, f := range b.files {
		if f.ServerTools != nil {
			o.ServerTools = nil
		}
		for _, tool := range f.ServerTools {
			o.ServerTools = append(o.ServerTools, tool.entry.Bytes())
		}
		if f.HostedSkills != nil {
			o.HostedSkills = nil
		}
		for _, name := range f.HostedSkills {
			o.HostedSkills = append(o.HostedSkills, hostedSkill(name))
		}
		for _, entry := range f.Connectors {
			if err := b.addConnector(o, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// hostedSkill reads a name such as pptx or skill_01ab@3.
func hostedSkill(name string) claude.Skill {
	id, version, _ := strings.Cut(name, "@")
	skill := claude.Skill{Type: "anthropic", ID: id, Version: version}
	if strings.HasPrefix(id, "skill_") {
		skill.Type = "custom"
	}
	return skill
}

func (b *build) addConnector(o *agent.Options, entry textfile.Entry[connector]) error {
	c := entry.Value
	url, urlErr := b.expand(c.URL)
	token, tokenErr := b.expandSecret(c.Token)
	if urlErr == nil && !strings.HasPrefix(url, "https://") {
		return entry.At.Errorf("a connector needs a public https:// url; mount a local server under mcpServers instead")
	}
	b.crib.agentErr = errors.Join(b.crib.agentErr, urlErr, tokenErr)
	o.Connectors = slices.DeleteFunc(o.Connectors, func(old claude.Connector) bool { return old.Name == entry.Key })
	o.Connectors = append(o.Connectors, claude.Connector{
		Name:         entry.Key,
		URL:          url,
		Token:        token,
		Include:      c.Include,
		Exclude:      c.Exclude,
		DeferLoading: c.Defer,
	})
	return nil
}
