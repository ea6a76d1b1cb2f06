//go:build interop

package computer

import (
	"fmt"
	"image"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jezek/xgb"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/internal/testkit/screentest"
	"github.com/toolcrib/toolcrib/tools/internal/screen"
)

func contentOf(dir, name string) func() string {
	return func() string {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		return string(data)
	}
}

func TestInteropConversationTypesIntoXterm(t *testing.T) {
	dir := t.TempDir()
	// Together they have more symbols than there are spare keys.
	text, more := `Hello, <World> "Zoë" É € 🙂 ~|\_`, ""
	for r := range rune(70) {
		text, more = text+string('一'+r), more+string('ぁ'+r)
	}
	c := screentest.Open(t, "computer", New(dir, &Options{Programs: [][]string{{"xterm", "-e", "cat >typed.txt"}}}))
	requests := c.Converse(func(r claudetest.Request) claudetest.Turn {
		switch r.Turns() {
		case 0:
			return c.Turn(`screenshot {}`, `left_click {"coordinate":[200,200]}`, fmt.Sprintf(`type {"text":%q}`, text+"xx"),
				`key {"text":"BackSpace","repeat":2}`, `key {"text":"Return"}`)
		case 1:
			screentest.Eventually(t, text+"\n", contentOf(dir, "typed.txt"))
			return c.Turn(fmt.Sprintf(`type {"text":%q}`, more+"\n"), `left_click {"coordinate":[5000,1]}`, `type {"text":"no\n"}`)
		}
		return claudetest.Say("Typed.")
	})
	screentest.Eventually(t, more+"\n", contentOf(dir, "typed.txt"))
	cribtest.Holds(t, dir, "typed.txt", text+"\n"+more+"\n")
	got := fmt.Sprint(requests[0].Get("tools"), requests[1].Results()[0].Content, requests[2].Results())
	for _, want := range []string{`"computer_toolset_20260801"`, "image/png", "1280 by 800", "Not executed: an earlier computer action in this turn failed."} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %.2000s", want, got)
		}
	}
}

func TestInteropProgramsAreSandboxed(t *testing.T) {
	t.Setenv("OUR_TOKEN", "secret")
	dir := t.TempDir()
	work := filepath.Join(dir, "work")
	cribtest.Write(t, dir, map[string]string{"outside.txt": "secret", "work/state.db": "secret", "work/toolcrib.yaml": "kept"})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	c := screentest.Open(t, "computer", New(work, &Options{Hidden: []string{work + "/state.db"}, ReadOnly: []string{work + "/toolcrib.yaml"}}))
	c.Do("type", `{"text":%q}`, fmt.Sprintf("(env; cat state.db ../outside.txt; echo >toolcrib.yaml; (: </dev/tcp/127.0.0.1/%d) && echo reached; echo finished) &>out\n",
		listener.Addr().(*net.TCPAddr).Port))
	screentest.Eventually(t, "finished", contentOf(work, "out"))
	if out := contentOf(work, "out")(); strings.Contains(out, "secret") || strings.Contains(out, "reached") {
		t.Error(out)
	}
	cribtest.Holds(t, work, "toolcrib.yaml", "kept")

	c.Do("type", `{"text":"exit\n"}`)
	screentest.Eventually(t, "is gone", func() string { return c.Try("cursor_position", `{}`).Text() })
	c.Refuses("Take a screenshot", "type", `{"text":"echo early >out\n"}`)
	c.Picture("screenshot", `{}`)
	c.Do("type", `{"text":"echo again >out\n"}`)
	screentest.Eventually(t, "again", contentOf(work, "out"))
}

