package mcpserver

import (
	"math"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// maxBacklog is the most bytes of progress and logs that wait for a client. More are dropped.
const maxBacklog = 4 << 20

// A notifier sends one request's progress and logs in the background, so that a
// slow client never holds up a tool, or a mounted server that others share.
type notifier struct {
	line   line
	token  string
	client mcpwire.Client

	mu       sync.Mutex
	queue    []frame
	backlog  int
	reported bool
	progress float64
	closed   bool
	sending  sync.WaitGroup
}

func (n *notifier) attach(peer *toolcrib.Peer) {
	if n.token != "" {
		peer.OnProgress = n.report
	}
	if n.client.LogLevel != "" {
		peer.OnLog = n.log
	}
}

func (n *notifier) report(p toolcrib.Progress) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if sum := p.Done + p.Total; math.IsNaN(sum) || math.IsInf(sum, 0) || n.reported && p.Done <= n.progress {
		return // progress must increase, also when a call is retried
	}
	n.reported, n.progress = true, p.Done
	params := mcpwire.Object{}.Literal("progressToken", n.token).Literal("progress", strconv.FormatFloat(p.Done, 'f', -1, 64))
	if p.Total > 0 {
		params = params.Literal("total", strconv.FormatFloat(p.Total, 'f', -1, 64))
	}
	n.post(notification("notifications/progress", params.Text("message", p.Message).Close()))
}

func (n *notifier) log(w toolcrib.Wire) {
	if params, ok := parseJSON(w.In(mcpwire.Protocol)); ok && n.client.Wants(gjson.Get(params.Raw, "level").Str) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.post(notification("notifications/message", w.JSON))
	}
}

// post queues a notification. The caller holds the lock.
func (n *notifier) post(f frame) {
	if n.closed || n.backlog > maxBacklog {
		return
	}
	if n.backlog == 0 {
		n.sending.Go(n.pump)
	}
	n.queue, n.backlog = append(n.queue, f), n.backlog+len(f[0])
}

func (n *notifier) pump() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(n.queue) > 0 {
		f := n.queue[0]
		n.queue = n.queue[1:]
		n.mu.Unlock()
		_ = n.line.send(f) // the response will meet the same error
		n.mu.Lock()
		n.backlog -= len(f[0])
	}
}

// close returns once all that was queued is sent. Nothing follows the response.
func (n *notifier) close() {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.sending.Wait()
}
