package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/searchtool"
	"github.com/toolcrib/toolcrib/search"
)

// The call tools of search mode.
const (
	readToolName  = "call_read_tool"
	writeToolName = "call_write_tool"
)

const callSchema = `{"type":"object","properties":{` +
	`"name":{"type":"string","minLength":1,"description":"The tool's exact name, as search_tools returned it."},` +
	`"arguments":{"type":"object","description":"The tool's input, which must fit its input_schema."}},` +
	`"required":["name"],"additionalProperties":false}`

func searchTools(crib toolcrib.Door, ranker search.Ranker) []toolcrib.Tool {
	find := func(ctx context.Context, in searchtool.Input) (string, error) {
		found, err := in.Find(ctx, ranker, crib.Tools(ctx))
		if err != nil || len(found) == 0 {
			return searchtool.NoMatch, err
		}
		return string(mcpwire.Array(found, describeFound)), nil
	}
	// Only a call whose input is invalid is dispatched under these two names.
	unreached := func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
		return toolcrib.Result{}, errors.New("a call tool was dispatched in place of the tool that it names")
	}
	return []toolcrib.Tool{
		toolcrib.Func(searchtool.Name, "Finds the tools of this server that suit a task, and returns their names, descriptions and input schemas. "+
			"Use it before you conclude that something cannot be done. It runs nothing: call what it finds through "+
			readToolName+" or "+writeToolName+", as each tool's call_with says.", find).ReadOnly(),
		toolcrib.Raw(readToolName, "Calls a tool that "+searchtool.Name+" found, if the call only reads. "+
			"It refuses any call that could change something; use "+writeToolName+" for those.", callSchema, unreached).ReadOnly(),
		toolcrib.Raw(writeToolName, "Calls a tool that "+searchtool.Name+" found and that may create, change or delete something. "+
			"For a tool that only reads, use "+readToolName+" instead.", callSchema, unreached).Destructive(),
	}
}

func describeFound(e *toolcrib.Entry) json.RawMessage {
	through := writeToolName
	if e.Effect == toolcrib.Read {
		through = readToolName
	}
	o := mcpwire.Object{}.String("name", e.Name).String("call_with", through).Text("description", e.Offer.Description).Raw("input_schema", e.Offer.InputSchema)
	if len(e.Offer.InputExamples) > 0 {
		o = o.Raw("input_examples", mcpwire.Array(e.Offer.InputExamples, func(example json.RawMessage) json.RawMessage { return example }))
	}
	return o.Close()
}

// searchListing returns the tools that search mode lists in place of all.
func (b *backend) searchListing(all []*toolcrib.Entry) []*toolcrib.Entry {
	finder := *b.view.Tool(searchtool.Name)
	finder.Description = strings.TrimSpace(finder.Description + "\n\n" + searchtool.Describe(all))
	listed := []*toolcrib.Entry{&finder, b.view.Tool(readToolName), b.view.Tool(writeToolName)}
	return append(listed, slices.DeleteFunc(all, func(e *toolcrib.Entry) bool { return !e.AlwaysLoaded || b.view.Tool(e.Name) != e })...)
}

// callThrough dispatches the call that a call tool's input names. It does so in
// place of that tool, not inside it, so that approvals, questions and the audit
// record are the real tool's alone.
func (b *backend) callThrough(ctx context.Context, call toolcrib.Call) (toolcrib.Result, error) {
	_, outer, err := b.view.Explain(ctx, call)
	if err != nil {
		return b.view.Dispatch(ctx, call)
	}
	readOnly := call.Tool == readToolName
	input := gjson.ParseBytes(outer.Input)
	call.Tool, call.Input = input.Get("name").Str, json.RawMessage(input.Get("arguments").Raw)

	if readOnly {
		decision, inner, err := b.crib.Explain(ctx, call)
		if err == nil && inner.Effect != toolcrib.Read && decision.Action != toolcrib.Deny {
			err = toolcrib.Errorf(toolcrib.InvalidInput, "%s was not run: this call is not a read. Use %s for it.", call.Tool, writeToolName)
		}
		if refusal, ok := errors.AsType[*toolcrib.Error](err); ok {
			result := toolcrib.Result{Err: &toolcrib.Error{Kind: refusal.Kind, Message: b.crib.Mask(refusal.Message)}}
			return result, b.crib.AuditRemote(ctx, call, result)
		}
	}
	result, err := b.crib.Dispatch(ctx, call)
	if result.Err != nil && errors.Is(result.Err, toolcrib.ErrUnknownTool) {
		// The model wrote this name as an argument, so it is the one to hear of it.
		result.Err = &toolcrib.Error{Kind: result.Err.Kind, Message: result.Err.Message}
	}
	return result, err
}
