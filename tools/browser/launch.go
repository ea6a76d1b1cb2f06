package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/proc"
)

var flags = []string{
	"--headless",
	"--remote-debugging-pipe",
	"--no-startup-window",
	"--disable-gpu",
	"--disable-dev-shm-usage",
	"--mute-audio",
	// No background requests, updates or prompts.
	"--no-first-run",
	"--no-default-browser-check",
	"--disable-background-networking",
	"--disable-component-update",
	"--disable-sync",
	"--disable-extensions",
	"--disable-component-extensions-with-background-pages",
	"--disable-default-apps",
	"--disable-breakpad",
	"--disable-domain-reliability",
	"--disable-auto-reload",
	"--deny-permission-prompts",
	"--password-store=basic",
	"--use-mock-keychain",
	// No traffic bypasses the proxy: not loopback, DNS or UDP.
	// Chrome and its headless shell name the WebRTC flag differently.
	"--proxy-bypass-list=<-loopback>",
	"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	"--disable-quic",
	"--webrtc-ip-handling-policy=disable_non_proxied_udp",
	"--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
	// Every tab runs at full speed, and has all of its frames in one process, where one session can read them.
	"--disable-background-timer-throttling",
	"--disable-backgrounding-occluded-windows",
	"--disable-renderer-backgrounding",
	"--disable-smooth-scrolling",
	"--disable-ipc-flooding-protection",
	"--disable-site-isolation-trials",
	"--disable-features=IsolateSandboxedIframes,BackForwardCache,Prerender2," +
		"HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter," +
		"DialMediaRouteProvider,WebRtcHideLocalIpsWithMdns,Translate," +
		"OptimizationHints,AutofillServerCommunication,NetworkTimeServiceQuerying",
}

func (s *source) executable() (string, error) {
	if runtime.GOOS == "windows" {
		return "", errors.New("the browser toolset does not run on Windows; use WSL")
	}
	if s.opts.Path != "" {
		return proc.Spec{Argv: []string{s.opts.Path}}.LookPath()
	}
	for _, name := range []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome",
		"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := (proc.Spec{Argv: []string{name}}).LookPath(); err == nil {
			return path, nil
		}
	}
	return "", errors.New(
		"neither chromium nor google-chrome is on PATH; install one, or give its `path` (in Go, Options.Path)",
	)
}

func (s *source) start(ctx context.Context, owner toolcrib.Scope) (_ *session, err error) {
	path, err := s.executable()
	if err != nil {
		return nil, err
	}
	se := &session{source: s, caller: owner.Caller}
	defer func() {
		if err != nil {
			se.Close()
		}
	}()
	se.dir, err = os.MkdirTemp("", "toolcrib-browser-")
	if err != nil {
		return nil, err
	}
	se.cleanup = append(se.cleanup, func() { _ = os.RemoveAll(se.dir) })
	se.proxy, err = s.startProxy(owner.Caller)
	if err != nil {
		return nil, err
	}
	se.cleanup = append(se.cleanup, se.proxy.close)
	if err := se.launch(path); err != nil {
		return nil, err
	}
	_, err = se.send(ctx, "", "Browser.setDownloadBehavior", params{"behavior": "deny", "eventsEnabled": true})
	if err == nil {
		_, err = se.send(ctx, "", "Target.setAutoAttach", params{
			"autoAttach":             true,
			"flatten":                true,
			"waitForDebuggerOnStart": true,
			"filter":                 []params{{"type": "page"}},
		})
	}
	if errors.Is(err, errGone) {
		se.process.Kill()
		err = fmt.Errorf("%s ended at once: %s", path, se.process.StderrTail())
	}
	return se, err
}

func (s *session) launch(path string) error {
	// Chromium hands links such as mailto: to these programs, and the user's own would act outside the allowlist.
	for _, name := range []string{"xdg-open", "xdg-email"} {
		if err := os.Symlink("/usr/bin/true", filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	env := map[string]string{
		"PATH":   strings.Join([]string{s.dir, os.Getenv("PATH")}, string(filepath.ListSeparator)),
		"TMPDIR": s.dir,
	}
	if runtime.GOOS == "linux" {
		env["HOME"] = s.dir // away from the user's client certificates
	}
	argv := slices.Concat(
		[]string{path, "--user-data-dir=" + filepath.Join(s.dir, "profile"), "--proxy-server=http://" + s.proxy.address},
		flags,
	)
	if os.Geteuid() == 0 {
		argv = append(argv, "--no-sandbox") // Chromium does not start as root otherwise
	}
	theirIn, out, outErr := os.Pipe()
	in, theirOut, inErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	s.cleanup = append(s.cleanup, func() {
		_ = in.Close()
		_ = out.Close()
	})
	err := errors.Join(inErr, outErr)
	if err == nil {
		s.process, err = proc.Start(proc.Spec{Argv: argv, Dir: s.dir, Env: env, Files: []*os.File{theirIn, theirOut}})
	}
	if err != nil {
		return err
	}
	s.cleanup = append(s.cleanup, s.process.Kill)
	s.devtools = &devtools{out: out, gone: make(chan struct{}), waiting: map[int64]chan gjson.Result{}}
	go s.read(in, s.onEvent)
	go func() {
		_, _ = io.Copy(io.Discard, s.process.Stdout)
		_ = in.Close()
	}()
	return nil
}

// Alive reports whether Chromium still runs.
func (s *session) Alive() bool {
	select {
	case <-s.gone:
		return false
	default:
		return true
	}
}

// Close ends Chromium and removes its profile.
func (s *session) Close() {
	for _, cleanup := range slices.Backward(s.cleanup) {
		cleanup()
	}
}
