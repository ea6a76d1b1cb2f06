package mcpserver

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	methodInitialize = "initialize"
	methodPing       = "ping"
	methodCall       = "tools/call"
	methodRead       = "resources/read"
	methodPrompt     = "prompts/get"
	methodCancelled  = "notifications/cancelled"
	methodElicit     = "elicitation/create"
)

// A method serves one kind of request.
type method struct {
	handle     func(*exchange, context.Context) (json.RawMessage, error)
	legacyOnly bool
	modernOnly bool
	// inOrder methods are handled before the next message is read, since that may
	// depend on them. They do not block.
	inOrder bool
}

var methods = map[string]method{
	methodCall:                 {handle: (*exchange).callTool},
	methodRead:                 {handle: (*exchange).readResource},
	methodPrompt:               {handle: (*exchange).getPrompt},
	"tools/list":               {handle: (*exchange).listTools},
	"resources/list":           {handle: (*exchange).listResources},
	"resources/templates/list": {handle: (*exchange).listTemplates},
	"prompts/list":             {handle: (*exchange).listPrompts},
	"completion/complete":      {handle: (*exchange).complete},

	"server/discover":      {handle: (*exchange).discover, modernOnly: true},
	"subscriptions/listen": {handle: (*exchange).listen, modernOnly: true},
	methodGetTask:          {handle: (*exchange).getTask, modernOnly: true},
	methodUpdateTask:       {handle: (*exchange).updateTask, modernOnly: true},
	methodCancelTask:       {handle: (*exchange).cancelTask, modernOnly: true},

	methodInitialize:        {handle: (*exchange).initialize, legacyOnly: true, inOrder: true},
	"logging/setLevel":      {handle: (*exchange).setLogLevel, legacyOnly: true, inOrder: true},
	methodPing:              {handle: (*exchange).ping, legacyOnly: true},
	"resources/subscribe":   {handle: (*exchange).subscribe, legacyOnly: true},
	"resources/unsubscribe": {handle: (*exchange).unsubscribe, legacyOnly: true},
}

// capabilities has all that is served, whatever the Crib holds now, since a mounted
// server may come up at any time.
const capabilities = `{"completions":{},"extensions":{"` + mcpwire.Apps + `":{},"` + mcpwire.TasksExtension + `":{}},` +
	`"logging":{},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"tools":{"listChanged":true}}`

var emptyResult = json.RawMessage("{}")

func (x *exchange) initialize(ctx context.Context) (json.RawMessage, error) {
	if x.params == nil {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "initialize needs params.")
	}
	version := mcpwire.Legacy
	if wanted := x.param("protocolVersion").Str; wanted < mcpwire.Modern && slices.Contains(mcpwire.Versions, wanted) {
		version = strings.Clone(wanted) // the session must not keep the whole message
	}
	client := mcpwire.Client{
		Version:      version,
		Capabilities: relayable(x.param("capabilities")),
		Info:         rawObject(x.param("clientInfo")),
		LogLevel:     "info",
	}
	if len(client.Capabilities)+len(client.Info) > maxClientInfo {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams,
			"clientInfo and capabilities are over the limit of %d KiB.", maxClientInfo>>10)
	}
	if !x.session.initialize(client) {
		return nil, rpcErrorf(mcpwire.CodeInvalidRequest, "The session is already initialized.")
	}
	result := mcpwire.Object{}.
		String("protocolVersion", version).
		Literal("capabilities", capabilities).
		Raw("serverInfo", x.server.info).
		Text("instructions", x.server.instructionsFor(ctx))
	return result.Close(), nil
}

func (x *exchange) discover(ctx context.Context) (json.RawMessage, error) {
	result := mcpwire.Cacheable(mcpwire.Modern).
		Raw("supportedVersions", stringArray(mcpwire.Versions)).
		Literal("capabilities", capabilities).
		Text("instructions", x.server.instructionsFor(ctx))
	return x.withServerInfo(result), nil
}

// instructionsFor returns the server's own instructions, and then those of the services that the caller is offered.
func (s *Server) instructionsFor(ctx context.Context) string {
	all := []string{s.instructions}
	for _, instructions := range s.crib().Instructions(ctx) {
		all = append(all, instructions.String())
	}
	return strings.TrimSpace(strings.Join(all, "\n\n"))
}

func (x *exchange) ping(context.Context) (json.RawMessage, error) { return emptyResult, nil }

func (x *exchange) setLogLevel(context.Context) (json.RawMessage, error) {
	i := slices.Index(mcpwire.LogLevels, x.param("level").Str)
	if i < 0 {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams,
			"The level must be one of %s.", strings.Join(mcpwire.LogLevels, ", "))
	}
	x.session.setLogLevel(mcpwire.LogLevels[i])
	return emptyResult, nil
}

// withServerInfo closes a result. It names the server to a modern client, which has
// had no handshake to learn that from.
func (x *exchange) withServerInfo(result mcpwire.Object) json.RawMessage {
	if x.modern() {
		result = result.Raw("_meta", mcpwire.Object{}.Raw(mcpwire.MetaServerInfo, x.server.info).Close())
	}
	return result.Close()
}
