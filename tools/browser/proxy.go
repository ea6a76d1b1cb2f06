package browser

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/hosts"
	"github.com/toolcrib/toolcrib/tools/internal/screen"
)

const (
	dialTimeout = 20 * time.Second
	// nextAddress is how long one address of a host may be silent before the next is tried too.
	nextAddress = 300 * time.Millisecond
	maxFailures = 1000
)

// A network is the world outside, which tests replace.
type network struct {
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	own     func() ([]net.Addr, error)
}

func systemNetwork() network {
	return network{net.DefaultResolver.LookupNetIP, new(net.Dialer).DialContext, net.InterfaceAddrs}
}

// dial connects to an allowed host. It dials the very addresses that it has judged, so no second look-up can differ.
func (s *source) dial(ctx context.Context, host, port string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := s.addresses(ctx, host, port)
	if err != nil {
		return nil, err
	}
	won := make(chan net.Conn)
	lost := make(chan error, len(addrs))
	var tried, failed int
	for failed < len(addrs) {
		if tried < len(addrs) {
			go func(addr netip.Addr) {
				conn, err := s.network.dial(ctx, "tcp", net.JoinHostPort(addr.String(), port))
				if err == nil {
					select {
					case won <- conn:
					case <-ctx.Done():
						_ = conn.Close()
					}
				}
				lost <- cmp.Or(err, ctx.Err())
			}(addrs[tried])
			tried++
		}
		select {
		case conn := <-won:
			return conn, nil
		case last := <-lost:
			err = cmp.Or(err, last)
			failed++
		case <-time.After(nextAddress):
		}
	}
	return nil, err
}

// addresses returns those of a host that may be dialled, at least one.
func (s *source) addresses(ctx context.Context, host, port string) (allowed []netip.Addr, err error) {
	if err := s.allow.checkHost(host, port); err != nil {
		return nil, err
	}
	all, err := s.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	var own []netip.Addr
	interfaces, _ := s.network.own()
	for _, a := range interfaces {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	err = refusal(host + " has no address")
	for _, addr := range all {
		if err = s.allow.checkAddress(host, port, addr, own); err == nil {
			allowed = append(allowed, addr.Unmap())
		}
	}
	if len(allowed) == 0 {
		return nil, err
	}
	return allowed, nil
}

func (s *source) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	if isLocalhost(host) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	return s.network.resolve(ctx, "ip", host)
}

// A proxy makes every connection of one browser.
type proxy struct {
	source  *source
	caller  string
	address string
	// fileHost stands for the listed folders, so that Chromium never opens a file itself. No site can guess it.
	fileHost string
	forward  *httputil.ReverseProxy
	close    func()

	mu       sync.Mutex
	failures map[[2]string]error // the last, by host and port: Chromium learns only that a connection failed
}

func (s *source) startProxy(caller string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{
		source:   s,
		caller:   caller,
		address:  listener.Addr().String(),
		fileHost: strings.ToLower(rand.Text()) + ".invalid",
		failures: map[[2]string]error{},
	}
	silent := log.New(io.Discard, "", 0)
	transport := &http.Transport{
		DialContext:         p.dial,
		DisableCompression:  true,
		MaxIdleConns:        100,
		MaxIdleConnsPerHost: 6,
		IdleConnTimeout:     time.Minute,
	}
	p.forward = &httputil.ReverseProxy{
		Transport: transport, ErrorLog: silent, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			r.Out.Header.Add("Via", hosts.BrowserVia)
		},
		// The connection is dropped, since the page would take any answer for the site's own.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	server := &http.Server{Handler: p, ErrorLog: silent, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	p.close = func() {
		_ = server.Close()
		transport.CloseIdleConnections()
	}
	return p, nil
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case r.URL.Host == p.fileHost:
		p.source.serveFile(p.caller, w, r)
	default:
		p.forward.ServeHTTP(w, r)
	}
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	site, err := p.dial(r.Context(), "tcp", r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = site.Close()
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	screen.Splice(client, site)
}

func (p *proxy) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	host = canonical(host)
	conn, err := p.source.dial(ctx, host, port)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.failures) >= maxFailures {
		clear(p.failures)
	}
	p.failures[[2]string{host, port}] = err
	return conn, err
}

// failure returns why the last connection for a URL failed, or nil.
func (p *proxy) failure(address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	host, port := endpoint(u)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failures[[2]string{host, port}]
}

// shown turns the addresses of listed files back into what the model asked for.
func (p *proxy) shown(text string) string {
	return strings.NewReplacer("http://"+p.fileHost, "file://", p.fileHost, "").Replace(text)
}
