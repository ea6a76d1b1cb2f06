package mcpclient

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/traceparent"
)

const (
	parkedPrefix = "toolcrib-parked:"
	parkTTL      = 15 * time.Minute // as long as a Crib keeps a question
	maxParked    = 1000
)

var errLost = errors.New("the request that asked the question is gone")

// A Request is a tools/call, prompts/get or resources/read on behalf of a caller.
type Request struct {
	Method    string
	Name      string // or URI
	Arguments json.RawMessage
	Mirrored  []mcpwire.HeaderParam
	Peer      *toolcrib.Peer
	Party     Party
}

// A Party is whoever may see the questions and logs that a request causes.
type Party struct{ Caller, Client, Run string }

// A suspension is a legacy request that stays open while its caller finds answers.
type suspension struct {
	token     string // set while it is parked
	expiry    *time.Timer
	questions []message // without an answer; the key of each is its id
}

// Relay makes a request, or continues one that returned a question, and passes its
// progress and logs to the peer. An error is an [*mcpwire.RPCError], a [*Failure]
// or that of ctx.
func (c *Conn) Relay(ctx context.Context, req *Request) (json.RawMessage, error) {
	client := mcpwire.ClientOf(req.Peer)
	var x *exchange
	var err error
	if state := req.Peer.State; state != "" && (!c.Modern() || strings.HasPrefix(state, parkedPrefix)) {
		x, err = c.resume(ctx, req)
	} else {
		x, err = c.request(ctx, req, client)
	}
	if err != nil {
		return nil, err
	}
	for {
		if len(x.questions) > 0 {
			if result := c.park(x); result != nil {
				return result, nil
			}
		}
		ended, err := c.await(ctx, x, func(inbox []message) bool {
			for _, m := range inbox {
				c.deliver(x, m, req.Peer, client)
			}
			return len(x.questions) == 0
		})
		if err != nil {
			return nil, err
		}
		if ended {
			c.answered.Store(true)
			return x.result, nil
		}
	}
}

func (c *Conn) request(ctx context.Context, req *Request, client mcpwire.Client) (*exchange, error) {
	x := newExchange(req.Method, c.Modern())
	key := "name"
	x.subject = subject{req.Method, req.Name}
	if req.Method == "resources/read" {
		key, x.subject.name = "uri", "" // there is no end to URIs
	}
	x.party = req.Party
	x.canAnswer = len(client.Capabilities) > 2 && (client.Can("elicitation") || client.Can("sampling") || client.Can("roots"))
	if err := c.enter(ctx, x); err != nil {
		return nil, err
	}

	var meta mcpwire.Object
	trace := traceparent.From(ctx)
	meta = meta.Text(traceparent.ParentKey, trace.Parent).Text(traceparent.StateKey, trace.State)
	for key, value := range gjson.ParseBytes(client.Meta).ForEach {
		if trace.Parent == "" || key.Str != traceparent.ParentKey && key.Str != traceparent.StateKey {
			meta = meta.Literal(key.Str, value.Raw)
		}
	}
	if req.Peer.OnProgress != nil {
		meta = meta.Literal("progressToken", strconv.FormatInt(x.id, 10))
	}
	params := make(mcpwire.Object, 0, len(req.Arguments)+256).String(key, req.Name).Raw("arguments", req.Arguments)
	if x.modern {
		meta = modernMeta(meta, client)
		params = params.Text("requestState", req.Peer.State).Raw("inputResponses", req.Peer.Answers.In(mcpwire.Protocol))
		x.header = http.Header{"Mcp-Name": {mcpwire.EncodeHeader(req.Name)}}
		for _, p := range req.Mirrored {
			if value, ok := p.Value(req.Arguments); ok {
				x.header.Set(p.Header, mcpwire.EncodeHeader(value))
			}
		}
	}
	if meta != nil {
		params = params.Raw("_meta", meta.Close())
	}
	return x, c.start(ctx, x, params.Close())
}

