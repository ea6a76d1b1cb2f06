package mcpserver_test

import (
	"context"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/mcpserver"
)

func refund(runs *atomic.Int32) toolcrib.Tool {
	return toolcrib.Func("refund", "Refunds.", func(ctx context.Context, in textInput) (string, error) {
		runs.Add(1)
		return "refunded " + in.Text + string(toolcrib.CallFrom(ctx).Answers.JSON), nil
	}).Ask()
}

func awaitPending(t *testing.T, crib *toolcrib.Crib) toolcrib.Approval {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		pending, err := crib.Approvals(t.Context())
		if check(t, err); len(pending) > 0 {
			return pending[0]
		}
	}
	t.Fatal("no approval is pending")
	return toolcrib.Approval{}
}

func answering(action string, asked chan<- string) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		asked <- r.Params.Message
		return &mcp.ElicitResult{Action: action}, nil
	}}
}

func TestApprovalByElicitation(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		var runs atomic.Int32
		crib := newCrib(t, toolcrib.Options{}, refund(&runs))
		s, asked := serve(t, crib, mcpserver.Options{Hold: -1}), make(chan string, 9)
		equal(t, call(t, s.connect(w, answering("accept", asked)), "refund", `{"text":"a\u202eb"}`), "refunded a\u202eb")
		contains(t, receive(t, asked), "refund", `a\u202eb`)
		contains(t, call(t, s.connect(w, answering("decline", asked)), "refund", `{"text":"b"}`), "error: permission_denied", "denied it")
		contains(t, call(t, s.connect(w, answering("cancel", asked)), "refund", `{"text":"c"}`), "error: approval_required")
		equal(t, runs.Load(), 1)
		records, err := crib.Audit(t.Context(), toolcrib.AuditQuery{Outcome: toolcrib.OutcomeOK})
		check(t, err)
		equal(t, records[0].Approver, "local")
	})
}

func TestHeldCall(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		var runs atomic.Int32
		store := toolcrib.NewMemoryStore()
		crib, elsewhere := newCrib(t, toolcrib.Options{Store: store}, refund(&runs)), newCrib(t, toolcrib.Options{Store: store})

		patient, done := serve(t, crib, mcpserver.Options{}).connect(w, nil), make(chan string)
		go func() { done <- call(t, patient, "refund", `{"text":"a"}`) }()
		check(t, elsewhere.Decide(t.Context(), awaitPending(t, elsewhere).ID, toolcrib.Approve("dana")))
		equal(t, receive(t, done), "refunded a")

		hasty := serve(t, crib, mcpserver.Options{
			Hold: time.Millisecond, HowToApprove: func(a toolcrib.Approval) string { return "run: grant " + a.ID },
		}).connect(w, nil)
		first := call(t, hasty, "refund", `{"text":"b"}`)
		id := awaitPending(t, crib).ID
		contains(t, first, "error: approval_required", "run: grant "+id)
		equal(t, call(t, hasty, "refund", `{"text":"b"}`), first)
		check(t, elsewhere.Decide(t.Context(), id, toolcrib.Approve("dana")))
		equal(t, call(t, hasty, "refund", `{"text":"b"}`), "refunded b")
		contains(t, call(t, hasty, "refund", `{"text":"b"}`), "approval_required")
		equal(t, runs.Load(), 2)
	})
}

func TestUnansweredDialogYieldsToAnApprover(t *testing.T) {
	var runs atomic.Int32
	crib := newCrib(t, toolcrib.Options{}, refund(&runs))
	shown, withdrawn, done := make(chan struct{}), make(chan struct{}), make(chan string)
	session := serve(t, crib, mcpserver.Options{}).connect(way{"http", mcpwire.Legacy}, &mcp.ClientOptions{
		ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			close(shown)
			<-ctx.Done()
			close(withdrawn)
			return nil, ctx.Err()
		},
	})
	go func() { done <- call(t, session, "refund", `{"text":"a"}`) }()
	receive(t, shown)
	check(t, crib.Decide(t.Context(), awaitPending(t, crib).ID, toolcrib.Approve("dana")))
	equal(t, receive(t, done), "refunded a")
	receive(t, withdrawn)
}

