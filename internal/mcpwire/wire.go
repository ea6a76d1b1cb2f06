// Package mcpwire converts between toolcrib's neutral types and MCP's JSON,
// without loss in either direction. The server and the client side share it.
// Functions that parse expect valid JSON, and keep the bytes that they are given.
//
// A call that is relayed from a client to a mounted server follows these
// conventions, whichever era of the protocol either of them speaks:
//
//   - Peer.Wire is a [Client]: the downstream client, with only the capabilities
//     that can be relayed for this request.
//   - Question.Requests is the modern inputRequests object, and Peer.Answers the
//     inputResponses object. For a legacy client the server sends the requests
//     itself and dispatches the call again.
//   - Peer.OnLog carries the params of notifications/message.
//   - An upstream's JSON-RPC error is an [*RPCError] in Error.Cause, so that the
//     codes that matter to the client are relayed.
//   - A result that came from a server keeps its bytes in Result.Wire, without
//     its resultType, cache hints and serverInfo.
package mcpwire

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

// Protocol marks a [toolcrib.Wire] that holds MCP.
const Protocol toolcrib.Protocol = "mcp"

// Revisions are dates, so they compare as strings.
const (
	Modern = "2026-07-28" // the first without a handshake
	Legacy = "2025-11-25" // the last with one
)

// Versions lists the revisions that are spoken, newest first.
var Versions = []string{Modern, Legacy, "2025-06-18", "2025-03-26", "2024-11-05"}

// The keys of _meta that the modern protocol reserves.
const (
	MetaPrefix       = "io.modelcontextprotocol/"
	MetaVersion      = MetaPrefix + "protocolVersion"
	MetaCapabilities = MetaPrefix + "clientCapabilities"
	MetaClientInfo   = MetaPrefix + "clientInfo"
	MetaServerInfo   = MetaPrefix + "serverInfo"
	MetaLogLevel     = MetaPrefix + "logLevel"
	MetaSubscription = MetaPrefix + "subscriptionId"
)

// JSON-RPC error codes.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeResourceNotFound   = -32002 // legacy; CodeInvalidParams since
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeURLElicitation     = -32042 // 2025-11-25 only
)

// An RPCError is the error member of a JSON-RPC response.
type RPCError struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *RPCError) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

// Wire marks raw as MCP. No bytes give the zero Wire.
func Wire(raw []byte) toolcrib.Wire {
	if len(raw) == 0 {
		return toolcrib.Wire{}
	}
	return toolcrib.Wire{Protocol: Protocol, JSON: raw}
}

// A Client describes the client behind one request. It is the JSON of Peer.Wire.
type Client struct {
	Version      string          `json:"protocolVersion,omitempty"`
	Capabilities json.RawMessage `json:"capabilities,omitempty"`
	Info         json.RawMessage `json:"clientInfo,omitempty"`
	// LogLevel is the least severe level that the client wants. Unset, it wants no logs.
	LogLevel string `json:"logLevel,omitempty"`
	// Meta is the request's _meta without the progress token and the reserved keys.
	Meta json.RawMessage `json:"meta,omitempty"`
}

// ClientOf returns the client of a call. It is zero if the call did not come over MCP.
func ClientOf(peer *toolcrib.Peer) Client {
	var c Client
	for key, value := range Members(peer.Wire.In(Protocol)) {
		switch key {
		case "protocolVersion":
			c.Version = unquote(value)
		case "capabilities":
			c.Capabilities = value
		case "clientInfo":
			c.Info = value
		case "logLevel":
			c.LogLevel = unquote(value)
		case "meta":
			c.Meta = value
		}
	}
	return c
}

// Wire returns the client as the value of Peer.Wire.
func (c Client) Wire() toolcrib.Wire {
	o := Object{}.
		Text("protocolVersion", c.Version).
		Raw("capabilities", c.Capabilities).
		Raw("clientInfo", c.Info).
		Text("logLevel", c.LogLevel).
		Raw("meta", c.Meta)
	return Wire(o.Close())
}

// Can reports whether the client declares the capability at a dotted path, such as "elicitation.url".
func (c Client) Can(path string) bool { return gjson.GetBytes(c.Capabilities, path).IsObject() }

// LogLevels lists the levels of a log message, least severe first.
var LogLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Wants reports whether the client wants log messages of that level.
func (c Client) Wants(level string) bool {
	return c.LogLevel != "" && slices.Index(LogLevels, level) >= slices.Index(LogLevels, c.LogLevel)
}
