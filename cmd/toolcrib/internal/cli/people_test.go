package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/testkit/accounttest"
	"github.com/toolcrib/toolcrib/internal/testkit/issuertest"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/internal/testkit/slacktest"
)

func (r *replica) newVisitor() *visitor {
	v := &visitor{url: r.url + "/console/"}
	v.Jar, _ = cookiejar.New(nil)
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return v
}

func (v *visitor) open(address string) string {
	return fetch(&v.Client, http.MethodGet, address, "", nil)
}

// sentTo returns where a page of the console sends the browser.
func (v *visitor) sentTo(t *testing.T, path string) string {
	t.Helper()
	resp, err := v.Get(v.url + path)
	if err == nil {
		err = resp.Body.Close()
	}
	if err != nil || resp.StatusCode != http.StatusSeeOther {
		t.Fatalf("%s: %v, %v", path, resp, err)
	}
	return resp.Header.Get("Location")
}

type bearer string

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(req)
}

func TestAFirstCallSendsALinkAndGoesOn(t *testing.T) {
	t.Parallel()
	service := accounttest.Start(t)
	s := newSite(t, "mcpServers: {svc: {url: '"+service.URL+"/mcp', oauth: {per: caller}}}\n"+
		"policy: [{tool: svc_whoami, when: 'input.n == 5', then: deny}, {tool: svc_*, when: 'input.n == 6', then: deny}]\n")
	r := s.serve()
	wantText(t, r.StderrTail(), "!warning")
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		name := "user" + version[:4]
		token := s.run("tokens", "create", name)
		other := s.run("tokens", "create", "other"+name)
		link := regexp.MustCompile(`http://[^\s\\"]+`).FindString(r.call(token, "svc_whoami", 1))
		wantText(t, link, `/console/connections\?account=svc&for=`)

		own, stranger := r.newVisitor(), r.newVisitor()
		wantText(t, own.open(link), "^401", "token with which your client calls")
		own.post("sign-in", url.Values{"token": {token}, "next": {"/console/connections"}})
		stranger.post("sign-in", url.Values{"token": {other}, "next": {"/console/connections"}})
		wantText(t, stranger.open(link), "^403", "made for someone else")
		wantText(t, own.open(own.url+"approvals"), "^401")

		back := accounttest.SignIn(t, own.sentTo(t, "connections/svc/start"), name).String()
		wantText(t, stranger.open(back), "^403", "begun by someone else")
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
			ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				if req.Params.URL != link {
					return nil, errors.New("another link: " + req.Params.URL)
				}
				time.AfterFunc(100*time.Millisecond, func() { own.open(back) }) // the person takes a while
				return &mcp.ElicitResult{Action: "accept"}, nil
			},
		})
		transport := &mcp.StreamableClientTransport{Endpoint: r.url + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}}
		session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			t.Fatal(err)
		}
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "svc_whoami", Arguments: map[string]int{"n": 1}})
		if err := errors.Join(err, session.Close()); err != nil {
			t.Fatal(err)
		}
		wantText(t, result.Content[0].(*mcp.TextContent).Text, "^"+name+` with \[secret\]$`)

		wantText(t, own.open(link), "^200", "Connected", "!access-")
		wantText(t, stranger.post("connections", url.Values{"remove": {"account"}, "name": {"svc"}, "caller": {"token:" + name}}), "^404")
		own.post("connections", url.Values{"remove": {"account"}, "name": {"svc"}})
		wantText(t, r.call(token, "svc_whoami", 1), "credential_required")
	}
}

