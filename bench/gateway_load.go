package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	callsInFlight = 32
	// The newest revision that all three gateways speak.
	gatewayVersion = "2025-11-25"
	initializeCall = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + gatewayVersion +
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initializedNote = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	// echoText is 200 bytes as the inside of a JSON string, with the escapes of ordinary text.
	echoText = `The parcel left the depot on Monday and was marked \"out for delivery\" twice.\nThe customer asks ` +
		`whether it can still arrive by Friday, and wants a refund of the express fee if it cannot. Order 8a31.\n`
)

// An mcpSession is a client that costs as little as it can, since it shares the CPUs.
type mcpSession struct {
	url    string
	client *http.Client
	header http.Header
	lastID atomic.Int64
}

func openSession(ctx context.Context, url, token string) (*mcpSession, error) {
	s := &mcpSession{
		url:    url,
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callsInFlight, IdleConnTimeout: time.Second}},
		header: http.Header{
			"Content-Type":  {"application/json"},
			"Accept":        {"application/json, text/event-stream"},
			"Authorization": {"Bearer " + token},
		},
	}
	var body bytes.Buffer
	header, err := s.post(ctx, initializeCall, &body)
	if err != nil {
		return nil, err
	}
	s.header.Set("Mcp-Session-Id", header.Get("Mcp-Session-Id"))
	s.header.Set("Mcp-Protocol-Version", gatewayVersion)
	_, err = s.post(ctx, initializedNote, &body)
	return s, err
}

func (s *mcpSession) post(ctx context.Context, message string, body *bytes.Buffer) (http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, strings.NewReader(message))
	if err != nil {
		return nil, err
	}
	req.Header = s.header
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body.Reset()
	if _, err := body.ReadFrom(resp.Body); err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %.300s", resp.Status, body)
	}
	return resp.Header, nil
}

// load calls a tool for a while, checks every result, and returns how long each call took.
func (s *mcpSession) load(ctx context.Context, tool string, repeat int, length time.Duration) ([]time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var (
		end       = time.Now().Add(length)
		latencies [callsInFlight][]time.Duration
		errs      [callsInFlight]error
		workers   sync.WaitGroup
	)
	want := []byte(strings.Repeat(echoText, repeat) + `"`)
	for i := range callsInFlight {
		workers.Go(func() { latencies[i], errs[i] = s.callUntil(ctx, end, tool, repeat, want) })
	}
	workers.Wait()
	return slices.Concat(latencies[:]...), cmp.Or(errs[:]...)
}

// echoCall has its id in the arguments too, so that no two calls are alike.
const echoCall = `{"jsonrpc":"2.0","id":%d,"method":"tools/call",` +
	`"params":{"name":%q,"arguments":{"text":"%s","repeat":%d,"serial":%[1]d}}}`

// callUntil makes one call after another, and at least one. Each result's text must start with want.
func (s *mcpSession) callUntil(
	ctx context.Context, end time.Time, tool string, repeat int, want []byte,
) ([]time.Duration, error) {
	var latencies []time.Duration
	var body bytes.Buffer
	for len(latencies) == 0 || time.Now().Before(end) {
		start := time.Now()
		call := fmt.Sprintf(echoCall, s.lastID.Add(1), tool, echoText, repeat)
		if _, err := s.post(ctx, call, &body); err != nil {
			return nil, err
		}
		_, text, _ := bytes.Cut(body.Bytes(), []byte(`"text":"`))
		if !bytes.HasPrefix(text, want) {
			return nil, fmt.Errorf("a wrong result: %.300s", &body)
		}
		latencies = append(latencies, time.Since(start))
	}
	return latencies, nil
}
