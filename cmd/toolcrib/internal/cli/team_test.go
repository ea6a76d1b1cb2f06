package cli

import (
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/testkit/issuertest"
)

func TestServeTellsCallersApart(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start()
	defer issuer.Close()
	const resource = "https://tools.example.com/mcp"
	s := newSite(t, apiTools("note", "refund")+`
serve: {hold: 0s}
auth: {oauth: {issuer: "`+issuer.URL+`", resource: "`+resource+`"}}
policy:
  - {tool: note, when: '"support" not in caller.groups', then: deny}
  - {tool: refund, then: ask, approvers: "group:finance"}
`)
	dana := s.run("tokens", "create", "dana", "--group", "support")
	r := s.serve()

	wantText(t, r.call(dana, "note", 1), "did /note/1")
	wantText(t, r.call(issuer.Token("42", resource, issuertest.Claims{"groups": []string{"support"}}), "note", 2), "did /note/2")
	wantText(t, r.call(issuer.Token("42", resource, nil), "note", 3), "!did /note")
	wantText(t, r.call(issuer.Token("42", "another", nil), "note", 3), "^401 .*audience")
	wantText(t, r.call(issuer.Token("42", resource, issuertest.Claims{"exp": time.Now().Unix() - 60}), "note", 3), "^401 .*expired")
	wantText(t, r.call("", "note", 3), "^401")
	wantText(t, r.call(consoleSecret, "note", 3), "^401")
	wantText(t, r.get("/.well-known/oauth-protected-resource/mcp", ""), "^200", issuer.URL)
	wantText(t, s.run("audit", "--format", "json"), `"token:dana"`, `"oidc:42"`)
	if got := s.header.Get("Authorization"); got != "" {
		t.Errorf("the API was sent %q", got)
	}

	_, refused := r.signIn(dana)
	wantText(t, refused, "^401")
	id := approvalIn(r.call(dana, "refund", 1))
	leeToken := s.run("tokens", "create", "lee", "--group", "finance", "--rights", "console")
	wantText(t, r.call(leeToken, "note", 3), "^403")
	herself, _ := r.signIn(s.run("tokens", "create", "dana", "--group", "finance", "--rights", "console"))
	admin, _ := r.signIn(consoleSecret)
	lee, _ := r.signIn(leeToken)
	if herself.decide(id, "approve") || admin.decide(id, "approve") || !lee.decide(id, "approve") {
		t.Error("only lee may approve")
	}
	wantText(t, r.call(dana, "refund", 1), "did /refund/1")

	wantText(t, r.get("/metrics", ""), "^401")
	wantText(t, r.get("/metrics", dana), "^403")
	wantText(t, r.get("/metrics", s.run("tokens", "create", "scraper", "--rights", "metrics")),
		`toolcrib_call_duration_seconds_count\{gen_ai_tool_name="note",toolcrib_door="mcp",toolcrib_outcome="ok"\} 2`, "mcp_server_operation_duration_seconds_bucket", "!dana")
	wantText(t, r.get("/healthz", "")+r.get("/readyz", ""), "^200 ok\n200 ok\n$")

	id = approvalIn(r.call(dana, "refund", 2))
	s.run("tokens", "revoke", "lee")
	s.run("tokens", "revoke", "dana")
	wantText(t, r.call(dana, "note", 3), "^401")
	if lee.decide(id, "approve") {
		t.Error("a session outlived its token")
	}
}

func TestServeExportsAndPassesOnTraces(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	exported := map[string]string{}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		exported[r.URL.Path+" "+r.Header.Get("X-Key")] += string(body)
	}))
	defer collector.Close()
	start := func(name, config string) (*site, *replica) {
		s := newSite(t, config+"serve: {token: "+sharedSecret+"}\n")
		s.env["OTEL_EXPORTER_OTLP_ENDPOINT"], s.env["OTEL_EXPORTER_OTLP_HEADERS"], s.env["OTEL_SERVICE_NAME"] = collector.URL, "X-Key="+name, name
		return s, s.serve("--log-format", "json")
	}
	api, back := start("backend", apiTools("note"))
	_, front := start("frontend", `mcpServers: {back: {url: "`+back.url+`/mcp", headers: {Authorization: Bearer `+sharedSecret+"}}}\npolicy: [{tool: back_note, then: allow}]\n")

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	wantText(t, front.call(sharedSecret, "back_note", 987654321, "traceparent", "00-"+trace+"-00f067aa0ba902b7-01", "tracestate", "a=b"), "did /note/987654321")
	wantText(t, api.header.Get("Traceparent")+" "+api.header.Get("Tracestate"), "^00-"+trace+`-\w{16}-01 a=b$`, "!00f067aa0ba902b7")
	for _, r := range []*replica{front, back} {
		r.Terminate(time.Minute)
		wantText(t, r.StderrTail(), "Serving 1 tool", "Stopping", "!tcr_", "!"+sharedSecret)
		for line := range strings.Lines(r.StderrTail()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("this is not JSON: %s", line)
			}
		}
	}
	mu.Lock()
	defer mu.Unlock()
	for _, name := range []string{"frontend", "backend"} {
		traces := exported["/v1/traces "+name]
		wantText(t, traces, "tools/call (back_)?note", name, "!987654321")
		wantText(t, hex.EncodeToString([]byte(traces)), trace)
		wantText(t, exported["/v1/metrics "+name], "mcp.server.operation.duration")
	}
}
