package config

import "github.com/toolcrib/toolcrib/internal/textfile"

// The types that decode themselves say here, for [Schema], how they may be written.

// barePlaceholder is what YAML makes of {name} without quotes.
const barePlaceholder = textfile.Literal(`{"type":"object","minProperties":1,"maxProperties":1,"additionalProperties":{"type":"null"}}`)

func (*text) Forms() []any { return []any{""} }

func (*selection) Forms() []any { return []any{textfile.Strings{}, textfile.Map[textfile.Strings]{}} }

func (*commandLine) Forms() []any { return []any{textfile.List[commandItem]{}} }

type commandItem struct{}

func (*commandItem) Forms() []any { return []any{commandWords{}, commandArg{}} }

func (*commandWords) Forms() []any { return []any{textfile.List[commandWord]{}} }

type commandWord struct{}

func (*commandWord) Forms() []any { return []any{"", barePlaceholder} }

func (*builtin[T]) Forms() []any { return []any{*new(T), false} }

func (*clientDuration) Forms() []any {
	return []any{textfile.Duration(0), textfile.Literal(`{"type":["integer","string"],"minimum":1000,"pattern":"^\\+?\\d{4,}$"}`)}
}

func (*toolChoice) Forms() []any {
	return []any{"", struct {
		Type string `json:"type" desc:"auto, any, none or tool."`
		Name string `json:"name" desc:"The tool that must be called."`
	}{}}
}

func (*serverTool) Forms() []any {
	return []any{textfile.Literal(`{"enum":["web_search","web_fetch","code_execution"]}`), textfile.Literal(`{"type":"object"}`)}
}

func (*connector) Forms() []any {
	type long connector
	return []any{long{}, ""}
}
