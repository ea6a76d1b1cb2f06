package mcpserver_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/mcpserver"
)

const echoParams = `"name":"echo","arguments":{"text":"hi"}`

func TestHTTPGuards(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{
		Token: "right", Hosts: []string{"tools.example"}, Origins: []string{"https://app.example"},
	})
	for _, c := range []struct {
		header, value string
		want          int
	}{
		{"Authorization", "bearer  right", 200},
		{"Authorization", "", 401},
		{"Authorization", "Bearer ", 401},
		{"Authorization", "Bearer wrong", 401},
		{"Authorization", "Basic right", 401},
		{"Host", "LOCALHOST:1", 200},
		{"Host", "[::1]:1", 200},
		{"Host", "tools.example:443", 200},
		{"Host", "other.example", 403},
		{"Host", "localhost.other.example", 403},
		{"Origin", s.url, 200},
		{"Origin", "https://app.example", 200},
		{"Origin", "https://other.example", 403},
		{"Origin", "http://127.0.0.1:1", 403},
		{"Origin", "null", 403},
		{"Content-Type", "text/plain", 415},
		{"Mcp-Session-Id", "unknown", 404},
		{"Mcp-Protocol-Version", "2020-01-01", 400},
		{"Mcp-Protocol-Version", mcpwire.Modern, 400},
	} {
		got := s.post(rpc("1", "tools/call", echoParams), "Authorization", "Bearer right", c.header, c.value)
		if got.status != c.want || (got.status == 401) != (got.header.Get("WWW-Authenticate") != "") {
			t.Errorf("%s: %s got %d %s, want %d", c.header, c.value, got.status, got.body, c.want)
		}
	}
	preflight, err := s.send(t.Context(), http.MethodOptions, "", "Origin", "https://app.example")
	check(t, err)
	equal(t, preflight.header.Get("Access-Control-Allow-Origin"), "https://app.example")
	equal(t, s.post("{", "Authorization", "Bearer right").get("error.code"), "-32700")
}

func TestHTTPRefusals(t *testing.T) {
	crib := newCrib(t, toolcrib.Options{}, echo())
	broken := func(*http.Request) (mcpserver.Identity, error) { return mcpserver.Identity{}, errors.New("down") }
	for _, c := range []struct {
		opts *mcpserver.Options
		size int
		want int
	}{
		{nil, 0, 401},
		{&mcpserver.Options{Authenticate: mcpserver.Loopback}, 0, 403}, // a recorded request has no local address
		{&mcpserver.Options{Authenticate: broken}, 0, 503},
		{&mcpserver.Options{Authenticate: byToken}, 18 << 20, 413},
	} {
		recorder := httptest.NewRecorder()
		mcpserver.New(crib, c.opts).ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat(" ", c.size))))
		equal(t, recorder.Code, c.want)
	}
}

func TestModernHeadersMustMatchTheBody(t *testing.T) {
	runs := 0
	s := serve(t, newCrib(t, toolcrib.Options{}, toolcrib.Raw("where", "Has a region.",
		`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`,
		func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { runs++; return toolcrib.Result{}, nil })), mcpserver.Options{})
	const zurich, encoded = `"arguments":{"region":"Zürich"}`, "=?base64?WsO8cmljaA==?="
	for _, headers := range [][]string{
		{},
		{"Mcp-Param-Region", "Bern"},
		{"Mcp-Param-Region", encoded, "Mcp-Name", "other"},
		{"Mcp-Param-Region", encoded, "Mcp-Method", "tools/list"},
		{"Mcp-Param-Region", encoded, "Mcp-Protocol-Version", ""},
	} {
		equal(t, s.modernCall("where", zurich, headers...).get("error.code"), "-32020")
	}
	equal(t, s.modernCall("where", `"arguments":{}`, "Mcp-Param-Region", "Bern").get("error.code"), "-32020")
	equal(t, runs, 0)
	equal(t, s.modernCall("where", zurich, "Mcp-Param-Region", encoded).get("result.resultType"), "complete")
}

func TestSessionBelongsToItsCaller(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{})
	id := s.post(initialize(mcpwire.Legacy), "Authorization", "Bearer ana").header.Get("Mcp-Session-Id")
	as := func(caller, method, body string) int {
		got, err := s.send(t.Context(), method, body, "Authorization", "Bearer "+caller, "Mcp-Session-Id", id)
		check(t, err)
		return got.status
	}
	body := rpc("1", "tools/call", echoParams)
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		equal(t, as("ben", method, body), 404)
	}
	equal(t, as("ana", http.MethodPost, body), 200)
	equal(t, as("ana", http.MethodDelete, ""), 204)
	equal(t, as("ana", http.MethodPost, body), 404)
}

func TestOldestSessionMakesRoom(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{})
	open := func(caller string) string {
		return s.post(initialize(mcpwire.Legacy), "Authorization", caller).header.Get("Mcp-Session-Id")
	}
	ping := func(caller, id string) int {
		return s.post(rpc("1", "ping", ""), "Authorization", caller, "Mcp-Session-Id", id).status
	}
	others, oldest := open("ben"), open("ana")
	var newest string
	for range 1000 {
		newest = open("ana")
	}
	equal(t, [3]int{ping("ana", oldest), ping("ana", newest), ping("ben", others)}, [3]int{404, 200, 200})
}