func TestInteropMouseOnALargeDisplay(t *testing.T) {
	dir := t.TempDir()
	c := screentest.Open(t, "computer", New(dir, &Options{Width: 2560, Height: 1440, Programs: [][]string{{"sh", "-c", "exec xev -geometry 2000x1200+0+0 >events"}}}))
	if size := c.Picture("screenshot", `{}`).Bounds().Size(); size != image.Pt(1429, 804) {
		t.Errorf("the screenshot is %v", size)
	}
	// The window is white, and ends in the middle of this region.
	zoomed := c.Picture("zoom", `{"region":[1017,300,1217,400]}`)
	if got := fmt.Sprint(zoomed.Bounds().Dx(), zoomed.At(680, 50), zoomed.At(750, 50)); got != "1429 {255 255 255 255} {0 0 0 255}" {
		t.Errorf("zoom: %s", got)
	}
	event := regexp.MustCompile(`(?s)((?:Button|Key)(?:Press|Release)) event.*?root:(\S+),\s+state (\w+), (?:button|keycode \d+ \(keysym \w+,) (\w+)`)
	seen := 0
	const at = "(1792,717) 0x0"
	for _, step := range []struct {
		member, input, want string
		events              int
	}{
		{"left_click", `"coordinate":[1000,400],"text":"ctrl"`, "ButtonPress (1792,717) 0x4 1", 4},
		{"right_click", "", "ButtonPress " + at + " 3", 2},
		{"middle_click", "", "ButtonPress " + at + " 2", 2},
		{"double_click", "", "ButtonPress " + at + " 1", 4},
		{"triple_click", "", "ButtonPress " + at + " 1", 6},
		{"scroll", `"scroll_direction":"down","scroll_amount":3`, "ButtonPress " + at + " 5", 6},
		{"hold_key", `"text":"shift","duration":0.05`, "KeyRelease (1792,717) 0x1 Shift_L", 2},
		{"key", `"text":"ctrl+PAGE_DOWN"`, "KeyPress (1792,717) 0x4 Next", 4},
		{"left_mouse_down", "", "ButtonPress " + at + " 1", 1},
		{"mouse_move", `"coordinate":[500,100]`, "", 0},
		{"wait", `"duration":0.01`, "", 0},
		{"left_mouse_up", "", "ButtonRelease (896,180) 0x100 1", 1},
		{"left_click_drag", `"start_coordinate":[300,300],"coordinate":[1000,400]`, "ButtonRelease (1792,717) 0x100 1", 2},
	} {
		c.Do(step.member, "{%s}", step.input)
		screentest.Eventually(t, step.want, func() (text string) {
			if all := event.FindAllStringSubmatch(contentOf(dir, "events")(), -1); len(all) == seen+step.events {
				for _, m := range all[seen:] {
					text += strings.Join(m[1:], " ") + "\n"
				}
			}
			return text
		})
		seen += step.events
	}
	if got := c.Do("cursor_position", `{}`); got != "X=1000, Y=400" {
		t.Error(got)
	}
	other := c
	other.Run = "other"
	if got := other.Do("cursor_position", `{}`); strings.Contains(got, "X=1000") {
		t.Errorf("another run has the same display: %s", got)
	}
}

func TestInteropNamedDisplayNeedsItsCookie(t *testing.T) {
	silenceLog()
	server := &session{}
	defer server.Close()
	at, err := server.startServer(t.Context(), screen.Frame{X: 640, Y: 480})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("XAUTHORITY", os.DevNull)
	if _, err := xgb.NewConnDisplay(at.name); err == nil {
		t.Fatal("the display let in a client without the cookie")
	}
	t.Setenv("XAUTHORITY", at.authority)
	c := screentest.Open(t, "computer", New(t.TempDir(), &Options{Display: at.name}))
	c.Do("mouse_move", `{"coordinate":[12,34]}`)
	c.Do("type", `{"text":"é"}`)
	c.Crib.Door("agent").CloseScope(toolcrib.Scope{Caller: toolcrib.LocalCaller})
	if got := fmt.Sprint(c.Do("cursor_position", `{}`), c.Picture("screenshot", `{}`).Bounds()); got != "X=12, Y=34(0,0)-(640,480)" {
		t.Error(got)
	}
	_ = c.Crib.Close()
}
