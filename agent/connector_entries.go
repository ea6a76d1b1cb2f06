package agent

import (
	"cmp"
	"encoding/json"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// betaConnector is the beta that a request with a [claude.Connector] needs.
const betaConnector = "mcp-client-2026-11-21"

// connectorServer returns a connector's entry in mcp_servers.
func connectorServer(c claude.Connector) *jsontree.Value {
	server := wire.Typed("url").Set("name", jsontree.NewString(c.Name)).Set("url", jsontree.NewString(c.URL))
	if c.Token != "" {
		server.Set("authorization_token", jsontree.NewString(c.Token))
	}
	return server
}

// connectorToolset returns a connector's entry in tools.
func connectorToolset(c claude.Connector) json.RawMessage {
	enabled := func(on bool) *jsontree.Value { return wire.Object("enabled", jsontree.NewBool(on)) }
	var defaults *jsontree.Value
	if c.Include != nil {
		defaults = enabled(false)
	}
	if c.DeferLoading {
		defaults = cmp.Or(defaults, jsontree.NewObject()).Set("defer_loading", jsontree.NewBool(true))
	}
	configs := jsontree.NewObject()
	for _, name := range c.Include {
		configs.Set(name, enabled(true))
	}
	for _, name := range c.Exclude {
		configs.Set(name, enabled(false))
	}
	toolset := wire.Typed("mcp_toolset").Set("mcp_server_name", jsontree.NewString(c.Name))
	if defaults != nil {
		toolset.Set("default_config", defaults)
	}
	if len(configs.Members) > 0 {
		toolset.Set("configs", configs)
	}
	return toolset.Bytes()
}
