//go:build interop

package interop

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
)

// A tab is Chromium, signed in as the admin. A script error or a breach of the
// content security policy fails the test.
type tab struct {
	*site
	ctx context.Context
}

func newTab(s *site) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 8*time.Minute)
	s.t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	s.t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			s.t.Errorf("the script failed: %v", thrown.ExceptionDetails)
		} else if logged, ok := event.(*log.EventEntryAdded); ok && logged.Entry.Source == log.EntrySourceSecurity {
			s.t.Errorf("the browser objects: %s", logged.Entry.Text)
		}
	}))
	s.t.Cleanup(stop)
	b := tab{s, ctx}
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Evaluate[chromedp.Void](fmt.Sprintf("location.assign(%q)", s.link)))
	b.await(`document.querySelector('#waiting')`)
	return b
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

func value[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	must(b.t, err)
	return result
}

// await waits until a page has loaded on which a condition holds.
func (b tab) await(condition string) {
	b.t.Helper()
	for ; ; time.Sleep(30 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+condition+")"))
		if holds {
			return
		} else if b.ctx.Err() != nil { // any other error is that of a page that is being left
			b.t.Fatalf("%s never held: %v", condition, err)
		}
	}
}

func (b tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.matches(':not(:disabled)')", selector))
	at := value(b, chromedp.Evaluate[[2]float64](fmt.Sprintf(`(element => {
		element.scrollIntoView({block: 'center'});
		const box = element.getBoundingClientRect();
		return [box.x + box.width/2, box.y + box.height/2];
	})(document.querySelector(%q))`, selector)))
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press presses a key as a keyboard does, so that a page can keep it from being typed.
func (b tab) press(key string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Text: key})
	must(b.t, err)
}

func TestInteropChromiumDecidesAndTheRunGoesOn(t *testing.T) {
	const payment = `{"type":"object","required":["order","cents"],"properties":{
		"order":{"type":"string"},"cents":{"type":"integer"},"note":{"type":"string"},"pin":{"type":"string","writeOnly":true},
		"speed":{"enum":["slow","fast"]},"notify":{"anyOf":[{"type":"boolean"},{"type":"null"}]},"tags":{"type":"array"}}}`
	ran := make(chan string, 10)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		ran <- string(body)
		fmt.Fprint(w, "Refunded.")
	}))
	defer shop.Close()
	s := newSite(t, fmt.Sprintf(`store: state.db
policy: [{tool: refund, then: ask}]
tools:
  - name: refund
    description: Gives money back to a customer.
    input_schema: %s
    http: {method: POST, url: %q}
`, strings.Join(strings.Fields(payment), ""), shop.URL))
	b := newTab(s)
	model := claudetest.New(t,
		claudetest.Call("refund", `{"order":"first","cents":100}`),
		claudetest.Call("refund", `{"order":"second","cents":9000,"note":"one\r\ntwo"}`),
		claudetest.Call("refund", `{"order":"third","cents":300}`),
		claudetest.Say("Two of three were refunded."))
	loop := agent.New(model.Client(), s.crib.Crib, nil)
	run, err := loop.Send(t.Context(), "ticket", "Refund the three orders.")

	for _, step := range []struct {
		order  string
		decide func()
	}{
		{"first", func() { b.click("#approve") }},
		{"second", func() {
			b.click("#edit > summary")
			b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector('[name="f.cents"]').select()`), chromedp.KeyEvent("250"))
			b.click("#edit button")
		}},
		{"third", func() {
			b.press("d")
			b.do(chromedp.KeyEvent("It was refunded before.\r"))
		}},
	} {
		must(t, err)
		if run.Status != agent.Waiting {
			t.Fatalf("the run is %s before the %s refund", run.Status, step.order)
		}
		b.awaitText(".approval .input", step.order) // with no reload: the inbox is live
		step.decide()
		b.await(`document.querySelector('#decided')`)
		run, err = loop.Resume(t.Context(), "ticket")
	}

	must(t, err)
	if run.Status != agent.Done || run.Text != "Two of three were refunded." {
		t.Errorf("the run is %s: %q", run.Status, run.Text)
	}
	if len(ran) != 2 {
		t.Fatalf("%d refunds ran", len(ran))
	}
	for _, want := range []string{`{"order":"first","cents":100}`, `{"order":"second","cents":250,"note":"one\r\ntwo"}`} {
		if got := <-ran; got != want {
			t.Errorf("ran %s, want %s", got, want)
		}
	}
	calls, err := s.crib.Audit(t.Context(), toolcrib.AuditQuery{Caller: toolcrib.LocalCaller, Outcome: toolcrib.OutcomeOK})
	must(t, err)
	if len(calls) != 2 {
		t.Errorf("%d refunds ran as the run's caller", len(calls))
	}
	if told := model.Requests()[3].Results()[0]; !told.IsError || !strings.Contains(told.Text, "admin denied it: It was refunded before.") {
		t.Errorf("the model was told %q", told.Text)
	}
	b.do(chromedp.KeyEvent("gr"))
	b.awaitText("table", "ticket")
	b.do(chromedp.KeyEvent("j\r"))
	b.awaitText(".timeline", "Two of three were refunded.")
	b.click("[aria-label='Sign out']")
	b.await(`document.querySelector('#sign-in')`)
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector('[name=token]').focus()`), chromedp.KeyEvent(s.newToken("dana")+"\r"))
	b.awaitText(".who", "dana")
}

// TestInteropPagesFit draws every page at a desk and on a phone. With
// TOOLCRIB_SCREENSHOTS set to a folder, it keeps the pictures.
func TestInteropPagesFit(t *testing.T) {
	folder := os.Getenv("TOOLCRIB_SCREENSHOTS")
	s, approvals := newDemo(t)
	b := newTab(s)
	pages := []struct{ name, page, click string }{
		{"inbox", "approvals", ""}, {"edit", approvals[1], "#edit > summary"}, {"shell", approvals[2], "#deny > summary"}, {"grants", "grants", ""},
		{"tools", "tools", ""}, {"tool", "tools/refund_order", ""}, {"activity", "activity", ""}, {"runs", "runs", ""},
		{"run", "run?caller=support-bot&id=ticket-4821", ""}, {"audit", "audit", ""}, {"record", "audit/7", ""},
	}
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"light", "light", 1280, 760}, {"dark", "dark", 1280, 760}, {"phone", "light", 390, 780}} {
		b.do(chromedp.EmulateViewport(look.width, look.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		must(t, err)
		for _, p := range pages {
			b.do(chromedp.Navigate(s.url + p.page))
			if p.click != "" {
				b.click(p.click)
			}
			if width := value(b, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`)); width > look.width {
				t.Errorf("%s is %d pixels wide in a window of %d", p.name, width, look.width)
			}
			if folder != "" {
				picture := value(b, chromedp.FullScreenshot(100))
				must(t, os.WriteFile(filepath.Join(folder, p.name+"-"+look.name+".png"), picture, 0o600))
			}
		}
	}
}
