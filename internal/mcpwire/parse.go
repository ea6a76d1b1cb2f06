package mcpwire

import (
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
	r, err := parseResult(raw, func(r *toolcrib.Result, key string, value gjson.Result) {
		switch {
		case key == "content" && value.IsArray():
			for _, block := range value.ForEach {
				r.Content = append(r.Content, parseBlock(block))
			}
		case key == "structuredContent" && value.Type != gjson.Null:
			r.Structured = []byte(value.Raw)
		case key == "isError":
			failed = value.Bool()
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
	return parseResult(raw, func(r *toolcrib.Result, key string, value gjson.Result) {
		if key == "contents" && value.IsArray() {
			for _, contents := range value.ForEach {
				r.Content = append(r.Content, parseContents(contents))
			}
		}
	})
}

// ParsePromptResult reads the result of prompts/get.
func ParsePromptResult(raw []byte) (toolcrib.Result, error) {
	return parseResult(raw, func(r *toolcrib.Result, key string, value gjson.Result) {
		if key == "messages" && value.IsArray() {
			for _, message := range value.ForEach {
				b := parseBlock(message.Get("content"))
				b.Assistant = message.Get("role").Str == "assistant"
				r.Content = append(r.Content, b)
			}
		}
	})
}

// parseResult reads what all results share, and hands other members to member.
func parseResult(raw []byte, member func(r *toolcrib.Result, key string, value gjson.Result)) (toolcrib.Result, error) {
	result := gjson.ParseBytes(raw)
	if !result.IsObject() {
		return toolcrib.Result{}, errors.New("the result is not a JSON object")
	}
	r := toolcrib.Result{Wire: Wire(raw), Untrusted: true}
	var (
		question toolcrib.Question
		kind     string
	)
	for key, value := range result.ForEach {
		switch key.Str {
		case "resultType":
			kind = value.Str
		case "inputRequests":
			if value.IsObject() {
				question.Requests = Wire([]byte(value.Raw))
			}
		case "requestState":
			question.State = value.Str
		default:
			member(&r, key.Str, value)
		}
	}
	switch kind {
	case "", "complete":
		return r, nil
	case "input_required":
		return toolcrib.Result{Question: &question, Untrusted: true}, nil
	}
	return toolcrib.Result{}, fmt.Errorf("the result has the unknown type %.40q", kind)
}
