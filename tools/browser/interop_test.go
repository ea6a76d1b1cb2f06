//go:build interop

package browser

import (
	"fmt"
	"image"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/internal/testkit/screentest"
)

// serve starts a site of HTML pages by path. Further handlers can be added to its mux.
func serve(t *testing.T, pages map[string]string) (string, *http.ServeMux) {
	mux := http.NewServeMux()
	for path, page := range pages {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_, _ = io.WriteString(w, "<!doctype html>"+page)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL, mux
}

type driver struct{ screentest.Toolset }

func open(t *testing.T, opts Options) driver {
	opts.Enable = optIns
	if opts.Workspace == "" {
		opts.Workspace = t.TempDir()
	}
	return driver{screentest.Open(t, "browser", New(&opts))}
}

// refIn returns the target of the first element in a tree whose line has the text.
func refIn(t testing.TB, tree, text string) string {
	t.Helper()
	m := regexp.MustCompile(regexp.QuoteMeta(text) + `.*\[(ref_\d+)\]`).FindStringSubmatch(tree)
	if m == nil {
		t.Errorf("no %s in\n%s", text, tree)
		return "{}"
	}
	return fmt.Sprintf(`{"type":"ref","ref":%q}`, m[1])
}

func (d driver) ref(text string) string {
	d.T.Helper()
	return refIn(d.T, d.Do("read_page", `{"filter":"all"}`), text)
}

func (d driver) eval(code string) string {
	d.T.Helper()
	text, _, _ := strings.Cut(d.Do("javascript_exec", `{"text":%q}`, code), "\n")
	return text
}

func has(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if lacking, negated := strings.CutPrefix(want, "!"); strings.Contains(got, lacking) == negated {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

func TestInteropConversationFillsInAForm(t *testing.T) {
	site, mux := serve(t, map[string]string{"/": `<title>Order</title><h1>Order</h1><form method=post action=/order>
		<label>Name <input name=name></label> <label>Note <textarea name=note></textarea></label>
		<label>Size <select name=size><option value=s>Small<option value=l>Large</select></label>
		<label><input type=checkbox name=gift> Gift</label> <button>Send</button></form>`})
	orders := make(chan string, 10)
	mux.HandleFunc("/order", func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		orders <- fmt.Sprintf("%q", r.PostForm)
		_, _ = io.WriteString(w, "<html><title>Done</title>Thank you")
	})
	b := open(t, Options{Allow: []string{site}})
	requests := b.Converse(func(r claudetest.Request) claudetest.Turn {
		switch r.Turns() {
		case 0:
			return b.Turn(`navigate {"url":"`+site+`"}`, `screenshot {}`, `read_page {"filter":"interactive"}`)
		case 1:
			at := func(text string) string { return `{"target":` + refIn(t, r.Results()[2].Text, text) }
			return b.Turn("form_input "+at(`"Name"`)+`,"value":"Zoë"}`, "left_click "+at(`"Note"`)+"}", `type {"text":"Hi, 世界!\nBye"}`,
				"form_input "+at(`"Size"`)+`,"value":"Large"}`, "form_input "+at(`"Gift"`)+`,"value":true}`, "left_click "+at(`"Send"`)+"}", `get_page_text {}`, `list_tabs {}`)
		case 2:
			return b.Turn(`left_click {"target":{"type":"ref","ref":"ref_1"}}`, `navigate {"url":"reload"}`)
		}
		return claudetest.Say("Ordered.")
	})
	if len(orders) != 1 {
		t.Fatalf("%d orders arrived: %+v", len(orders), requests[2].Results())
	}
	has(t, <-orders, `map["gift":["on"] "name":["Zoë"] "note":["Hi, 世界!\r\nBye"] "size":["l"]]`)
	has(t, requests[0].Get("tools"), `"type":"browser_toolset_20260801"`, "!browser_navigate")
	has(t, requests[1].Results()[1].Content, `"image/png"`)
	has(t, requests[2].Results()[6].Text, "Thank you")
	if state := gjson.Parse(requests[2].Results()[7].Content); state.Get("#").Int() != 1 || state.Get("0.tabs.0.title").Str != "Done" || !state.Get("0.tabs.0.active").Bool() {
		t.Errorf("list_tabs gave %s", state)
	}
	has(t, requests[3].Results()[0].Text, "no longer")
	has(t, requests[3].Results()[1].Text, "Not executed: an earlier action in this turn failed.")
}

func TestInteropReading(t *testing.T) {
	other, _ := serve(t, map[string]string{"/": `<button onclick="this.textContent='Paid'">Pay</button>`})
	site, _ := serve(t, map[string]string{"/": `<h1>Shop</h1><input type=search placeholder="Find a product"><input type=password aria-label=Pin value=hunter22>
		<p hidden>Unseen</p><div onclick="1">Fake button</div><x-card>Slotted</x-card><input type=date aria-label=Day>
		<iframe src="` + strings.Replace(other, "127.0.0.1", "localhost", 1) + `"></iframe><div style="height:3000px"></div>
		<a href="/terms">Terms of sale</a><div style="height:50px;background:#f00"></div>
		<script>document.querySelector('x-card').attachShadow({mode:'open'}).innerHTML='<style>p{}</style><p>Shadowed</p><slot></slot>';
		console.log('hello', {a: 1}); fetch('/data'); nope()</script>`})
	b := open(t, Options{Allow: []string{site, strings.Replace(other, "127.0.0.1", "localhost", 1)}, Width: 2560, Height: 1440})
	b.Refuses("Use navigate first", "read_page", `{}`)
	b.Do("navigate", `{"url":%q}`, site)

	has(t, b.Do("read_page", `{}`), `heading "Shop"`, `button "Pay"`, "Shadowed", "!Terms", "!Unseen", "!hunter22", "1 more are outside")
	has(t, b.Do("read_page", `{"filter":"interactive"}`), "!Shop", `"Fake button"`, "searchbox")
	has(t, b.Do("read_page", `{"filter":"all","depth":1}`), `href="/terms"`, "!Pay", "deeper")
	has(t, b.Do("read_page", `{"ref":%s}`, gjson.Get(b.ref("iframe"), "ref").Raw), "Pay", "!Shop")
	has(t, b.Do("get_page_text", `{}`), "Shop", "Shadowed", "Slotted", "Terms of sale", "Pay", "!Unseen", "!p{}")
	for query, want := range map[string]string{"the search bar": "searchbox", "link to the terms": `link "Terms`, "pay button": `button "Pay"`, "zebra": "No element"} {
		if got := b.Do("find", `{"query":%q}`, query); !strings.HasPrefix(got, want) {
			t.Errorf("find %s gave\n%s", query, got)
		}
	}
	has(t, b.Do("read_console", `{}`), "log: hello {a: 1}", "nope is not defined")
	has(t, b.Do("read_console", `{}`), "Nothing")
	has(t, b.Do("read_network", `{}`), "GET "+site+"/ 200 text/html")
	has(t, b.eval(`await Promise.resolve({a: [1]})`), `{"a":[1]}`)
	b.Refuses("nope is not defined", "javascript_exec", `{"text":"nope()"}`)
	b.Refuses("Dates are written", "form_input", `{"target":%s,"value":"tomorrow"}`, b.ref(`"Day"`))

	b.Do("left_click", `{"target":%s}`, b.ref(`"Pay"`))
	has(t, b.Do("get_page_text", `{}`), "Paid")
	b.Do("scroll_to", `{"target":%s}`, b.ref("Terms"))
	has(t, b.Do("read_page", `{}`), "Terms", "!Shop")

	// The red bar is now at the foot of a viewport that is shown at 56%.
	shot, zoomed := b.Picture("screenshot", `{}`), b.Picture("zoom", `{"region":[100,780,120,790]}`)
	if size := shot.Bounds().Size(); size != image.Pt(1429, 804) || zoomed.Bounds().Dx() != 1429 {
		t.Errorf("the screenshot is %v and the zoom %v", size, zoomed.Bounds())
	}
	has(t, fmt.Sprint(shot.At(110, 785), zoomed.At(700, 300), shot.At(110, 400)), "{255 0 0 255} {255 0 0 255} {255 255 255 255}")
	b.eval(`onclick = e => at = [e.clientX, e.clientY]`)
	b.Do("left_click", `{"target":{"type":"coordinate","x":1000,"y":400}}`)
	has(t, b.eval("at"), "[1792,717]")
	b.Refuses("1429 by 804", "left_click", `{"target":{"type":"coordinate","x":1429,"y":0}}`)
}

func TestInteropActing(t *testing.T) {
	site, _ := serve(t, map[string]string{"/next": "<title>Next</title>", "/{$}": `<body style="margin:0;height:5000px">
		<div draggable=true style="height:100px" ondragstart="event.dataTransfer.setData('text','load')">Drag</div>
		<div style="height:100px" ondragover="event.preventDefault()" ondrop="dropped=event.dataTransfer.getData('text')">Drop</div>
		<input id=field aria-label=Field> <a href=/next target=_blank>Popup</a> <button onclick="document.title+=confirm('Sure?')">Delete</button>
		<a href=/next download>Save</a> <p style="position:relative"><button>Under</button><span style="position:absolute;inset:0">Banner</span>
		<script>log=[]; for (const type of ['mousedown','mouseup','dblclick','keydown','keyup']) addEventListener(type, e => log.push([type,e.shiftKey?'shift':'',e.key??e.button+'x'+e.detail].join('')));
		onmousemove = e => moved = [e.clientX, e.buttons]</script>`})
	b := open(t, Options{Allow: []string{site}})
	b.Do("navigate", `{"url":%q}`, strings.TrimPrefix(site, "http://"))
	const blank = `"target":{"type":"coordinate","x":900,"y":500}`
	for _, c := range []struct{ member, input, want string }{
		{"left_click", blank + `,"modifiers":"shift"`, "keydownshiftShift,mousedownshift0x1,mouseupshift0x1,keyupShift"},
		{"middle_click", blank, "mousedown1x1,mouseup1x1"},
		{"left_mouse_down", blank, "mousedown0x1"},
		{"mouse_move", `"target":{"type":"coordinate","x":950,"y":500}`, "|950,1"},
		{"left_mouse_up", blank, "mouseup0x1"},
		{"hover", `"target":{"type":"coordinate","x":960,"y":500}`, "|960,0"},
		{"double_click", blank, "mouseup0x2,dblclick"},
		{"triple_click", blank, "mouseup0x3"},
		{"right_click", blank, "mousedown2x1"},
		{"key", `"text":"Escape shift+1","repeat":2`, "keyupShift,keydownEscape,keyupEscape,keydownshiftShift,keydownshift!"},
		{"hold_key", `"text":"x","duration":0.01`, "keydownx,keyupx"},
		{"wait", `"duration":0.01`, "|900,"},
	} {
		b.Do(c.member, "{%s}", c.input)
		has(t, b.eval(`log.splice(0) + '|' + moved`), c.want)
	}
	b.eval("getSelection().empty()")
	b.Do("left_click_drag", `{"from":{"type":"coordinate","x":50,"y":50},"target":{"type":"coordinate","x":50,"y":150}}`)
	has(t, b.eval("dropped"), "load")

	b.Do("left_click", `{"target":%s}`, b.ref(`"Field"`))
	b.Do("type", `{"text":%q}`, strings.Repeat("long ", 100))
	has(t, b.eval("field.value.length"), "500")
	b.Do("key", `{"text":"cmd+a BackSpace A b"}`)
	has(t, b.eval("'<' + field.value + '>'"), "<Ab>")

	b.Refuses(`covered by a <span> ("Banner")`, "left_click", `{"target":%s}`, b.ref(`"Under"`))
	for _, want := range []string{`"false"`, `"falsetrue"`, `"falsetruefalse"`} {
		has(t, b.Do("left_click", `{"target":%s}`, b.ref(`"Delete"`)), `"Sure?"`)
		screentest.Eventually(t, want, func() string { return b.Do("list_tabs", `{}`) })
	}
	told := b.Do("left_click", `{"target":%s}`, b.ref(`"Save"`)) + b.Do("left_click", `{"target":%s}`, b.ref(`"Popup"`))
	screentest.Eventually(t, `tab_2: "Next"`, func() string { told += b.Do("list_tabs", `{}`); return told })
	has(t, told, "download_failed", "tab_opened: tab_2")
	b.Do("scroll", `{%s,"scroll_direction":"down","scroll_amount":4}`, blank)
	screentest.Eventually(t, "400", func() string { return b.eval("scrollY") })

	b.Refuses("not on this tab's page", "left_click", `{"tab_id":"tab_2","target":%s}`, b.ref(`"Delete"`))
	has(t, b.Do("switch_tab", `{"tab_id":"tab_2"}`), "tab_2 (active)")
	has(t, b.eval("[innerWidth, innerHeight]"), "[1280,800]")
	b.Do("navigate", `{"url":%q}`, site)
	has(t, b.Do("navigate", `{"url":"back"}`), `tab_2 (active): "Next"`)
	has(t, b.Do("navigate", `{"url":"forward"}`), `!"Next"`)
	b.Refuses("no page in that direction", "navigate", `{"url":"forward"}`)
	has(t, b.Do("navigate", `{"url":"%s/absent"}`, site), "status 404")
	has(t, b.Do("close_tab", `{"tab_id":"tab_2"}`), "tab_1 (active)", "!tab_2")
	has(t, b.Do("close_tab", `{"tab_id":"tab_1"}`), "No tabs")
	b.Refuses("no tab", "switch_tab", `{"tab_id":"tab_1"}`)
	has(t, b.Do("new_tab", `{}`), "tab_3 (active)")
}

func TestInteropFiles(t *testing.T) {
	dir := t.TempDir()
	cribtest.Write(t, dir, map[string]string{
		"work/report.txt": "figures", "work/state.db": "secret", "outside.txt": "secret",
		"work/index.html": `<title>Local</title><script src=app.js></script>`,
		"work/app.js":     `Promise.all(['state.db', '../outside.txt', 'report.txt'].map(n => fetch(n).then(r => r.status))).then(s => document.title = s)`,
	})
	work := filepath.Join(dir, "work")
	site, _ := serve(t, map[string]string{"/": `<input type=file id=f aria-label=Report>`})
	b := open(t, Options{Allow: []string{site, "file://" + work}, Workspace: work, Hidden: []string{filepath.Join(work, "state.db")}})
	b.Do("navigate", `{"url":%q}`, site)
	b.Do("file_upload", `{"target":%s,"paths":["report.txt"]}`, b.ref("Report"))
	cribtest.Write(t, work, map[string]string{"report.txt": "changed since"})
	has(t, b.eval("f.files[0].name + ':' + await f.files[0].text()"), "report.txt:figures")

	has(t, b.Do("navigate", `{"url":"file://%s/index.html"}`, work), "file://"+work+"/index.html", "!.invalid")
	screentest.Eventually(t, "403,403,200", func() string { return b.Do("list_tabs", `{}`) })
}

func TestInteropScopesAndCrashes(t *testing.T) {
	site, _ := serve(t, map[string]string{"/": "Hello"})
	s := New(&Options{Allow: []string{site}, Enable: []string{"javascript_exec"}}).(*source)
	b := driver{screentest.Open(t, "browser", s)}
	other := b
	other.Run = "other"
	b.Do("navigate", `{"url":%q}`, site)
	b.eval(`document.cookie = 'who=first'`)
	other.Do("navigate", `{"url":%q}`, site)
	has(t, other.eval("'<' + document.cookie + '>'"), "<>")

	first, _ := s.Peek(toolcrib.Scope{Caller: toolcrib.LocalCaller})
	tab, _ := first.tab("")
	first.sendAsync(tab.channel, "Page.crash", nil)
	screentest.Eventually(t, "No tabs", func() string { return b.Do("list_tabs", `{}`) })
	has(t, b.Do("navigate", `{"url":%q}`, site), "crashed")

	first.process.Kill()
	<-first.gone
	b.Refuses("is gone", "get_page_text", `{}`)
	b.Refuses("is gone", "key", `{"text":"Enter"}`)
	b.Do("navigate", `{"url":%q}`, site)
	has(t, b.Do("get_page_text", `{}`), "Hello")
	_ = b.Crib.Close()
	if _, err := os.Stat(first.dir); err == nil {
		t.Error("the profile is still there")
	}
}