func TestBatch(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{})
	batch := "[" + rpc("1", "tools/call", echoParams) + `,{"jsonrpc":"2.0","method":"notifications/initialized"},` + rpc("2", "ping", "") + "]"
	id := s.post(initialize("2025-03-26")).header.Get("Mcp-Session-Id")
	for _, got := range []string{s.pipe(initialize("2025-03-26"), batch)[""], s.post(batch, "Mcp-Session-Id", id).body} {
		equal(t, gjson.Get(got, "#").Int(), 2)
		equal(t, gjson.Get(got, "#(id==1).result.content.0.text").Str, "hi")
	}
}

func TestStdioOutlivesBadLines(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{})
	huge := `{"method":"tools/call","params":{"name":"echo","arguments":{"id":99,"text":"` + strings.Repeat("x", 18<<20) + `"}},"jsonrpc":"2.0","id":3}`
	got := s.pipe(
		rpc("1", "tools/call", echoParams),
		"\uFEFF"+initialize("2024-11-05"),
		"", "banner", "[]", "7", `{"jsonrpc":"2.0","id":77,"result":{}}`,
		`{"jsonrpc":"1.0","id":2,"method":"ping"}`,
		huge,
		rpc("4", "no/such", ""),
		rpc("5", "tools/call", `"name":"echo","arguments":{"text":"a","text":"b"}`),
		`{"jsonrpc":"2.0","id":6,"method":"tools/call"}`,
		rpc("7", "tools/call", `"name":7`),
		rpc("8", "tools/list", `"cursor":"?"`),
		rpc("9", "resources/read", `"uri":"no://such"`),
		rpc(`"last"`, "tools/call", echoParams),
	)
	for id, want := range map[string]string{
		"0": `"protocolVersion":"2024-11-05"`, "1": "-32600", "2": "-32600", "3": "the limit is", "4": "-32601", "5": "invalid_input",
		"6": `"error"`, "7": "-32602", "8": "-32602", "9": "-32002", `"last"`: `"text":"hi"`, "null": "-32700",
	} {
		contains(t, got[id], want)
	}
	equal(t, len(got), 12)
}

func TestEndOfInputAnswersAHeldCall(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo().Ask()), mcpserver.Options{})
	contains(t, s.pipe(initialize(mcpwire.Legacy), rpc("1", "tools/call", echoParams))["1"], "approval_required")
}

func TestEndOfInputEndsAListen(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{})
	for range 200 {
		got := s.pipe(rpc("1", "tools/list", modernMeta), rpc("2", "subscriptions/listen", `"notifications":{"toolsListChanged":true},`+modernMeta))
		contains(t, got["1"], `"cacheScope":"private"`)
	}
}

func TestMethodsOfEachRevision(t *testing.T) {
	s := serve(t, newCrib(t, toolcrib.Options{}, echo()), mcpserver.Options{Name: "desk"})
	modern := func(method, meta string) answer {
		return s.post(rpc("1", method, meta), "Mcp-Protocol-Version", mcpwire.Modern, "Mcp-Method", method)
	}
	future := strings.ReplaceAll(modernMeta, mcpwire.Modern, "2030-01-01")
	for _, c := range []struct {
		got    answer
		status int
		want   string
	}{
		{modern("server/discover", modernMeta), 200, `"name":"desk"`},
		{modern("ping", modernMeta), 404, "-32601"},
		{modern("initialize", modernMeta), 404, "-32601"},
		{modern("no/such", modernMeta), 404, "-32601"},
		{modern("tools/list", ""), 400, "-32602"},
		{modern("tools/list", `"_meta":{"`+mcpwire.MetaVersion+`":"`+mcpwire.Modern+`"}`), 400, "-32602"},
		{modern("subscriptions/listen", modernMeta), 400, "-32602"},
		{modern("completion/complete", modernMeta), 400, "-32602"},
		{s.post(rpc("1", "tools/list", future), "Mcp-Protocol-Version", "2030-01-01", "Mcp-Method", "tools/list"), 400, `"supported":["2026-07-28"`},
		{s.post(rpc("1", "server/discover", "")), 200, "-32601"},
		{s.post(rpc("1", "logging/setLevel", `"level":"loud"`)), 200, "-32602"},
		{s.post(initialize("2030-01-01")), 200, `"protocolVersion":"2025-11-25"`},
		{s.post("["+rpc("1", "ping", "")+"]", "Mcp-Protocol-Version", mcpwire.Legacy), 400, "no batches"},
		{s.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`), 202, ""},
		{s.post(`{"jsonrpc":"2.0","id":{},"method":"ping"}`), 400, `"id":null`},
	} {
		equal(t, c.got.status, c.status)
		contains(t, c.got.body, c.want)
	}
	for _, version := range mcpwire.Versions[1:] {
		hello := s.post(initialize(version))
		equal(t, hello.get("result.protocolVersion"), version)
		session := []string{"Mcp-Session-Id", hello.header.Get("Mcp-Session-Id"), "Mcp-Protocol-Version", version}
		equal(t, s.post(rpc("1", "tools/call", echoParams), session...).get("result.content.0.text"), "hi")
		equal(t, s.post(initialize(version), session...).get("error.code"), "-32600")
		contains(t, s.pipe(initialize(version), rpc("1", "tools/call", echoParams))["1"], `"text":"hi"`)
	}
}
