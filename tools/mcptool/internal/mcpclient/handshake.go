package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	clientInfo = `{"name":"toolcrib","version":"1"}`
	// A legacy server hears once what all our callers together might do.
	legacyCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`
	// probePatience is how long a child may ignore server/discover before it is sent initialize too.
	probePatience = 1500 * time.Millisecond
)

var (
	errProbeFatal = errors.New("the server did not survive the probe")
	errBothEras   = errors.New("it took both server/discover and initialize")
)

// modernMeta adds what every modern request says of its client.
func modernMeta(meta mcpwire.Object, client mcpwire.Client) mcpwire.Object {
	return meta.String(mcpwire.MetaVersion, mcpwire.Modern).Literal(mcpwire.MetaCapabilities, cmp.Or(string(client.Capabilities), "{}")).
		Literal(mcpwire.MetaClientInfo, clientInfo).Text(mcpwire.MetaLogLevel, client.LogLevel)
}

// Dial starts or reaches the server and agrees on a revision. ctx covers only that.
func (d *Dialer) Dial(ctx context.Context) (*Conn, error) {
	if d.URL != "" {
		return d.dialHTTP(ctx)
	}
	c, err := d.connect(ctx, startChild, d.skipProbe || d.Legacy)
	// Which of the two holds is each server's own affair, so it starts again and gets only the probe.
	if errors.Is(err, errBothEras) {
		d.answersProbe = true
		c, err = d.connect(ctx, startChild, false)
	}
	// Some servers exit or hang unless the first message is initialize.
	if errors.Is(err, errProbeFatal) && ctx.Err() == nil {
		c, err = d.connect(ctx, startChild, true)
	}
	d.answersProbe = err == nil && c.Modern()
	d.skipProbe = errors.Is(err, errProbeFatal) || err == nil && !c.Modern()
	return c, err
}

func (d *Dialer) dialHTTP(ctx context.Context) (*Conn, error) {
	if d.SSE {
		return d.connect(ctx, openSSE, true)
	}
	c, err := d.connect(ctx, openStreamable, d.Legacy)
	if f, ok := errors.AsType[*Failure](err); ok && slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, f.Status) {
		if c, sseErr := d.connect(ctx, openSSE, true); sseErr == nil {
			return c, nil
		}
	}
	return c, err
}

func (d *Dialer) connect(ctx context.Context, open func(context.Context, *Conn) error, legacy bool) (*Conn, error) {
	c := d.newConn()
	err := open(ctx, c)
	switch {
	case err != nil:
	case legacy:
		err = c.initialize(ctx)
	default:
		err = c.negotiate(ctx)
	}
	if err == nil {
		return c, nil
	}
	if s, ok := c.transport.(*stdio); ok {
		err = s.explain(err)
	}
	c.end(err)
	if c.transport != nil {
		c.Close()
	}
	return nil, err
}

// A probeError is a failure that the probe may have caused.
type probeError struct{ error }

func (e probeError) Is(target error) bool { return target == errProbeFatal }

func (e probeError) Unwrap() error { return e.error }

// negotiate tries the modern protocol, and falls back to the legacy one.
func (c *Conn) negotiate(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var capabilities []byte
	probed := make(chan error, 1)
	go func() {
		var err error
		capabilities, err = c.discover(ctx)
		probed <- err
	}()
	var ignored <-chan time.Time
	if c.remote.URL == "" && !c.dialer.answersProbe {
		ignored = time.After(probePatience)
	}
	var err error
	select {
	case err = <-probed:
	case <-ignored:
		// The child may only be slow to start, so the probe stays open.
		err = c.initialize(ctx)
		modern := false
		select {
		case probeErr := <-probed:
			modern = probeErr == nil
		case <-time.After(probePatience / 10):
		}
		switch {
		case err == nil && modern:
			return errBothEras
		case err == nil:
			return nil
		case !modern:
			return probeError{err}
		}
		err = nil
	}
	if err == nil {
		c.Capabilities = capabilities
		c.version.Store(mcpwire.Modern)
		return nil
	}
	if f, ok := errors.AsType[*Failure](err); ok && c.remote.URL != "" &&
		(f.Unsent && f.Status == 0 || f.Status == http.StatusUnauthorized || f.Status == http.StatusForbidden) {
		return err // no revision would fare better
	}
	if err = c.initialize(ctx); err != nil && Code(err) == 0 && c.remote.URL == "" {
		return probeError{err}
	}
	return err
}

// discover returns the capabilities of a modern server.
func (c *Conn) discover(ctx context.Context) ([]byte, error) {
	params := mcpwire.Object{}.Raw("_meta", modernMeta(nil, mcpwire.Client{Capabilities: []byte(legacyCapabilities)}).Close()).Close()
	result, err := c.roundTrip(ctx, newExchange("server/discover", true), params)
	if e, ok := errors.AsType[*mcpwire.RPCError](err); ok && e.Code == mcpwire.CodeUnsupportedVersion && hasModern(e.Data, "supported") {
		result, err = c.roundTrip(ctx, newExchange("server/discover", true), params)
	}
	if err == nil && !hasModern(result, "supportedVersions") {
		err = errors.New("it does not speak " + mcpwire.Modern)
	}
	return []byte(gjson.GetBytes(result, "capabilities").Raw), err
}

func hasModern(object []byte, key string) bool {
	return slices.ContainsFunc(gjson.GetBytes(object, key).Array(), func(v gjson.Result) bool { return v.Str == mcpwire.Modern })
}

func (c *Conn) initialize(ctx context.Context) error {
	result, err := c.roundTrip(ctx, newExchange("initialize", false), mcpwire.Object{}.String("protocolVersion", mcpwire.Legacy).
		Literal("capabilities", legacyCapabilities).Literal("clientInfo", clientInfo).Close())
	if err != nil {
		return err
	}
	version := gjson.GetBytes(result, "protocolVersion").Str
	if !slices.Contains(mcpwire.Versions, version) {
		return fmt.Errorf("it speaks the unknown revision %.40q", version)
	}
	c.Capabilities = []byte(gjson.GetBytes(result, "capabilities").Raw)
	c.version.Store(min(version, mcpwire.Legacy))
	if err := c.transport.send(ctx, envelope(0).String("method", "notifications/initialized").Close(), nil); err != nil {
		return err
	}
	if s, ok := c.transport.(*streamable); ok {
		s.openStandalone(ctx)
	} else {
		c.expectUnlinked()
	}
	if c.Can("logging") {
		// Each caller has a level of its own, so the filtering is ours. Some servers never answer.
		ctx, cancel := context.WithTimeout(ctx, probePatience)
		defer cancel()
		_, _ = c.Call(ctx, "logging/setLevel", mcpwire.Object{}.String("level", "debug"))
	}
	return c.Err()
}

func (c *Conn) expectUnlinked() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unlinked = true
}

// Can reports whether the server declares the capability at a dotted path.
func (c *Conn) Can(path string) bool {
	v := gjson.GetBytes(c.Capabilities, path)
	return v.IsObject() || v.Type == gjson.True
}