// deliver passes one message of x on to its caller.
func (c *Conn) deliver(x *exchange, m message, peer *toolcrib.Peer, client mcpwire.Client) {
	params := gjson.ParseBytes(m.params)
	switch {
	case m.id != nil && canAnswer(client, m.method, params):
		x.questions = append(x.questions, m)
	case m.id != nil:
		c.refuse(m, mcpwire.CodeMethodNotFound, "The client behind this request does not support "+m.method+".")
	case m.method == "notifications/progress":
		peer.Report(toolcrib.Progress{Done: params.Get("progress").Num, Total: params.Get("total").Num, Message: params.Get("message").Str})
	case m.method == "notifications/message" && peer.OnLog != nil:
		peer.OnLog(mcpwire.Wire(m.params))
	}
}

// capabilityFor names what a client must declare to be asked each question.
var capabilityFor = map[string]string{"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}

func canAnswer(client mcpwire.Client, method string, params gjson.Result) bool {
	capability := capabilityFor[method]
	if capability == "elicitation" && params.Get("mode").Str == "url" {
		capability = "elicitation.url"
	} else if capability == "sampling" && params.Get("tools").Exists() {
		capability = "sampling.tools"
	}
	return client.Can(capability)
}

func (c *Conn) refuse(question message, code int64, why string) {
	c.post(envelope(0).Raw("id", question.id).
		Raw("error", mcpwire.Object{}.Literal("code", strconv.FormatInt(code, 10)).String("message", why).Close()))
}

// park suspends x and returns its questions as a result, or refuses them and returns nil.
func (c *Conn) park(x *exchange) json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.parked) >= maxParked || c.Err() != nil {
		for _, q := range x.questions {
			c.refuse(q, mcpwire.CodeInternal, "Too many questions wait for an answer.")
		}
		x.questions = nil
		return nil
	}
	token := parkedPrefix + rand.Text()
	x.token, x.since, c.parked[token] = token, time.Now(), x
	x.expiry = time.AfterFunc(parkTTL, func() {
		if c.claim(token, x.party) != nil {
			for _, q := range x.questions {
				c.refuse(q, mcpwire.CodeInternal, "The client did not answer in time.")
			}
			c.cancel(x)
		}
	})
	c.broadcast()
	var requests mcpwire.Object
	for _, q := range x.questions {
		params := q.params
		if params == nil {
			params = json.RawMessage("{}")
		}
		requests = requests.Raw(questionKey(q), mcpwire.Object{}.String("method", q.method).Raw("params", params).Close())
	}
	return mcpwire.Object{}.String("resultType", "input_required").Raw("inputRequests", requests.Close()).String("requestState", token).Close()
}

func questionKey(q message) string { return "q" + gjson.ParseBytes(q.id).String() }

func (c *Conn) unpark(x *exchange) {
	delete(c.parked, x.token)
	x.expiry.Stop()
	x.token, x.since = "", time.Now()
}

// claim takes the parked request behind a token, or returns nil.
func (c *Conn) claim(token string, party Party) *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.parked[token]
	if x == nil || x.party.Caller != party.Caller {
		return nil
	}
	c.unpark(x)
	return x
}

// resume gives the server the answers that a parked request waits for. A question
// without one stays, to be asked again.
func (c *Conn) resume(ctx context.Context, req *Request) (*exchange, error) {
	x := c.claim(req.Peer.State, req.Party)
	if x == nil {
		return nil, &Failure{Err: errLost}
	}
	over := c.isSettled(x)
	answers := gjson.ParseBytes(req.Peer.Answers.In(mcpwire.Protocol))
	var err error
	x.questions = slices.DeleteFunc(x.questions, func(q message) bool {
		answer := answers.Get(gjson.Escape(questionKey(q)))
		if answer.IsObject() && !over && err == nil {
			err = c.transport.send(ctx, envelope(len(answer.Raw)).Raw("id", q.id).Literal("result", answer.Raw).Close(), nil)
		}
		return answer.IsObject() || over
	})
	if err != nil {
		c.cancel(x)
		return nil, &Failure{Err: errors.Join(errLost, errors.Unwrap(err))}
	}
	return x, nil
}
