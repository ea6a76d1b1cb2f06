package mcpwire

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

// CallResult returns the result of tools/call for a client of that revision. The
// call is done or, for a modern client, has a Question.
func CallResult(r *toolcrib.Result, version string) json.RawMessage {
	if r.Question != nil {
		return inputRequired(r.Question)
	}
	start := Complete(version)
	structuredFits := fitsStructuredContent(r.Structured, version)
	if structuredFits && canRelay(r, version, "content") {
		return relay(start, r.Wire.JSON)
	}
	o := start.Raw("content", Array(r.Blocks(), func(b toolcrib.Block) json.RawMessage { return encodeBlock(b, version) }))
	if structuredFits {
		o = o.Raw("structuredContent", r.Structured)
	}
	if r.Err != nil {
		o = o.Literal("isError", "true")
	}
	return o.Close()
}

// fitsStructuredContent reports whether a client of that revision takes the value.
// Legacy ones take only an object.
func fitsStructuredContent(value []byte, version string) bool {
	isObject := bytes.HasPrefix(bytes.TrimSpace(value), []byte("{"))
	return version >= Modern || len(value) == 0 || isObject
}

// ReadResult is like [CallResult] for resources/read.
func ReadResult(r *toolcrib.Result, version string) json.RawMessage {
	if r.Question != nil {
		return inputRequired(r.Question)
	}
	start := Cacheable(version)
	if canRelay(r, version, "contents") {
		return relay(start, r.Wire.JSON)
	}
	return start.Raw("contents", Array(r.Content, encodeContents)).Close()
}

// PromptResult is like [CallResult] for prompts/get.
func PromptResult(r *toolcrib.Result, version string) json.RawMessage {
	if r.Question != nil {
		return inputRequired(r.Question)
	}
	start := Complete(version)
	if canRelay(r, version, "messages") {
		return relay(start, r.Wire.JSON)
	}
	messages := Array(r.Blocks(), func(b toolcrib.Block) json.RawMessage {
		role := "user"
		if b.Assistant {
			role = "assistant"
		}
		return Object{}.String("role", role).Raw("content", encodeBlock(b, version)).Close()
	})
	return start.Raw("messages", messages).Close()
}

// Complete starts a final result.
func Complete(version string) Object {
	if version < Modern {
		return nil
	}
	return Object{}.String("resultType", "complete")
}

// Cacheable starts a final result of a method whose results say how long they
// may be cached: not at all, since they depend on the caller and on policy.
func Cacheable(version string) Object {
	if version < Modern {
		return nil
	}
	return Complete(version).Literal("ttlMs", "0").String("cacheScope", "private")
}

func inputRequired(q *toolcrib.Question) json.RawMessage {
	return Object{}.
		String("resultType", "input_required").
		Raw("inputRequests", q.Requests.In(Protocol)).
		Text("requestState", q.State).
		Close()
}

// canRelay reports whether a mounted server's own bytes are a valid result for a
// client of that revision. listKey names the array that such a result must have.
func canRelay(r *toolcrib.Result, version, listKey string) bool {
	raw := r.Wire.In(Protocol)
	if hasMembers := bytes.Contains(raw, []byte(`"`)); !hasMembers {
		return false
	}
	if len(r.Content) == 0 {
		return gjson.GetBytes(raw, listKey).IsArray()
	}
	return !slices.ContainsFunc(r.Content, func(b toolcrib.Block) bool { return !hasBlockType(version, b.Type) })
}

// relay returns an object with the members of start and then those of raw, which has at least one.
func relay(start Object, raw []byte) json.RawMessage {
	if len(start) == 0 {
		return raw
	}
	members := bytes.TrimPrefix(bytes.TrimSpace(raw), []byte("{"))
	return slices.Concat([]byte(start), []byte(","), members)
}
