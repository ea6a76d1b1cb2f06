package browser

import (
	"context"
	"encoding/json"
	"errors"
	"image"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const maxFrames = 100

// A node is an element or a text, as the model sees it.
type node struct {
	id          int64 // Chromium's; zero if it is not in the DOM
	role, name  string
	details     []string // such as value="x" and checked
	interactive bool
	inView      bool
	children    []*node
}

// A layout is the DOM of all of a tab's frames. Numbers in place of texts index Strings.
type layout struct {
	Strings   []string
	Documents []struct {
		FrameID                      int
		ScrollOffsetX, ScrollOffsetY float64
		Nodes                        struct {
			BackendNodeID                     []int64
			Attributes                        [][]int
			ContentDocumentIndex, IsClickable struct{ Index, Value []int }
		}
		Layout struct {
			NodeIndex []int
			Bounds    [][4]float64
		}
	}
}

// A placement is what the layout says of one node.
type placement struct {
	box        image.Rectangle // in the viewport
	attributes []int
	clickable  bool
	document   int // that of a frame, or zero
}

func (t *tab) layout(ctx context.Context) (*layout, error) {
	answer, err := t.call(ctx, "DOMSnapshot.captureSnapshot", params{"computedStyles": []string{}})
	if err != nil {
		return nil, err
	}
	var l layout
	if err = json.Unmarshal([]byte(answer.Raw), &l); err == nil && len(l.Documents) == 0 {
		err = commandError("it has no document")
	}
	if len(l.Documents) > maxFrames {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.note("Only the first %d of %d frames were read.", maxFrames, len(l.Documents))
	}
	return &l, err
}

// tree returns the accessibility tree of the page with its frames.
func (t *tab) tree(ctx context.Context) ([]*node, error) {
	t.known()
	l, err := t.layout(ctx)
	if err != nil {
		return nil, err
	}
	all := image.Rectangle{Max: image.Point(t.source.frame)}
	return t.frameTree(ctx, l, 0, all, all)
}

// frameTree returns the tree of one document, which lies in box and shows in view.
func (t *tab) frameTree(ctx context.Context, l *layout, document int, box, view image.Rectangle) ([]*node, error) {
	doc := &l.Documents[document]
	answer, err := t.call(ctx, "Accessibility.getFullAXTree", params{"frameId": l.Strings[doc.FrameID]})
	if _, rejected := errors.AsType[commandError](err); rejected && document > 0 {
		return []*node{}, nil // the frame has gone
	}
	if err != nil {
		return nil, err
	}
	places := l.places(document, box.Min)
	raw := answer.Get("nodes").Array()
	byID := make(map[string]gjson.Result, len(raw))
	for _, n := range raw {
		byID[n.Get("nodeId").Str] = n
	}
	var build func(ax gjson.Result, inView bool) []*node
	build = func(ax gjson.Result, inView bool) []*node {
		n := &node{id: ax.Get("backendDOMNodeId").Int(), role: ax.Get("role.value").Str, inView: inView}
		if n.role == "InlineTextBox" || n.role == "ListMarker" || n.role == "LineBreak" {
			return nil
		}
		at := places[n.id]
		if !at.box.Empty() {
			n.inView = at.box.Overlaps(view)
		}
		for _, id := range ax.Get("childIds").Array() {
			n.children = append(n.children, build(byID[id.Str], n.inView)...)
		}
		if at.document > 0 && at.document < maxFrames && err == nil {
			n.children, err = t.frameTree(ctx, l, at.document, at.box, at.box.Intersect(view))
		}
		if n.role == "" || n.role == "RootWebArea" || ax.Get("ignored").Bool() {
			return n.children
		}
		return n.complete(ax, at, l.Strings)
	}
	if len(raw) == 0 {
		return []*node{}, nil
	}
	nodes := build(raw[0], !view.Empty())
	return nodes, err
}

func (l *layout) places(document int, origin image.Point) map[int64]placement {
	doc := &l.Documents[document]
	list := make([]placement, len(doc.Nodes.BackendNodeID))
	origin = origin.Sub(image.Pt(int(doc.ScrollOffsetX), int(doc.ScrollOffsetY)))
	for i, n := range doc.Layout.NodeIndex {
		if b := doc.Layout.Bounds[i]; n > 0 { // the document's own box does not scroll
			list[n].box = image.Rect(int(b[0]), int(b[1]), int(b[0]+b[2]), int(b[1]+b[3])).Add(origin)
		}
	}
	for _, n := range doc.Nodes.IsClickable.Index {
		list[n].clickable = true
	}
	for i, n := range doc.Nodes.ContentDocumentIndex.Index {
		list[n].document = doc.Nodes.ContentDocumentIndex.Value[i]
	}
	places := make(map[int64]placement, len(list))
	for i, id := range doc.Nodes.BackendNodeID {
		list[i].attributes = doc.Nodes.Attributes[i]
		places[id] = list[i]
	}
	return places
}

var (
	controlRoles = strings.Fields(
		"button link textbox searchbox checkbox radio combobox listbox option menuitem menuitemcheckbox " +
			"menuitemradio slider spinbutton switch tab treeitem",
	)
	plainRoles = strings.Fields("generic none paragraph labeltext menulistpopup strong emphasis rowgroup " +
		"layouttable layouttablerow layouttablecell")
	// states are the accessibility properties that the model is shown.
	states = strings.Fields("checked selected pressed expanded disabled readonly required invalid focused")
)

// addAttributes adds those of the element's attributes that say more than its name.
func (n *node) addAttributes(at placement, texts []string) {
	for pair := range slices.Chunk(at.attributes, 2) {
		name := texts[pair[0]]
		useful := name == "href" || name == "placeholder" || name == "type"
		if useful && pair[1] >= 0 && texts[pair[1]] != n.name {
			n.detail(name, texts[pair[1]])
		}
	}
}

// complete fills in a node, and returns it, or its children if it says nothing itself.
func (n *node) complete(ax gjson.Result, at placement, texts []string) []*node {
	n.role = strings.ToLower(n.role)
	n.name = line(ax.Get("name.value").Str, 1000)
	if n.role == "statictext" {
		n.role = "text"
		n.children = nil
		if n.name == "" {
			return nil
		}
		return []*node{n}
	}
	n.interactive = slices.Contains(controlRoles, n.role) || at.clickable && n.role != "labeltext"
	n.detail("value", ax.Get("value.value").String())
	for _, p := range ax.Get("properties").Array() {
		name := p.Get("name").Str
		value := p.Get("value.value").String()
		switch {
		case name == "focusable":
			n.interactive = n.interactive || value == "true"
		case name == "editable" && value == "plaintext":
			// What is inside a field only repeats its value.
			n.children = nil
			if n.role == "generic" && ax.Get("value.value").String() == "" {
				return nil
			}
		case name == "checked" && value == "false":
			n.details = append(n.details, "unchecked")
		case value == "true" && slices.Contains(states, name):
			n.details = append(n.details, name)
		case value != "false" && slices.Contains(states, name):
			n.detail(name, value)
		}
	}
	n.addAttributes(at, texts)
	if slices.Contains(plainRoles, n.role) && !n.interactive && (n.name == "" || strings.HasPrefix(n.role, "layout")) {
		return n.children
	}
	if n.name == "" && n.interactive && len(n.children) == 1 && n.children[0].role == "text" {
		n.name = n.children[0].name
	}
	n.children = slices.DeleteFunc(
		n.children,
		func(c *node) bool { return c.role == "text" && strings.Contains(n.name, c.name) },
	)
	return []*node{n}
}
