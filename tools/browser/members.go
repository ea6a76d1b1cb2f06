package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/internal/screen"
)

const maxSeconds = 30

// input has the fields of all members.
type input struct {
	Tab       string          `json:"tab_id"`
	URL       string          `json:"url"`
	Target    target          `json:"target"`
	From      target          `json:"from"`
	Modifiers string          `json:"modifiers"`
	Region    []float64       `json:"region"`
	Direction string          `json:"scroll_direction"`
	Amount    float64         `json:"scroll_amount"`
	Value     json.RawMessage `json:"value"`
	Text      string          `json:"text"`
	Repeat    float64         `json:"repeat"`
	Duration  float64         `json:"duration"`
	Filter    string          `json:"filter"`
	Depth     float64         `json:"depth"`
	Ref       string          `json:"ref"`
	Query     string          `json:"query"`
	Paths     []string        `json:"paths"`
	Documents []string        `json:"document_ids"`
}

type target struct {
	Type string  `json:"type"`
	Ref  string  `json:"ref"`
	X    float64 `json:"x"`
	Y    float64 `json:"y"`
}

func (t target) String() string {
	if t.Type == "ref" {
		return t.Ref
	}
	return fmt.Sprintf("(%g, %g)", t.X, t.Y)
}

type (
	member = screen.Member[*session, input]
	field  = screen.Field
	action = func(*tab, context.Context, *input) (string, error)
)

const (
	pointSchema = `"type":"object","required":["type","x","y"],"additionalProperties":false,` +
		`"properties":{"type":{"type":"string","enum":["coordinate"],"description":"Always coordinate."},` +
		`"x":{"type":"integer","minimum":0,"description":"Pixels from the left of a screenshot."},` +
		`"y":{"type":"integer","minimum":0,"description":"Pixels from its top."}}`
	refSchema = `"type":"object","required":["type","ref"],"additionalProperties":false,` +
		`"properties":{"type":{"type":"string","enum":["ref"],"description":"Always ref."},` +
		`"ref":{"type":"string","description":"A reference from browser_read_page or browser_find, such as ref_7."}}`
	aString  = `"type":"string"`
	someText = `"type":"string","minLength":1,"maxLength":100000`
	aList    = `"type":"array","items":{"type":"string"},"maxItems":100`
)

func newField(name, keywords, about string) field {
	return field{Name: name, Keywords: keywords, About: about}
}

