package mcpwire

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

// ParseCallResult reads the result of tools/call. The text of an isError result
// moves into Result.Err, and input_required becomes Result.Question.
func ParseCallResult(raw []byte) (toolcrib.Result, error) {
	failed := false
	r, err := parseResult(raw, func(r *toolcrib.Result, key string, in *reader) {
		switch key {
		case "content":
			for range in.items {
				r.Content = append(r.Content, in.fields(true).block())
			}
		case "structuredContent":
			if value := in.value(); string(value) != "null" {
				r.Structured = value
			}
		case "isError":
			failed = gjson.ParseBytes(in.value()).Bool()
		default:
			in.value()
		}
	})
	if err != nil {
		return toolcrib.Result{}, err
	}
	if failed && r.Question == nil {
		r.Err, r.Content = splitError(r.Content)
	}
	return r, nil
}

// splitError makes an error of the texts in content, and returns the other blocks.
func splitError(content []toolcrib.Block) (*toolcrib.Error, []toolcrib.Block) {
	var texts []string
	var others []toolcrib.Block
	for _, b := range content {
		if b.Type == toolcrib.TextBlock {
			texts = append(texts, b.Text)
		} else {
			others = append(others, b)
		}
	}
	message := strings.Join(texts, "\n")
	if strings.TrimSpace(message) == "" {
		message = "The tool reported an error without a message."
	}
	return &toolcrib.Error{Kind: kindOf(message), Message: message, Verbatim: true}, others
}

// kindOf returns the kind of a server's error. That is known only if the server is
// another toolcrib, whose messages start with it.
func kindOf(message string) toolcrib.Kind {
	label, _, _ := strings.Cut(message, ": ")
	switch kind := toolcrib.Kind(label); kind {
	case toolcrib.InvalidInput, toolcrib.NotFound, toolcrib.PermissionDenied,
		toolcrib.TransientFailure, toolcrib.OutcomeUnknown:
		return kind
	}
	return toolcrib.Internal
}

// ParseReadResult reads the result of resources/read.
func ParseReadResult(raw []byte) (toolcrib.Result, error) {
	return parseList(raw, "contents", func(in *reader) toolcrib.Block { return in.fields(false).readContents() })
}

// ParsePromptResult reads the result of prompts/get.
func ParsePromptResult(raw []byte) (toolcrib.Result, error) {
	return parseList(raw, "messages", (*reader).promptMessage)
}

func (r *reader) promptMessage() toolcrib.Block {
	block := toolcrib.Block{Type: toolcrib.OpaqueBlock}
	role := ""
	for key := range r.members {
		switch key {
		case "content":
			block = r.fields(true).block()
		case "role":
			role = unquote(r.value())
		default:
			r.value()
		}
	}
	block.Assistant = role == "assistant"
	return block
}

// parseList reads a result whose content is the array under listKey.
func parseList(raw []byte, listKey string, readItem func(*reader) toolcrib.Block) (toolcrib.Result, error) {
	return parseResult(raw, func(r *toolcrib.Result, key string, in *reader) {
		if key != listKey {
			in.value()
			return
		}
		for range in.items {
			r.Content = append(r.Content, readItem(in))
		}
	})
}

// A member is one key of an object, and its value as JSON.
type member struct {
	key   string
	value []byte
}

// parseResult reads the members that all results share, and has readMember read the
// value of each other one.
//
// Result.Wire keeps all but the members that concern the connection to the server,
// so that it can be relayed to any client without being read again.
func parseResult(raw []byte, readMember func(r *toolcrib.Result, key string, in *reader)) (toolcrib.Result, error) {
	raw = bytes.TrimSpace(raw)
	if !bytes.HasPrefix(raw, []byte("{")) {
		return toolcrib.Result{}, errors.New("the result is not a JSON object")
	}
	var (
		result     = toolcrib.Result{Untrusted: true}
		question   toolcrib.Question
		resultType string
		kept       []member
		changed    bool // whether kept lacks something that raw has
	)
	in := &reader{raw: raw}
	for key := range in.members {
		switch key {
		case "resultType":
			resultType = unquote(in.value())
			changed = true
		case "ttlMs", "cacheScope":
			in.value()
			changed = true
		case "inputRequests":
			if value := in.value(); bytes.HasPrefix(value, []byte("{")) {
				question.Requests = Wire(value)
			}
		case "requestState":
			question.State = unquote(in.value())
		case "_meta":
			meta := in.value()
			if bytes.Contains(meta, []byte("serverInfo")) {
				meta = withoutMember(meta, MetaServerInfo)
				changed = true
			}
			kept = append(kept, member{key: key, value: meta})
		default:
			start := in.offset
			readMember(&result, key, in)
			kept = append(kept, member{key: key, value: in.since(start)})
		}
	}
	switch {
	case in.err != nil:
		return toolcrib.Result{}, fmt.Errorf("the result is not JSON: %w", in.err)
	case resultType == "input_required":
		return toolcrib.Result{Question: &question, Untrusted: true}, nil
	case resultType != "" && resultType != "complete":
		return toolcrib.Result{}, fmt.Errorf("the result has the unknown type %.40q", resultType)
	}
	if changed {
		raw = objectOf(kept)
	}
	result.Wire = Wire(raw)
	return result, nil
}

func objectOf(members []member) []byte {
	var o Object
	for _, m := range members {
		o = o.Raw(m.key, m.value)
	}
	return o.Close()
}

// withoutMember returns an object without the member of that key, or nil if no other is left.
func withoutMember(object []byte, key string) []byte {
	var rest Object
	for name, value := range Members(object) {
		if name != key {
			rest = rest.Raw(name, value)
		}
	}
	if rest == nil {
		return nil
	}
	return rest.Close()
}
