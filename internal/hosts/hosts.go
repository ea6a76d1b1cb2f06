// Package hosts checks the name by which an HTTP request has reached this machine.
package hosts

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// OnLoopback reports whether r arrived on a loopback address.
func OnLoopback(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback()
}

// Known reports whether r names loopback or one of names, which keeps out a web page
// that has pointed its own name at this machine. With no names, a request that is
// not on loopback may carry any.
func Known(r *http.Request, names []string) bool {
	if len(names) == 0 && !OnLoopback(r) {
		return true
	}
	name := (&url.URL{Host: r.Host}).Hostname()
	ip, _ := netip.ParseAddr(name) // a name gives the zero address
	if ip.IsLoopback() || strings.EqualFold(name, "localhost") {
		return true
	}
	return slices.ContainsFunc(names, func(known string) bool {
		return strings.EqualFold(known, name) || strings.EqualFold(known, r.Host)
	})
}

// BrowserVia is in the Via header of the plain HTTP requests that the browser
// tool makes, so that toolcrib's own servers can refuse them.
const BrowserVia = "1.1 toolcrib-browser"