func (s *source) members() []member {
	point := newField("target", pointSchema, "The point in the viewport.")
	element := newField("target", refSchema, "The element.")
	either := newField(
		"target",
		`"anyOf":[{`+refSchema+`},{`+pointSchema+`}]`,
		"An element by its reference, or a point in the viewport.",
	)
	held := screen.Modifiers("modifiers?")
	which := newField("tab_id", `"type":"string","minLength":1`, "The tab, such as tab_2.")

	navigate := acts(
		"navigate",
		"Opens a web page, or goes back, forward or reloads, and waits for it to load. "+
			"Use it first, and whenever you know the address.",
		(*tab).navigate,
		newField("url", someText, "An http or https URL, or one of the words back, forward and reload."),
	)
	navigate.Inspect = s.inspectNavigation
	navigate.Run = opening(navigate.Run)
	upload := acts(
		"file_upload",
		"Attaches files from the workspace to a web page's file input. Use it in place of clicking the input.",
		(*tab).upload,
		element,
		newField("paths?", aList, "The files, relative to the workspace."),
		newField("document_ids?", aList, "Not available here; give paths."),
	)
	upload.Inspect = s.inspectUpload
	screenshot := onTab(
		"screenshot",
		"Returns a picture of the browser's viewport. "+
			"Use it to see layout and images; browser_read_page is better for text and controls.",
		(*tab).screenshot,
	)
	screenshot.Run = opening(screenshot.Run)
	wait := reads(
		"wait",
		"Does nothing for some seconds. Use it to let a web page finish what it does in the background.",
		nil,
		screen.Duration(maxSeconds),
	)
	wait.Run = func(s *session, ctx context.Context, in *input) (toolcrib.Result, error) {
		text, err := s.wait(ctx, in)
		if err != nil {
			return toolcrib.Result{}, err
		}
		return s.report(ctx, toolcrib.Text(text))
	}

	all := []member{
		navigate, screenshot, wait, upload,
		onTab(
			"zoom",
			"Returns one rectangle of the browser's viewport, enlarged. Use it to make out small details. "+
				"Coordinates stay those of the full screenshot.",
			(*tab).screenshot,
			screen.Region,
		),
		reads(
			"read_page",
			"Returns a web page's accessibility tree, with a reference such as [ref_2] for each element. "+
				"Use it to learn what can be clicked or filled in.",
			(*tab).readPage,
			newField(
				"filter?",
				`"type":"string","enum":["interactive","all"]`,
				"interactive: only the controls in the viewport. all: the whole page. Default: everything in the viewport.",
			),
			newField(
				"depth?",
				`"type":"integer","minimum":1,"maximum":1000`,
				"How many levels of the tree to show. Default 15.",
			),
			newField("ref?", aString, "Reads only this element and what is in it, in view or not."),
		),
		reads(
			"find",
			"Returns up to 20 elements of a web page, with references, that match some words. "+
				"Use it to locate one control on a long page.",
			(*tab).findElements,
			newField(
				"query",
				`"type":"string","minLength":1,"maxLength":1000`,
				"Words from the element's label or text, and its kind, such as: search field.",
			),
		),
		reads(
			"get_page_text",
			"Returns all the text of a web page, without markup or references. Use it to read an article or a result.",
			(*tab).pageText,
		),
		reads(
			"scroll_to",
			"Scrolls a web page until an element is in view. Use it before a screenshot of that element.",
			(*tab).scrollTo,
			element,
		),
		reads(
			"read_console",
			"Returns a tab's console messages and script errors since the last read. Use it to debug a web page.",
			func(t *tab, _ context.Context, _ *input) (string, error) { return t.readLog(&t.console) },
		),
		reads(
			"read_network",
			"Returns a tab's finished requests since the last read, with status, type and time. "+
				"Use it to see what a web page loads.",
			func(t *tab, _ context.Context, _ *input) (string, error) { return t.readLog(&t.network) },
		),

		acts(
			"left_click",
			"Clicks an element or a point of a web page. Use it to follow a link, press a button or focus a field.",
			clicking("left", 1),
			either,
			held,
		),
		acts(
			"right_click",
			"Clicks the right mouse button on a web page. Use it to open the page's own context menu.",
			clicking("right", 1),
			either,
			held,
		),
		acts(
			"middle_click",
			"Clicks the middle mouse button on a web page. Use it to open a link in a new tab.",
			clicking("middle", 1),
			either,
			held,
		),
		acts(
			"double_click",
			"Double-clicks on a web page. Use it to select a word or to open an item.",
			clicking("left", 2),
			either,
			held,
		),
		acts(
			"triple_click",
			"Triple-clicks on a web page. Use it to select a paragraph, or a field's text before typing over it.",
			clicking("left", 3),
			either,
			held,
		),
		acts(
			"hover",
			"Rests the pointer on an element or a point of a web page. Use it to reveal a tooltip or a menu.",
			(*tab).hover,
			either,
		),
		acts(
			"left_click_drag",
			"Drags from one point of a web page to another. Use it for sliders and for drag and drop.",
			(*tab).drag,
			newField("from", pointSchema, "The point at which the drag starts."),
			point,
		),
		acts(
			"left_mouse_down",
			"Presses the left button at a point of a web page, and keeps it down. Use it to begin a drag of several moves.",
			pressing(true, "The button is down."),
			point,
		),
		acts(
			"left_mouse_up",
			"Releases the left button at a point of a web page. Use it to end a drag of several moves.",
			pressing(false, "The button is up."),
			point,
		),
		acts(
			"mouse_move",
			"Moves the pointer to a point of a web page, with the button as it is. Use it in the middle of a drag.",
			(*tab).hover,
			point,
		),
		acts(
			"scroll",
			"Turns the mouse wheel over a point of a web page. Use it to bring more of the page, or of a pane, into view.",
			(*tab).scroll,
			point,
			screen.Direction,
			newField("scroll_amount?", `"type":"integer","minimum":1,"maximum":10`, "Notches of 100 pixels. Default 3."),
		),
		acts(
			"form_input",
			"Sets a web form's text field, select, checkbox or radio button. "+
				"Use it to fill in a form, in place of clicking and typing.",
			(*tab).fill,
			element,
			newField(
				"value",
				`"type":["string","number","boolean"]`,
				"The text, an option's label or value, or true or false for a checkbox.",
			),
		),
		acts(
			"type",
			"Types text into the focused element of a web page. Use it after a click, where the page reacts to each key.",
			(*tab).typeText,
			screen.Typed,
		),
		acts(
			"key",
			"Presses a key or a chord in a web page. Use it for shortcuts and for keys such as Enter or Escape.",
			(*tab).press,
			screen.Keys,
			screen.Repeat,
		),
		acts(
			"hold_key",
			"Keeps a key or a chord down in a web page for some seconds. Use it where a short press is not enough.",
			(*tab).hold,
			screen.Keys,
			screen.Duration(maxSeconds),
		),
		acts(
			"javascript_exec",
			"Runs JavaScript in a web page and returns the value of its last expression. "+
				"Use it only for what no other browser tool does.",
			(*tab).evaluate,
			newField("text", someText, "The code. It may use await, but not return."),
		),

		onTabs(
			"new_tab",
			"Opens an empty browser tab and makes it the active one. Use it to keep the present page while you open another.",
			toolcrib.Write,
			(*session).newTab,
		),
		onTabs(
			"list_tabs",
			"Returns the browser's tabs, with their ids, titles and addresses. Use it to find a tab that a page has opened.",
			toolcrib.Read,
			func(*session, context.Context, *input) error { return nil },
		),
		onTabs(
			"switch_tab",
			"Makes a browser tab the active one. Use it so that later actions go to that tab.",
			toolcrib.Read,
			(*session).switchTab,
			which,
		),
		onTabs(
			"close_tab",
			"Closes a browser tab, and loses what was entered in it. Use it when you are done with its page.",
			toolcrib.Write,
			(*session).closeTab,
			which,
		),
	}
	for i := range all {
		all[i].Looks = slices.Contains(looking, all[i].Name)
	}
	return all
}

