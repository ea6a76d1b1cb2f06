package mcpserver_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/mcpserver"
)

func TestLargestMessage(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{})
	call := rpc("1", "tools/call", echoParams)
	largest := call[:len(call)-1] + strings.Repeat(" ", 17<<20-len(call)) + "}"
	equal(t, s.post(largest).get("result.content.0.text"), "hi")
}

func TestLargestBatch(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{})
	id := s.post(initialize("2025-03-26")).header.Get("Mcp-Session-Id")
	batch := func(n int) string {
		pings := make([]string, n)
		for i := range pings {
			pings[i] = rpc(fmt.Sprint(i+1), "ping", "")
		}
		return "[" + strings.Join(pings, ",") + "]"
	}
	equal(t, s.post(batch(100), "Mcp-Session-Id", id).get("#"), "100")
	equal(t, gjson.Get(s.pipe(initialize("2025-03-26"), batch(100))[""], "#").Int(), 100)
	equal(t, s.post(batch(101), "Mcp-Session-Id", id).status, http.StatusBadRequest)
	contains(t, s.pipe(initialize("2025-03-26"), batch(101))["null"], "at most 100")
}

func TestRequestsInFlight(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo().Ask()), mcpserver.Options{})
	lines := []string{initialize(mcpwire.Legacy)}
	for i := range 1025 { // all wait for one approval
		lines = append(lines, rpc(fmt.Sprint(i+1), "tools/call", echoParams))
	}
	got := s.pipe(lines...)
	contains(t, got["1024"], "approval_required")
	contains(t, got["1025"], "1024 requests in flight")
}

func TestFormAsksForNoSecret(t *testing.T) {
	type login struct {
		Password string `json:"password" secret:"true"`
	}
	var refusal error
	s := serve(t, newCrib(t, toolcrib.Options{}, toolcrib.Func("ask", "Asks.", func(ctx context.Context, _ struct{}) (question *toolcrib.Result, _ error) {
		_, question, refusal = mcpserver.Elicit[login](ctx, "Password?")
		return question, refusal
	})), mcpserver.Options{})
	equal(t, s.modernCall("ask", `"arguments":{}`).get("result.isError"), "true")
	contains(t, fmt.Sprint(refusal), "password is a secret")
}

func TestListensCountAsInFlight(t *testing.T) {
	var lines []string
	for i := range 1025 {
		lines = append(lines, rpc(fmt.Sprint(i+1), "subscriptions/listen", `"notifications":{"toolsListChanged":true},`+modernMeta))
	}
	contains(t, serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{}).pipe(lines...)["1025"], "1024 requests in flight")
}

func TestMostPromptArguments(t *testing.T) {
	count := toolcrib.Prompt{Name: "count", Get: func(_ context.Context, f *toolcrib.Fetch) (toolcrib.Result, error) {
		return toolcrib.TextResult(fmt.Sprint(len(f.Args))), nil
	}}
	s := serve(t, newCrib(t, toolcrib.Options{}, count), mcpserver.Options{})
	var args mcpwire.Object
	for i := range 1000 {
		args = args.String(fmt.Sprint(i), "")
	}
	get := func(args mcpwire.Object) answer {
		return s.post(rpc("1", "prompts/get", `"name":"count","arguments":`+string(args.Close())))
	}
	equal(t, get(args).get("result.messages.0.content.text"), "1000")
	contains(t, get(args.String("more", "")).body, "at most 1000")
}

func TestBytesInFlightAreBoundedBeforeABodyIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := serveDirectly(t, newCrib(t, toolcrib.Options{}, echo()))
		call := rpc("1", "tools/call", echoParams)
		large := "{" + strings.Repeat(" ", 1<<20) + call[1:]

		var uploads []*io.PipeWriter
		for range 2 {
			body, upload := io.Pipe()
			r := newPost(t.Context(), body)
			r.ContentLength = 17 << 20
			go d.do(r)
			uploads = append(uploads, upload)
		}
		synctest.Wait()

		unread := strings.NewReader(large)
		equal(t, d.do(newPost(t.Context(), unread)).status, http.StatusTooManyRequests)
		equal(t, unread.Len(), len(large))
		unsized := func(body string) *http.Request { return newPost(t.Context(), io.MultiReader(strings.NewReader(body))) }
		equal(t, d.do(unsized(large)).status, http.StatusTooManyRequests)
		var out strings.Builder
		in, client := io.Pipe()
		go func() { check(t, d.ServeStdio(t.Context(), in, &out)) }()
		fmt.Fprintln(client, large)
		client.Close()
		time.Sleep(time.Minute)
		synctest.Wait()
		contains(t, out.String(), `"id":1`, "too many bytes")

		equal(t, d.post(call).status, http.StatusOK)
		equal(t, d.do(unsized(call)).status, http.StatusOK)
		equal(t, d.post(large, "Authorization", "other").status, http.StatusOK)

		waiting := d.start(large)
		for _, upload := range uploads {
			upload.Close()
		}
		equal(t, receive(t, waiting).status, http.StatusOK)
		equal(t, d.do(unsized(large)).get("result.content.0.text"), "hi")
		equal(t, d.do(unsized(strings.Repeat(" ", 17<<20)+call)).status, http.StatusRequestEntityTooLarge)
	})
}

func TestStalledBodyWithoutATokenIsDropped(t *testing.T) {
	t.Parallel()
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{Token: "right"})
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
	response, err := io.ReadAll(conn)
	check(t, err)
	contains(t, string(response), "401 Unauthorized")
}
