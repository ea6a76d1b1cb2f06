// Package screen is what the browser and computer toolsets share: members as
// tools, a live session for each scope, key names and the scaling of pictures.
package screen

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/claudewire"
)

// A Member is one action of a toolset, on a session S with an input I.
type Member[S Session, I any] struct {
	Name, Description string
	Effect            toolcrib.Effect
	Fields            []Field
	Run               func(S, context.Context, *I) (toolcrib.Result, error)
	// Looks says that the member shows the session as it is, whatever the model saw before.
	Looks bool
	// Inspect, if set, refuses a call before anyone is asked about it, or gives its facts.
	Inspect func(*toolcrib.Call, *I) (toolcrib.Facts, error)
}

// A Toolset is a set of members that Anthropic defines together.
type Toolset[S Session, I any] struct {
	Name, Type         string // such as browser and browser_toolset_20260801
	SkipText, Revision string
	Timeout            time.Duration
	Members            []Member[S, I]
	Sessions           *Sessions[S]
}

// Listing returns a tool for each member.
func (t *Toolset[S, I]) Listing() (listing toolcrib.Listing) {
	for _, m := range t.Members {
		tool := toolcrib.Raw(t.Name+"_"+m.Name, m.Description, schema(m.Fields), t.handler(m))
		tool.Foreign = true
		tool.Untrusted = true
		tool.Effect = m.Effect
		tool.OrderKey = t.Name
		tool.SkipText = t.SkipText
		tool.Revision = t.Revision
		tool.Timeout = t.Timeout
		tool.Acquire = t.Sessions.pool.AcquireForCall
		tool.Wire = claudewire.DeclareMember(t.Type, m.Name)
		if m.Inspect != nil {
			tool.Inspect = m.inspect
		}
		listing.Tools = append(listing.Tools, tool)
	}
	return listing
}

func (t *Toolset[S, I]) handler(m Member[S, I]) toolcrib.Handler {
	r := role{looks: m.Looks, acts: m.Effect != toolcrib.Read && !m.Looks}
	return func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
		var in I
		if err := json.Unmarshal(call.Input, &in); err != nil {
			return toolcrib.Result{}, toolcrib.Errorf(toolcrib.InvalidInput, "%w", err)
		}
		return t.Sessions.use(ctx, call, r, func(s S) (toolcrib.Result, error) { return m.Run(s, ctx, &in) })
	}
}

func (m Member[S, I]) inspect(call *toolcrib.Call) (toolcrib.Inspection, error) {
	var in I
	if err := json.Unmarshal(call.Input, &in); err != nil {
		return toolcrib.Inspection{}, err
	}
	facts, err := m.Inspect(call, &in)
	return toolcrib.Inspection{Facts: facts}, err
}

// A Field is a property of a member's input.
type Field struct {
	Name     string // ends in ? if the field is optional
	Keywords string // of its schema, as JSON members
	About    string
}

func schema(fields []Field) string {
	var properties, required []string
	for _, f := range fields {
		name, optional := strings.CutSuffix(f.Name, "?")
		properties = append(properties, fmt.Sprintf(`%q:{%s,"description":%q}`, name, f.Keywords, f.About))
		if !optional {
			required = append(required, `"`+name+`"`)
		}
	}
	return fmt.Sprintf(
		`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
		strings.Join(properties, ","),
		strings.Join(required, ","),
	)
}

// Pixels returns a field that is a list of n coordinates.
func Pixels(name string, n int, about string) Field {
	return Field{
		name,
		fmt.Sprintf(`"type":"array","items":{"type":"integer","minimum":0},"minItems":%d,"maxItems":%[1]d`, n),
		about,
	}
}

// Duration returns the field of that name, in seconds.
func Duration(limit int) Field {
	return Field{"duration", fmt.Sprintf(`"type":"number","minimum":0,"maximum":%d`, limit), "How long, in seconds."}
}

// Modifiers returns a field for the keys that are held during an action.
func Modifiers(name string) Field {
	return Field{name, `"type":"string","maxLength":100`, "Modifier keys to hold meanwhile, such as shift or ctrl+shift."}
}

// The fields that both toolsets have.
var (
	Region = Pixels(
		"region",
		4,
		"The rectangle [x0, y0, x1, y1], from top left to bottom right, in the pixels of a full screenshot.",
	)
	Direction = Field{"scroll_direction", `"type":"string","enum":["up","down","left","right"]`, "Which way to scroll."}
	Typed     = Field{"text", `"type":"string","maxLength":20000`, "The text to type. A line break presses Enter."}
	Keys      = Field{
		"text",
		`"type":"string","minLength":1,"maxLength":500`,
		"A key or a chord, such as Return, Page_Down or ctrl+a. Spaces separate several.",
	}
	Repeat = Field{"repeat?", `"type":"integer","minimum":1,"maximum":100`, "How many times to press. Default 1."}
)

// Seconds converts the value of a [Duration] field.
func Seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// Hold presses keys in order, runs during, and releases them in reverse, whatever has failed.
func Hold(keys []Key, set func(key Key, down bool) error, during func() error) (err error) {
	for _, key := range keys {
		if err := set(key, true); err != nil {
			return err
		}
		defer func() {
			if failed := set(key, false); err == nil {
				err = failed
			}
		}()
	}
	return during()
}
