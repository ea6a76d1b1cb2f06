package mcpserver

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// A request is a client's request, with the params that several methods share picked out.
type request struct {
	id     gjson.Result
	method string
	params json.RawMessage

	name      string // of a tool or prompt, or the URI of a resource, or the id of a task
	arguments json.RawMessage
	state     gjson.Result // requestState
	answers   gjson.Result // inputResponses
	meta      requestMeta
}

// requestMeta is what the _meta of a request says.
type requestMeta struct {
	client        mcpwire.Client // a legacy request sets only Meta
	badClientInfo bool
	takesTasks    bool
	progressToken string // as JSON
}

func requestOf(m *mcpwire.Message) *request {
	r := &request{id: gjson.ParseBytes(m.ID), method: m.Method, params: m.Params}
	nameKey := "name"
	if strings.HasPrefix(m.Method, "resources/") {
		nameKey = "uri"
	} else if isTaskMethod(m.Method) {
		nameKey = "taskId"
	}
	for key, value := range mcpwire.Members(m.Params) {
		switch key {
		case nameKey:
			r.name = gjson.ParseBytes(value).Str
		case "arguments":
			r.arguments = value
		case "requestState":
			r.state = gjson.ParseBytes(value)
		case "inputResponses":
			r.answers = gjson.ParseBytes(value)
		case "_meta":
			r.meta = metaOf(gjson.ParseBytes(value))
		}
	}
	return r
}

// param returns the value at a dotted path in the params.
func (r *request) param(path string) gjson.Result { return gjson.GetBytes(r.params, path) }

func metaOf(object gjson.Result) requestMeta {
	var meta requestMeta
	var others mcpwire.Object
	for key, value := range object.ForEach {
		switch key.Str {
		case mcpwire.MetaVersion:
			meta.client.Version = value.Str
		case mcpwire.MetaCapabilities:
			meta.client.Capabilities = relayable(value)
			meta.takesTasks = mcpwire.HasTasks(value)
		case mcpwire.MetaClientInfo:
			meta.client.Info = rawObject(value)
			meta.badClientInfo = !isObjectOrNull(value)
		case mcpwire.MetaLogLevel:
			meta.client.LogLevel = value.Str
		case "progressToken":
			if isID(value) {
				meta.progressToken = value.Raw
			}
		default:
			if key.Str != "" && !strings.HasPrefix(key.Str, mcpwire.MetaPrefix) {
				others = others.Literal(key.Str, value.Raw)
			}
		}
	}
	if others != nil {
		meta.client.Meta = others.Close()
	}
	return meta
}

// modern reports whether the request follows 2026-07-28, which has no handshake.
func (r *request) modern() bool { return r.meta.client.Version >= mcpwire.Modern }

// check returns the refusal of a request that no method could serve, or nil.
func (r *request) check() *mcpwire.RPCError {
	version := r.meta.client.Version
	switch {
	case r.params != nil && r.params[0] != '{':
		return rpcErrorf(mcpwire.CodeInvalidParams, "The params must be an object.")
	case version != "" && !slices.Contains(mcpwire.Versions, version):
		return unsupportedVersion(version)
	case r.modern() && r.meta.client.Capabilities == nil:
		return badMeta(mcpwire.MetaCapabilities)
	case r.modern() && r.meta.badClientInfo:
		return badMeta(mcpwire.MetaClientInfo)
	}
	return nil
}

func badMeta(key string) *mcpwire.RPCError {
	return rpcErrorf(mcpwire.CodeInvalidParams, "The _meta field %q is missing or invalid.", key)
}

func unsupportedVersion(requested string) *mcpwire.RPCError {
	failure := rpcErrorf(mcpwire.CodeUnsupportedVersion, "The protocol version %.40q is not supported.", requested)
	failure.Data = mcpwire.Object{}.
		Raw("supported", stringArray(mcpwire.Versions)).
		String("requested", requested).
		Close()
	return failure
}

// relayable returns those of a client's capabilities that a mounted server can use, or
// nil if they are not an object.
func relayable(capabilities gjson.Result) []byte {
	if !capabilities.IsObject() {
		return nil
	}
	var kept mcpwire.Object
	for key, value := range capabilities.ForEach {
		if !value.IsObject() {
			continue
		}
		switch key.Str {
		case "elicitation", "sampling":
			kept = kept.Literal(key.Str, value.Raw)
		case "roots":
			kept = kept.Literal(key.Str, "{}") // without listChanged, since that notification is not relayed
		case "extensions":
			kept = kept.Raw(key.Str, relayableExtensions(value))
		}
	}
	return kept.Close()
}

// relayableExtensions returns those of a client's extensions that work through the gateway, or nil.
func relayableExtensions(extensions gjson.Result) []byte {
	apps := rawObject(extensions.Get(gjson.Escape(mcpwire.Apps)))
	if apps == nil {
		return nil
	}
	return mcpwire.Object{}.Raw(mcpwire.Apps, apps).Close()
}

// isObjectOrNull is also true of a member that is absent.
func isObjectOrNull(value gjson.Result) bool { return value.IsObject() || value.Type == gjson.Null }

// rawObject returns the bytes of an object, and nil for any other value.
func rawObject(value gjson.Result) []byte {
	if !value.IsObject() {
		return nil
	}
	return []byte(value.Raw)
}

func stringArray(items []string) []byte {
	array := jsontree.NewArray()
	for _, item := range items {
		array.Items = append(array.Items, jsontree.NewString(item))
	}
	return array.Bytes()
}
