package browser

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/idna"

	"github.com/toolcrib/toolcrib/internal/protect"
)

// An allowlist says what the browser may reach.
type allowlist struct {
	public  bool // any public site
	sites   []site
	folders []string
}

// A site is a name, which may start with "*.", or a range of addresses.
type site struct {
	name  string
	addrs netip.Prefix
	port  string // "" for 80 and 443, or "*"
}

func parseAllowlist(entries []string) (allowlist, error) {
	a := allowlist{public: len(entries) == 0}
	for _, entry := range entries {
		if err := a.add(strings.TrimSpace(entry)); err != nil {
			return a, fmt.Errorf("cannot allow %q: %w", entry, err)
		}
	}
	return a, nil
}

func (a *allowlist) add(entry string) error {
	scheme, rest, found := strings.Cut(entry, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case entry == "*":
		a.public = true
		return nil
	case !found:
		scheme = ""
		rest = entry
	case scheme == "file":
		u, err := url.Parse(entry)
		if err != nil || u.Host != "" || u.Path == "" {
			return errors.New("write a folder as file:///its/absolute/path")
		}
		dir, err := filepath.EvalSymlinks(u.Path)
		a.folders = append(a.folders, dir)
		return err
	case defaultPorts[scheme] == "":
		return errors.New("only http, https and file can be allowed")
	}
	s, err := parseSite(strings.TrimSuffix(rest, "/"), defaultPorts[scheme])
	if err != nil {
		return err
	}
	a.sites = append(a.sites, s)
	return nil
}

// parseSite reads a name, an address or a range, which may have a port of its own.
func parseSite(host, defaultPort string) (site, error) {
	s := site{port: defaultPort}
	if name, port, err := net.SplitHostPort(host); err == nil {
		if n, err := strconv.Atoi(port); port != "*" && (err != nil || n < 1 || n > 65535) {
			return s, errors.New("a port is a number from 1 to 65535, or *, and no path follows it")
		}
		host = name
		s.port = strings.TrimLeft(port, "+0")
	}
	host = strings.Trim(host, "[]")
	if addr, err := netip.ParseAddr(host); err == nil {
		s.addrs = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		return s, nil
	}
	if addrs, err := netip.ParsePrefix(host); err == nil {
		s.addrs = addrs
		return s, nil
	}
	domain, wild := strings.CutPrefix(host, "*.")
	s.name = canonical(domain)
	if s.name == "" || s.name[0] == '.' || strings.Trim(s.name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return s, errors.New(
			"write one site without a path, such as example.com, *.example.com, localhost:3000 or 10.1.0.0/16",
		)
	}
	if wild {
		s.name = "*." + s.name
	}
	return s, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443"}

func endpoint(u *url.URL) (host, port string) {
	return canonical(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme])
}

// canonical spells a host as Chromium does.
func canonical(host string) string {
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

func isLocalhost(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// A refusal says why the allowlist forbids something.
type refusal string

func (r refusal) Error() string { return string(r) }

// lists reports whether an entry names the host, which may be an address.
func (a *allowlist) lists(host, port string) bool {
	addr, _ := netip.ParseAddr(host)
	return slices.ContainsFunc(a.sites, func(s site) bool {
		suffix, wild := strings.CutPrefix(s.name, "*")
		named := s.name != "" && host == s.name || wild && !addr.IsValid() && strings.HasSuffix(host, suffix)
		onPort := s.port == port || s.port == "*" || s.port == "" && (port == "80" || port == "443")
		return onPort && (named || s.addrs.Contains(addr.Unmap()))
	})
}

// checkHost judges a host before it is looked up, since a look-up alone can carry data out.
func (a *allowlist) checkHost(host, port string) error {
	addr, err := netip.ParseAddr(host)
	private := isLocalhost(host) || err == nil && !isPublic(addr)
	switch {
	case a.lists(host, port) || a.public && !private:
		return nil
	case private:
		return refusal(net.JoinHostPort(host, port) + " is a private address that is not on the allowlist")
	}
	return refusal(net.JoinHostPort(host, port) + " is not on the allowlist")
}

// checkAddress judges what a host that has passed resolves to. own are this machine's addresses.
func (a *allowlist) checkAddress(host, port string, addr netip.Addr, own []netip.Addr) error {
	addr = addr.Unmap()
	elsewhere := isPublic(addr) && !slices.Contains(own, addr)
	listedLocalhost := isLocalhost(host) && addr.IsLoopback()
	if elsewhere || listedLocalhost || a.lists(addr.String(), port) {
		return nil
	}
	return refusal(
		fmt.Sprintf(
			"%s leads to the private address %s, which is not on the allowlist",
			host,
			net.JoinHostPort(addr.String(), port),
		),
	)
}

// folderOf returns the listed file or folder that holds a file, going by the file's real path.
func (a *allowlist) folderOf(name string) (string, error) {
	if real, _, err := protect.Resolve(name); err == nil {
		for _, dir := range a.folders {
			if protect.Within(dir, real) {
				return dir, nil
			}
		}
	}
	return "", refusal("the file " + name + " is not on the allowlist")
}

// special are the ranges that IANA sets aside and netip has no test for, and one where a cloud keeps its host agent.
var special = sync.OnceValue(func() (ranges []netip.Prefix) {
	for text := range strings.FieldsSeq(`
	0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15
	198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
})

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	if b := addr.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(addr) {
		addr = netip.AddrFrom4([4]byte(b[12:])) // NAT64
	}
	allocated := addr.Is4() || netip.MustParsePrefix("2000::/3").Contains(addr)
	reserved := slices.ContainsFunc(special(), func(p netip.Prefix) bool { return p.Contains(addr) })
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && allocated && !reserved
}
