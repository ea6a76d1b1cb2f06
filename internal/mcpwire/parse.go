package mcpwire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

// ParseCallResult reads the result of tools/call. The text of an isError result
// moves into Result.Err, and input_required becomes Result.Question.
func ParseCallResult(raw []byte) (toolcrib.Result, error) {
	failed := false
	r, err := parseResult(raw, func(r *toolcrib.Result, key string, in *reader) {
		if key == "content" {
			for range in.items {
				r.Content = append(r.Content, in.fields(false).block())
			}
		} else if value := in.value(); key == "structuredContent" && string(value) != "null" {
			r.Structured = value
		} else if key == "isError" {
			failed = gjson.ParseBytes(value).Bool()
		}
	})
	if failed && r.Question == nil {
		r.Err = takeError(&r)
	}
	return r, err
}

// takeError makes an error of a result's texts. Its kind is known only when the
// server is another toolcrib, whose text starts with it.
func takeError(r *toolcrib.Result) *toolcrib.Error {
	var texts []string
	r.Content = slices.DeleteFunc(r.Content, func(b toolcrib.Block) bool {
		if b.Type == toolcrib.TextBlock {
			texts = append(texts, b.Text)
		}
		return b.Type == toolcrib.TextBlock
	})
	err := &toolcrib.Error{Kind: toolcrib.Internal, Message: strings.Join(texts, "\n"), Verbatim: true}
	if strings.TrimSpace(err.Message) == "" {
		err.Message = "The tool reported an error without a message."
	}
	label, _, _ := strings.Cut(err.Message, ": ")
	switch kind := toolcrib.Kind(label); kind {
	case toolcrib.InvalidInput, toolcrib.NotFound, toolcrib.PermissionDenied, toolcrib.TransientFailure, toolcrib.OutcomeUnknown:
		err.Kind = kind
	}
	return err
}

// ParseReadResult reads the result of resources/read.
func ParseReadResult(raw []byte) (toolcrib.Result, error) {
	return parseResult(raw, func(r *toolcrib.Result, key string, in *reader) {
		if key != "contents" {
			in.value()
			return
		}
		for range in.items {
			r.Content = append(r.Content, in.fields(true).contents())
		}
	})
}

// ParsePromptResult reads the result of prompts/get.
func ParsePromptResult(raw []byte) (toolcrib.Result, error) {
	return parseResult(raw, func(r *toolcrib.Result, key string, in *reader) {
		if key != "messages" {
			in.value()
			return
		}
		for range in.items {
			b, assistant := toolcrib.Block{Type: toolcrib.OpaqueBlock}, false
			for key := range in.members {
				if key == "content" {
					b = in.fields(false).block()
				} else if value := in.value(); key == "role" {
					assistant = unquote(value) == "assistant"
				}
			}
			b.Assistant = assistant
			r.Content = append(r.Content, b)
		}
	})
}

// parseResult reads what all results share, and has member read each other value.
// Result.Wire lacks only what speaks of the server's own connection, so that it
// can be relayed to any client without being read again.
func parseResult(raw []byte, member func(r *toolcrib.Result, key string, in *reader)) (toolcrib.Result, error) {
	if raw = bytes.TrimSpace(raw); !bytes.HasPrefix(raw, []byte("{")) {
		return toolcrib.Result{}, errors.New("the result is not a JSON object")
	}
	type pair struct {
		key   string
		value []byte
	}
	var (
		r        = toolcrib.Result{Wire: Wire(raw), Untrusted: true}
		question toolcrib.Question
		kind     string
		kept     = make([]pair, 0, 4)
		dropped  bool
	)
	in := &reader{raw: raw}
	for key := range in.members {
		switch start := in.at; key {
		case "resultType":
			kind, dropped = unquote(in.value()), true
		case "ttlMs", "cacheScope":
			_, dropped = in.value(), true
		case "inputRequests":
			if value := in.value(); bytes.HasPrefix(value, []byte("{")) {
				question.Requests = Wire(value)
			}
		case "requestState":
			question.State = unquote(in.value())
		case "_meta":
			meta := in.value()
			if bytes.Contains(meta, []byte("serverInfo")) {
				meta, dropped = Without(gjson.ParseBytes(meta), func(key string) bool { return key == MetaServerInfo }), true
			}
			kept = append(kept, pair{key, meta})
		default:
			member(&r, key, in)
			kept = append(kept, pair{key, in.since(start)})
		}
	}
	switch {
	case in.err != nil:
		return toolcrib.Result{}, fmt.Errorf("the result is not JSON: %w", in.err)
	case kind == "input_required":
		return toolcrib.Result{Question: &question, Untrusted: true}, nil
	case kind != "" && kind != "complete":
		return toolcrib.Result{}, fmt.Errorf("the result has the unknown type %.40q", kind)
	case dropped:
		o := make(Object, 0, len(raw))
		for _, m := range kept {
			o = o.Raw(m.key, m.value)
		}
		r.Wire = Wire(o.Close())
	}
	return r, nil
}
