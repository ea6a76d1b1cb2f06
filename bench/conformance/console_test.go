//go:build interop

package conformance

import (
	"context"
	"fmt"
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
	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/console"
	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/console/consoletest"
	"github.com/toolcrib/toolcrib/config"
)

// A tab is Chromium, signed in as the admin. A script error or a breach of the
// content security policy fails the test.
type tab struct {
	*consoletest.Site
	ctx context.Context
}

func newTab(s *consoletest.Site) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 8*time.Minute)
	s.T.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	s.T.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			s.T.Errorf("the script failed: %v", thrown.ExceptionDetails)
		} else if logged, ok := event.(*log.EventEntryAdded); ok && logged.Entry.Source == log.EntrySourceSecurity {
			s.T.Errorf("the browser objects: %s", logged.Entry.Text)
		}
	}))
	s.T.Cleanup(stop)
	link, err := console.New(func() *config.Crib { return s.Crib }, &console.Options{Token: consoletest.AdminToken}).Link(ctx)
	consoletest.Must(s.T, err)
	b := tab{s, ctx}
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Evaluate[chromedp.Void](fmt.Sprintf("location.assign(%q)", s.Server.URL+link)))
	b.await(`document.querySelector('#waiting')`)
	return b
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	consoletest.Must(b.T, chromedp.Do(b.ctx, actions...))
}

func value[T any](b tab, action chromedp.Action[T]) T {
	b.T.Helper()
	result, err := chromedp.Run(b.ctx, action)
	consoletest.Must(b.T, err)
	return result
}

// await waits until a page has loaded on which a condition holds.
func (b tab) await(condition string) {
	b.T.Helper()
	for ; ; time.Sleep(30 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+condition+")"))
		if holds {
			return
		} else if b.ctx.Err() != nil { // any other error is that of a page that is being left
			b.T.Fatalf("%s never held: %v", condition, err)
		}
	}
}

func (b tab) awaitText(selector, text string) {
	b.T.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func (b tab) click(selector string) {
	b.T.Helper()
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
	b.T.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Text: key})
	consoletest.Must(b.T, err)
}

func TestInteropChromiumDecidesAndTheRunGoesOn(t *testing.T) {
	const payment = `{"type":"object","required":["order","cents"],"properties":{
		"order":{"type":"string"},"cents":{"type":"integer"},"note":{"type":"string"},"pin":{"type":"string","writeOnly":true},
		"speed":{"enum":["slow","fast"]},"notify":{"anyOf":[{"type":"boolean"},{"type":"null"}]},"tags":{"type":"array"}}}`
	ran := make(chan string, 10)
	s := consoletest.New(t, "store: state.db", toolcrib.Raw("refund", "Gives money back to a customer.", payment,
		func(_ context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
			ran <- call.Caller.ID + " " + string(call.Input)
			return toolcrib.TextResult("Refunded."), nil
		}).Ask())
	b := newTab(s)
	model := claudetest.New(t,
		claudetest.Call("refund", `{"order":"first","cents":100}`),
		claudetest.Call("refund", `{"order":"second","cents":9000,"note":"one\r\ntwo"}`),
		claudetest.Call("refund", `{"order":"third","cents":300}`),
		claudetest.Say("Two of three were refunded."))
	loop := agent.New(model.Client(), s.Crib.Crib, nil)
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
		consoletest.Must(t, err)
		if run.Status != agent.Waiting {
			t.Fatalf("the run is %s before the %s refund", run.Status, step.order)
		}
		b.awaitText(".approval .input", step.order) // with no reload: the inbox is live
		step.decide()
		b.await(`document.querySelector('#decided')`)
		run, err = loop.Resume(t.Context(), "ticket")
	}

	consoletest.Must(t, err)
	if run.Status != agent.Done || run.Text != "Two of three were refunded." {
		t.Errorf("the run is %s: %q", run.Status, run.Text)
	}
	if len(ran) != 2 {
		t.Fatalf("%d refunds ran", len(ran))
	}
	for _, want := range []string{`local {"order":"first","cents":100}`, `local {"order":"second","cents":250,"note":"one\r\ntwo"}`} {
		if got := <-ran; got != want {
			t.Errorf("ran %s, want %s", got, want)
		}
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
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector('[name=token]').focus()`), chromedp.KeyEvent("token-dana\r"))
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
		consoletest.Must(t, err)
		for _, p := range pages {
			b.do(chromedp.Navigate(s.Server.URL + console.Path + p.page))
			if p.click != "" {
				b.click(p.click)
			}
			if width := value(b, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`)); width > look.width {
				t.Errorf("%s is %d pixels wide in a window of %d", p.name, width, look.width)
			}
			if folder != "" {
				picture := value(b, chromedp.FullScreenshot(100))
				consoletest.Must(t, os.WriteFile(filepath.Join(folder, p.name+"-"+look.name+".png"), picture, 0o600))
			}
		}
	}
}