func TestPeopleOfTheIssuerDecideInTheConsoleAndInSlack(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start()
	defer issuer.Close()
	workspace := slacktest.Start(t)
	address := mcptest.FreeAddress(t)
	s := newSite(t, fmt.Sprintf(`
auth: {oauth: {issuer: %q, resource: "http://%s/mcp", audience: the-app, scopes: ["api://the-app/tools"], subject_claim: oid}}
console: {client_id: the-console, client_secret: its-secret-123, admins: ["group:platform"]}
serve: {hold: 0s}
approvals:
  webhook: ${API}/hook
  slack: {token: %s, signing_secret: %s, channel: C1, api_url: %q, users: {UMAPPED: "token:pat"}}
policy: [{tool: refund, then: ask, approvers: ["group:finance"]}, {tool: note, then: ask}]
tools:
  - name: refund
    description: Refunds.
    input_schema: {type: object, properties: {n: {type: integer}}}
    secret: n
    http: {url: "${API}/refund", headers: {X-Who: "${caller.name} <${caller.email}> ${caller.id}"}}
  - {name: note, description: Notes., input_schema: {type: object, properties: {n: {type: integer}}}, http: "${API}/note"}
`, issuer.URL, address, slacktest.Token, slacktest.SigningSecret, workspace.URL))
	r := s.serve("--http", address)
	signIn := func(oid, name string, groups ...string) *visitor {
		v := r.newVisitor()
		claims := issuertest.Claims{"oid": oid, "name": name, "email": oid + "@example.com", "groups": append([]string{}, groups...)}
		back := issuer.SignIn(v.sentTo(t, "sign-in/start?next=/console/tools"), "pairwise-"+oid, claims)
		wantText(t, r.newVisitor().open(back), "^401", "another browser")
		wantText(t, v.open(back), "^303", "/console/tools")
		return v
	}
	danas := signIn("dana", "Dana <!channel>", "finance")
	lees := signIn("lee", "Lee", "finance")
	signIn("kim", "Kim")
	token := issuer.Token("another-sub", "the-app", issuertest.Claims{"oid": "dana", "scp": "tools", "groups": []string{"finance"}})
	wantText(t, r.call(issuer.Token("x", "the-app", issuertest.Claims{"oid": "dana", "scp": "other"}), "refund", 1), "^403")
	wantText(t, r.get("/.well-known/oauth-protected-resource/mcp", ""), "api://the-app/tools")

	answer := r.call(token, "refund", 4711)
	id := approvalIn(answer)
	wantText(t, answer, r.url+"/console/approvals/"+id)
	wantText(t, workspace.Message(0, id), `Dana \\u0026lt;!channel`, "wants to call refund", `\[secret\]`, "!: 4711", "/console/approvals/"+id)
	if danas.decide(id, "approve") {
		t.Error("dana approved her own call")
	}
	slackURL := r.url + "/slack/actions"
	for _, forged := range []slacktest.Click{{Secret: "another"}, {Age: 6 * time.Minute}} {
		forged.User = "ULEE"
		forged.Button = "Approve"
		if status := workspace.Send(slackURL, forged); status != http.StatusUnauthorized {
			t.Errorf("%+v got %d", forged, status)
		}
	}
	for user, why := range map[string]string{"UDANA": "someone else must", "UKIM": "not among", "UNEW": "does not know", "WLEE": "does not know", "UMAPPED": "does not know"} {
		workspace.Send(slackURL, slacktest.Click{User: user, Button: "Approve"})
		workspace.Told(user, why)
	}
	wantText(t, r.call(token, "refund", 4711), id)
	workspace.Send(slackURL, slacktest.Click{User: "ULEE", Button: "Approve"})
	wantText(t, workspace.Message(0, "Approved by Lee"), "!Deny")
	wantText(t, r.call(token, "refund", 4711), "did /refund")
	s.mu.Lock()
	wantText(t, s.header.Get("X-Who"), "^Dana <!channel> <dana@example.com> oidc:dana$")
	s.mu.Unlock()
	wantText(t, s.run("audit", "--tool", "refund"), "Dana")
	wantText(t, s.run("audit", "--tool", "refund", "--format", "json"), `"approver_name": ?"Lee"`)

	// With no approvers named, only the caller and admins decide.
	id = approvalIn(r.call(token, "note", 1))
	wantText(t, s.run("approvals", "list"), "Dana")
	workspace.Send(slackURL, slacktest.Click{User: "ULEE", Button: "Approve", Message: 1})
	workspace.Told("ULEE", "only its caller or an admin")
	s.run("tokens", "create", "pat", "--rights", "admin")
	workspace.Send(slackURL, slacktest.Click{User: "UMAPPED", Button: "Deny", Message: 1})
	workspace.Message(1, "Denied by token:pat")
	wantText(t, s.run("approvals", "show", id), "denied")

	// A verdict in the console shows in Slack too, and lasts only while its approver is in the group.
	id = approvalIn(r.call(token, "refund", 2))
	workspace.Message(2, id)
	if !lees.decide(id, "approve") {
		t.Error("lee could not approve")
	}
	workspace.Message(2, "Approved by Lee")
	signIn("lee", "Lee")
	wantText(t, r.call(token, "refund", 2), "!did /refund")

	s.run("forget", "oidc:lee", "--yes")
	wantText(t, lees.open(lees.url+"tools"), "^401")
	wantText(t, strings.ToLower(danas.open(danas.url+"tools")), "^200", "dana &lt;!channel")
}

