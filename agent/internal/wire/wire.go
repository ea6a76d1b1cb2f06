// Package wire builds and inspects the JSON of messages, in the one form that
// the loop stores and sends: the role first, then an array of content blocks.
package wire

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Object returns an object with one member.
func Object(key string, value *jsontree.Value) *jsontree.Value {
	return jsontree.NewObject().Set(key, value)
}

// Typed returns an object whose only member is its type.
func Typed(kind string) *jsontree.Value {
	return Object("type", jsontree.NewString(kind))
}

// Text returns a text block.
func Text(text string) *jsontree.Value {
	return Typed("text").Set("text", jsontree.NewString(text))
}

// Number returns n as JSON.
func Number(n int) *jsontree.Value {
	return jsontree.NewNumber(strconv.Itoa(n))
}

// Tree parses JSON that the loop has encoded or checked. It returns nil for anything else.
func Tree(data []byte) *jsontree.Value {
	value, _ := jsontree.Parse(data)
	return value
}

// Type returns the type of a block.
func Type(block *jsontree.Value) string {
	return block.Get("type").Str()
}

// IsResult reports whether a block is the result of a call that the loop ran.
func IsResult(block *jsontree.Value) bool {
	return Type(block) == "tool_result"
}

// Message encodes a message from encoded blocks.
func Message(role string, blocks [][]byte) []byte {
	parts := [][]byte{[]byte(`{"role":"` + role + `","content":[`)}
	for i, block := range blocks {
		if i > 0 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, block)
	}
	return bytes.Join(append(parts, []byte("]}")), nil)
}

// UserText encodes a user's message of one text.
func UserText(text string) []byte {
	return Message("user", [][]byte{Text(text).Bytes()})
}

// IsUser reports whether a message has the user's role and ends in a block.
// Messages that hold the results of calls have that role too.
func IsUser(message []byte) bool {
	return bytes.HasPrefix(message, []byte(`{"role":"user","content":[`)) && bytes.HasSuffix(message, []byte("}]}"))
}

// IsPrompt reports whether a message is a user's own words, and not the results of calls.
func IsPrompt(message []byte) bool {
	return IsUser(message) && gjson.GetBytes(message, "content.0.type").Str != "tool_result"
}

// IsSystem reports whether a message has the system's role.
func IsSystem(message []byte) bool {
	return bytes.HasPrefix(message, []byte(`{"role":"system"`))
}

// An Edit returns what takes the place of a block. Nil removes the block.
type Edit func(block *jsontree.Value) *jsontree.Value

// EditBlocks applies edit to each block of a message, and to those inside its tool results.
func EditBlocks(parent *jsontree.Value, edit Edit) {
	content := parent.Get("content")
	if !content.Is(jsontree.Array) {
		return
	}
	for i, block := range content.Items {
		if IsResult(block) {
			EditBlocks(block, edit)
		}
		content.Items[i] = edit(block)
	}
	content.Items = slices.DeleteFunc(content.Items, func(block *jsontree.Value) bool { return block == nil })
}