// looking are the members after which the model knows what the active tab shows.
var looking = []string{"navigate", "new_tab", "screenshot", "read_page", "find", "get_page_text"}

// onTab makes a member that looks at one tab.
func onTab(name, about string, do func(*tab, context.Context, *input) (toolcrib.Block, error), fields ...field) member {
	return member{
		Name:        name,
		Description: about,
		Effect:      toolcrib.Read,
		Fields:      append(fields, newField("tab_id?", aString, "The tab, such as tab_2. Default: the active one.")),
		Run: func(s *session, ctx context.Context, in *input) (toolcrib.Result, error) {
			t, err := s.tab(in.Tab)
			if err != nil {
				return toolcrib.Result{}, err
			}
			return t.run(ctx, func(ctx context.Context) (toolcrib.Block, error) { return do(t, ctx, in) })
		},
	}
}

func reads(name, about string, do action, fields ...field) member {
	return onTab(name, about, func(t *tab, ctx context.Context, in *input) (toolcrib.Block, error) {
		text, err := do(t, ctx, in)
		return toolcrib.Text(text), err
	}, fields...)
}

func acts(name, about string, do action, fields ...field) member {
	m := reads(name, about, func(t *tab, ctx context.Context, in *input) (text string, err error) {
		err = t.act(ctx, func() error {
			text, err = do(t, ctx, in)
			return err
		})
		return text, err
	}, fields...)
	m.Effect = toolcrib.Write
	return m
}

// opening lets a member run in a browser that has no tab yet.
func opening(
	run func(*session, context.Context, *input) (toolcrib.Result, error),
) func(*session, context.Context, *input) (toolcrib.Result, error) {
	return func(s *session, ctx context.Context, in *input) (toolcrib.Result, error) {
		if _, err := s.tab(in.Tab); errors.Is(err, errNoTab) {
			if _, err := s.open(ctx); err != nil {
				return toolcrib.Result{}, err
			}
		}
		return run(s, ctx, in)
	}
}

// onTabs makes a member whose result is the browser's state and nothing else.
func onTabs(
	name, about string,
	effect toolcrib.Effect,
	do func(*session, context.Context, *input) error,
	fields ...field,
) member {
	return member{
		Name:        name,
		Description: about,
		Effect:      effect,
		Fields:      fields,
		Run: func(s *session, ctx context.Context, in *input) (toolcrib.Result, error) {
			if err := do(s, ctx, in); err != nil {
				return toolcrib.Result{}, err
			}
			state, _, err := s.state(ctx)
			return toolcrib.Result{Content: []toolcrib.Block{state}}, err
		},
	}
}