func TestACallersOwnSecretIsNotAnnounced(t *testing.T) {
	t.Parallel()
	workspace := slacktest.Start(t)
	s := newSite(t, fmt.Sprintf(`
serve: {hold: 0s}
approvals: {slack: {token: %s, signing_secret: %s, channel: C1, api_url: %q}}
policy: [{tool: refund, then: ask}]
`, slacktest.Token, slacktest.SigningSecret, workspace.URL)+apiTools("refund"))
	token := s.run("tokens", "create", "dana")
	s.runWith("471147114\n", "secrets", "set", "pin", "--caller", "dana")
	id := approvalIn(s.serve().call(token, "refund", 471147114))
	wantText(t, workspace.Message(0, id), `\[secret\]`, "!471147114")
	wantText(t, s.run("audit", "--event", "credential", "--format", "json"), `"for": ?"token:dana"`, `!"caller": ?"local"`)
}

func TestACallersOwnSecretIsNeverAudited(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
serve: {hold: 0s}
policy: [{tool: refund, then: ask}, {tool: wipe, then: deny}]
`+apiTools("refund", "wipe", "order")+`
  - {name: bill, description: Bills., http: {url: "http://127.0.0.1:1/", headers: {X-Pin: "${caller.secret.pin}"}}}
`)
	token := s.run("tokens", "create", "dana")
	s.runWith("471147114\n", "secrets", "set", "pin", "--caller", "dana")
	r := s.serve()
	r.call(token, "order", 471147114)
	r.call(token, "wipe", 471147114)
	r.call(token, "no_such_tool", 471147114)
	s.run("approvals", "deny", approvalIn(r.call(token, "refund", 471147114)))
	r.Terminate(time.Minute) // which writes the last records
	trail := s.run("audit", "--format", "json")
	wantText(t, trail, `"order"`, `"wipe"`, `"no_such_tool"`, `"refund"`, `\[secret\]`, "!471147114")
}

func TestAServerIsReachedWithoutASignIn(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start()
	defer issuer.Close()
	service := accounttest.Start(t)
	const resource = "https://tools.example.com/mcp"
	config := fmt.Sprintf(`
auth: {oauth: {issuer: %q, resource: %q}}
mcpServers:
  own: {url: "%[3]s/mcp", oauth: {grant: token_exchange, issuer: %[3]q, clientId: c, clientSecret: any-secret-123}}
  common: {url: "%[3]s/mcp", oauth: {grant: client_credentials, clientId: c, clientSecret: the-secret-of-the-client}}
`, issuer.URL, resource, service.URL)
	s := newSite(t, config)
	r := s.serve()
	for _, subject := range []string{"dana", "lee", "dana"} {
		token := issuer.Token(subject, resource, nil)
		wantText(t, r.call(token, "own_whoami", 1), `holder-of-\S+ with \[secret\]`)
		wantText(t, r.call(token, "common_whoami", 1), `the-client with \[secret\]`)
	}
	wantText(t, r.call(s.run("tokens", "create", "kim"), "own_whoami", 1), "came without a valid one")
	if got := service.Count("urn:ietf:params:oauth:grant-type:token-exchange"); got != 2 {
		t.Errorf("%d tokens were exchanged for two people", got)
	}
}

func TestTheSuggestedApprovalWorksAsPrinted(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
serve: {hold: 0s}
policy:
  - {tool: refund, then: ask, approvers: ["token:lee", "group:finance"]}
  - {tool: pay, then: ask, approvers: ["token:dana", "token:lee"]}
`+apiTools("refund", "pay"))
	token := s.run("tokens", "create", "dana")
	r := s.serve()
	for tool, flags := range map[string]string{"refund": "--group finance", "pay": "--by token:lee"} {
		answer := r.call(token, tool, 1)
		command := "approvals approve " + approvalIn(answer) + " " + flags
		wantText(t, answer, command)
		s.run(strings.Fields(command)...)
		wantText(t, r.call(token, tool, 1), "did /"+tool)
	}
}
