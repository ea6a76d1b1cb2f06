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
	// Before the modern revision, structured content is an object or nothing.
	fits := version >= Modern || len(r.Structured) == 0 || bytes.HasPrefix(bytes.TrimSpace(r.Structured), []byte("{"))
	if raw := direct(Complete(version), r, version, "content"); raw != nil && (fits || r.Question != nil) {
		return raw
	}
	o := Complete(version).Raw("content", Array(r.Blocks(), func(b toolcrib.Block) json.RawMessage { return encodeBlock(b, version) }))
	if fits {
		o = o.Raw("structuredContent", r.Structured)
	}
	if r.Err != nil {
		o = o.Literal("isError", "true")
	}
	return o.Close()
}

// ReadResult is like [CallResult] for resources/read.
func ReadResult(r *toolcrib.Result, version string) json.RawMessage {
	o := Cacheable(version)
	if raw := direct(o, r, version, "contents"); raw != nil {
		return raw
	}
	return o.Raw("contents", Array(r.Content, encodeContents)).Close()
}

// PromptResult is like [CallResult] for prompts/get.
func PromptResult(r *toolcrib.Result, version string) json.RawMessage {
	if raw := direct(Complete(version), r, version, "messages"); raw != nil {
		return raw
	}
	return Complete(version).Raw("messages", Array(r.Blocks(), func(b toolcrib.Block) json.RawMessage {
		role := "user"
		if b.Assistant {
			role = "assistant"
		}
		return Object{}.String("role", role).Raw("content", encodeBlock(b, version)).Close()
	})).Close()
}

// Complete starts a final result.
func Complete(version string) Object {
	if version < Modern {
		return nil
	}
	return Object(`{"resultType":"complete"`)
}

// Cacheable starts a final result of a method whose results say how long they
// may be cached: not at all, since they depend on the caller and on policy.
func Cacheable(version string) Object {
	if version < Modern {
		return nil
	}
	return Complete(version).Literal("ttlMs", "0").String("cacheScope", "private")
}

// direct returns a result that needs no encoding of its blocks, or nil.
func direct(start Object, r *toolcrib.Result, version, required string) json.RawMessage {
	if r.Question != nil {
		return inputRequired(r.Question)
	}
	raw := r.Wire.In(Protocol)
	if bytes.IndexByte(raw, '"') < 0 || slices.ContainsFunc(r.Content, func(b toolcrib.Block) bool { return !knows(version, b) }) ||
		len(r.Content) == 0 && !gjson.GetBytes(raw, required).IsArray() {
		return nil
	}
	return relay(start, raw)
}

func inputRequired(q *toolcrib.Question) json.RawMessage {
	return Object{}.String("resultType", "input_required").Raw("inputRequests", q.Requests.In(Protocol)).Text("requestState", q.State).Close()
}

// relay adds to o the members of a result that has been parsed here, and has at least one.
func relay(o Object, raw []byte) json.RawMessage {
	if len(o) == 0 {
		return raw
	}
	return slices.Concat([]byte(o), []byte(","), bytes.TrimSpace(raw)[1:])
}

// Without returns an object short of the members to drop, or nil if none is left.
func Without(object gjson.Result, drop func(key string) bool) json.RawMessage {
	var o Object
	if object.IsObject() {
		for key, value := range object.ForEach {
			if !drop(key.Str) {
				o = o.Literal(key.Str, value.Raw)
			}
		}
	}
	if o == nil {
		return nil
	}
	return o.Close()
}
