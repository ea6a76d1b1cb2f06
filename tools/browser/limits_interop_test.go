//go:build interop

package browser

import (
	"strings"
	"testing"
	"time"
)

func TestInteropEndlessScript(t *testing.T) {
	site, _ := serve(t, map[string]string{"/": "Plain", "/spin": "Early<script>for(;;);</script>"})
	b := open(t, Options{Allow: []string{site}})
	b.Do("navigate", `{"url":%q}`, site)
	usual := loadTimeout
	defer func() { loadTimeout = usual }()
	loadTimeout = 3 * time.Second
	t.Log(b.Try("navigate", `{"url":"%s/spin"}`, site).Text()) // how far it comes depends on the machine's load
	loadTimeout = usual
	b.Do("navigate", `{"url":%q}`, site)
	has(t, b.Do("get_page_text", `{}`), "Plain")
}

func TestInteropFramesThatAreLeftOut(t *testing.T) {
	site, _ := serve(t, map[string]string{"/": strings.Repeat("<iframe></iframe>", maxFrames)})
	b := open(t, Options{Allow: []string{site}})
	b.Do("navigate", `{"url":%q}`, site)
	has(t, b.Do("get_page_text", `{}`), "first 100 of 101 frames")
}