func TestNamedApproverIsNotTheClient(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		var runs atomic.Int32
		crib := newCrib(t, toolcrib.Options{Policy: toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
			return toolcrib.Decision{Action: toolcrib.Ask, Approvers: []string{"group:finance"}}
		})}, refund(&runs))
		asked := make(chan string, 9)
		session := serve(t, crib, mcpserver.Options{Hold: -1}).connect(w, answering("accept", asked))
		contains(t, call(t, session, "refund", `{"text":"a"}`), "approval_required", "group:finance")
		equal(t, len(asked)+int(runs.Load()), 0)
	})
}

func TestApprovalStateGainsNothing(t *testing.T) {
	var runs atomic.Int32
	store := toolcrib.NewMemoryStore()
	replica := func() *served {
		return serve(t, newCrib(t, toolcrib.Options{Store: store}, refund(&runs)), mcpserver.Options{Hold: -1})
	}
	one, two := replica(), replica()
	accept := func(text, state string) string {
		return `"arguments":{"text":"` + text + `"},"requestState":"` + state + `","inputResponses":{"approval":{"action":"accept"}}`
	}
	state := one.modernCall("refund", `"arguments":{"text":"small"}`).get("result.requestState")

	equal(t, two.modernCall("refund", accept("large", state)).get("result.resultType"), "input_required")
	equal(t, two.modernCall("refund", accept("small", state+"0")).get("error.code"), "-32602")
	equal(t, two.modernCall("refund", accept("small", state), "Authorization", "Bearer other").get("error.code"), "-32602")
	equal(t, two.modernCall("refund", accept("small", "")).get("result.resultType"), "input_required")

	// A caller without the right cannot take it by writing the state itself.
	held := two.modernCall("refund", `"arguments":{"text":"small"}`, "Authorization", "Bearer guest").get("result.content.0.text")
	id := regexp.MustCompile(`apr_\w+`).FindString(held)
	contains(t, two.modernCall("refund", accept("small", "approval:"+id), "Authorization", "Bearer guest").body, "approval_required")
	equal(t, runs.Load(), 0)

	equal(t, two.modernCall("refund", accept("small", state)).get("result.content.0.text"), "refunded small")
	equal(t, one.modernCall("refund", accept("small", state)).get("error.code"), "-32602")
	equal(t, runs.Load(), 1)
}

func TestApprovalOfAReadAndAPrompt(t *testing.T) {
	fetchers := map[string]func(*mcp.ClientSession) string{
		"doc://plan": func(session *mcp.ClientSession) string {
			result, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "doc://plan"})
			if err != nil {
				return "error: " + err.Error()
			}
			return result.Contents[0].Text
		},
		"review": func(session *mcp.ClientSession) string {
			result, err := session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "review"})
			if err != nil {
				return "error: " + err.Error()
			}
			return result.Messages[0].Content.(*mcp.TextContent).Text
		},
	}
	askAll := toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
		return toolcrib.Decision{Action: toolcrib.Ask}
	})
	eachWay(t, func(t *testing.T, w way) {
		for name, fetch := range fetchers {
			var runs atomic.Int32
			content := func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) {
				runs.Add(1)
				return toolcrib.TextResult("content"), nil
			}
			crib := newCrib(t, toolcrib.Options{Policy: askAll},
				toolcrib.Resource{URI: "doc://plan", Read: content}, toolcrib.Prompt{Name: "review", Get: content})
			hasty := serve(t, crib, mcpserver.Options{Hold: -1})

			asked := make(chan string, 9)
			equal(t, fetch(hasty.connect(w, answering("accept", asked))), "content")
			contains(t, receive(t, asked), "Allow this", name)

			held, patient := make(chan string), serve(t, crib, mcpserver.Options{}).connect(w, nil)
			go func() { held <- fetch(patient) }()
			check(t, crib.Decide(t.Context(), awaitPending(t, crib).ID, toolcrib.Approve("dana")))
			equal(t, receive(t, held), "content")

			plain := hasty.connect(w, nil)
			refusal := fetch(plain)
			id := awaitPending(t, crib).ID
			contains(t, refusal, "error: ", "approval_required: "+name, "approve "+id)
			check(t, crib.Decide(t.Context(), id, toolcrib.Approve("dana")))
			equal(t, fetch(plain), "content")
			contains(t, fetch(plain), "approval_required")

			contains(t, fetch(hasty.connect(w, answering("decline", asked))), "error: ", "denied it")
			equal(t, runs.Load(), 3)
		}
	})
}
