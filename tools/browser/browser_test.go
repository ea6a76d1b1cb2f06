package browser

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/internal/testkit/screentest"
)

func resolver(names map[string][]netip.Addr) func(context.Context, string, string) ([]netip.Addr, error) {
	return func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if names[host] == nil {
			return nil, errors.New("looked up " + host)
		}
		return names[host], nil
	}
}

func addrs(list string) (all []netip.Addr) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func TestIsPublic(t *testing.T) {
	for _, addr := range addrs("8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808") {
		if !isPublic(addr) {
			t.Errorf("%s counts as private", addr)
		}
	}
	for _, addr := range addrs(`0.0.0.0 0.1.2.3 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255
		:: ::1 ::127.0.0.1 ::ffff:10.0.0.1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1`) {
		if isPublic(addr) {
			t.Errorf("%s counts as public", addr)
		}
	}
}

// No connection is made here: the dialer only notes what it is asked for.
func TestDial(t *testing.T) {
	names := map[string][]netip.Addr{
		"a.test": addrs("8.8.8.8"), "www.a.test": addrs("8.8.8.8"), "xn--bcher-kva.test": addrs("8.8.8.8"), "inner.test": addrs("10.1.2.3"),
		"mixed.test": addrs("10.1.2.3 8.8.8.8 ::1"), "self.test": addrs("9.9.9.9"),
	}
	for _, c := range []struct{ allow, address, want string }{
		{"", "a.test:8443", "8.8.8.8:8443"},
		{"", "mixed.test:80", "8.8.8.8:80"},
		{"", "inner.test:80", "leads to the private address 10.1.2.3:80"},
		{"", "self.test:80", "leads to the private address"},
		{"", "localhost:80", "is a private address"},
		{"", "app.LOCALHOST.:80", "is a private address"},
		{"", "[::ffff:7f00:1]:80", "is a private address"},
		{"A.test", "a.test.:443", "8.8.8.8:443"},
		{"a.test", "a.test:22", "not on the allowlist"},
		{"a.test", "www.a.test:443", "not on the allowlist"},
		{"a.test", "8.8.8.8:443", "not on the allowlist"},
		{"https://a.test/", "a.test:80", "not on the allowlist"},
		{"*.a.test", "www.a.test:80", "8.8.8.8:80"},
		{"*.a.test", "nota.test:80", "not on the allowlist"},
		{"bücher.test", "xn--bcher-kva.test:80", "8.8.8.8:80"},
		{"inner.test", "inner.test:80", "leads to the private address"},
		{"inner.test 10.1.0.0/16", "inner.test:80", "10.1.2.3:80"},
		{"10.1.0.0/16", "inner.test:80", "not on the allowlist"},
		{"10.1.0.0/16:*", "10.1.2.3:9", "10.1.2.3:9"},
		{"localhost", "localhost:8080", "is a private address"},
		{"* localhost:3000", "localhost:3000", "127.0.0.1:3000 [::1]:3000"},
		{"* localhost:3000", "a.test:80", "8.8.8.8:80"},
		{"[::1]:3000", "[::1]:3000", "[::1]:3000"},
	} {
		var mu sync.Mutex
		var dialled []string
		s := &source{opts: Options{Allow: strings.Fields(c.allow)}, network: network{
			resolve: resolver(names),
			own: func() ([]net.Addr, error) {
				return []net.Addr{&net.IPNet{IP: net.IP{9, 9, 9, 9}, Mask: net.CIDRMask(24, 32)}}, nil
			},
			dial: func(_ context.Context, _, address string) (net.Conn, error) {
				mu.Lock()
				defer mu.Unlock()
				dialled = append(dialled, address)
				return nil, errors.New("down")
			},
		}}
		if err := s.prepare(); err != nil {
			t.Fatal(err)
		}
		_, err := (&proxy{source: s, failures: map[[2]string]error{}}).dial(t.Context(), "tcp", c.address)
		slices.Sort(dialled)
		_, refused := errors.AsType[refusal](err)
		if got := strings.Join(dialled, " "); got != c.want && !(got == "" && refused && strings.Contains(err.Error(), c.want)) {
			t.Errorf("with %q, %s dialled %q: %v; want %s", c.allow, c.address, got, err, c.want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, entry := range []string{"", "a.test/docs", "https://a.test/docs", "a.test:0", "a.test:80/x", "ftp://a.test", "a.*.test", "*a.test", ".a.test", "a.test, b.test", "user@a.test", "file://relative", "*:80"} {
		if _, err := New(&Options{Allow: []string{entry}}).List(t.Context()); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
	for want, opts := range map[string]Options{"read_network": {Enable: []string{"navigate"}}, "4096": {Width: 5000}, "workspace": {Enable: optIns}, "negative": {IdleTimeout: -1}} {
		if _, err := New(&opts).List(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", opts, err)
		}
	}
}

func TestMembers(t *testing.T) {
	all := screentest.Open(t, "browser", New(&Options{Enable: optIns, Workspace: t.TempDir()})).Crib.Tools(t.Context())
	var reads []string
	for _, tool := range all {
		if tool.Effect == toolcrib.Read {
			reads = append(reads, strings.TrimPrefix(tool.Name, "browser_"))
		}
	}
	const want = "find get_page_text list_tabs read_console read_network read_page screenshot scroll_to switch_tab wait zoom"
	if got := strings.Join(reads, " "); len(all) != 31 || got != want {
		t.Errorf("%d members, of which these are reads: %s", len(all), got)
	}
}

// All of this is refused before a browser is needed.
func TestRefusals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the toolset does not run on Windows")
	}
	dir := t.TempDir()
	work := filepath.Join(dir, "work")
	cribtest.Write(t, dir, map[string]string{"outside.txt": "x", "work/state.db": "x", "work/ok.txt": "x"})
	if err := errors.Join(os.Symlink("../outside.txt", work+"/link"), os.Link(work+"/state.db", work+"/twin")); err != nil {
		t.Fatal(err)
	}
	b := screentest.Open(t, "browser", New(&Options{
		Allow: []string{"a.test", "file://" + work}, Enable: optIns, Workspace: work, Hidden: []string{work + "/state.db"}, Path: filepath.Join(dir, "chromium"),
	}))
	for _, url := range []string{
		"chrome://version", "view-source:http://a.test", "javascript:1", "data:text/html,x", " FILE://" + dir + "/outside.txt", "b.test", "localhost:1", "http://a.test@b.test/",
		"file://" + work + "/state.db", "file://" + work + "/twin", "file://" + work + "/link", "file://" + work + "/../outside.txt",
	} {
		b.Refuses("permission", "navigate", `{"url":%q}`, url)
	}
	for _, path := range []string{"../outside.txt", dir + "/outside.txt", "link", "state.db", "twin"} {
		b.Refuses("permission", "file_upload", `{"target":{"type":"ref","ref":"ref_1"},"paths":["ok.txt",%q]}`, path)
	}
	b.Refuses("chromium does not exist", "navigate", `{"url":"a.test"}`)
}

func TestFilesOfOtherCallersAreRefused(t *testing.T) {
	dir := t.TempDir()
	work := filepath.Join(dir, "work")
	s := New(&Options{Allow: []string{"file://" + dir}, Enable: optIns, Workspace: work}).(*source)
	if _, err := s.List(t.Context()); err != nil {
		t.Fatal(err)
	}
	folders := map[string]string{}
	for _, caller := range []string{"local", "ann", "bob"} {
		own, _ := s.protect.ForCaller(caller)
		folders[caller] = own.Workspace
		cribtest.Write(t, own.Workspace, map[string]string{"f": caller})
	}
	for caller := range folders {
		for owner, folder := range folders {
			shown, showErr := s.openListed(caller, filepath.Join(folder, "f"))
			sent, _, sendErr := s.openUpload(caller, filepath.Join(folder, "f"))
			if (showErr == nil) != (caller == owner) || (sendErr == nil) != (caller == owner) {
				t.Errorf("%s with the file of %s: %v; %v", caller, owner, showErr, sendErr)
			}
			shown.Close()
			sent.Close()
		}
	}
}
