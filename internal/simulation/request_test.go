//go:build unix && !race

package simulation

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// An outcome is what a client makes of the end of a request.
type outcome string

const (
	succeeded outcome = "succeeded"
	// unknown is the answer outcome_unknown.
	unknown outcome = "unknown"
	// asks is the answer to a write after an identical one with an unknown outcome.
	asks outcome = "asks"
	// notRun is any answer which says that the client may try again.
	notRun outcome = "not run"
	// broken is no answer: the connection failed.
	broken outcome = "broken"
	// unexpected is an answer that no call of the simulation should get.
	unexpected outcome = "unexpected"
)

// An attempt is one request, once it has ended.
type attempt struct {
	caller     int
	process    *process
	start, end time.Time
	dropped    bool // the client had closed its side, so it would not have read the response
	outcome    outcome
	text       string // of the result, or else the error or the whole response
}

func (a attempt) String() string {
	return fmt.Sprintf("%s to %s from %s to %s (dropped: %v, killed: %v) %s: %.300q",
		callerName(a.caller), a.process.addr, a.start.Format(time.StampMilli), a.end.Format(time.StampMilli),
		a.dropped, a.process.killed.Load(), a.outcome, a.text)
}

// heading returns the first line of a result, which for a write is its receipt.
func (a attempt) heading() string {
	line, rest, _ := strings.Cut(a.text, "\n")
	if strings.HasPrefix(line, "This call was not run again.") { // a retry that followed another write is told so
		line, _, _ = strings.Cut(rest, "\n")
	}
	return line
}

// A request is an attempt that is under way.
type request struct {
	conn    *net.TCPConn
	done    chan struct{}
	attempt attempt // complete once done is closed
	dropped bool
}

// connect returns a connection to any replica that is up.
func (c *cluster) connect(random *rand.Rand) (*net.TCPConn, *process) {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(10 * time.Millisecond) {
		p := c.replicas[random.IntN(len(c.replicas))].Load()
		if p.killed.Load() {
			continue
		}
		if conn, err := net.Dial("tcp", p.addr); err == nil {
			return conn.(*net.TCPConn), p
		}
	}
	panic("no replica is up")
}

// send starts an attempt, on a connection of its own.
func (c *cluster) send(random *rand.Rand, caller int, task *task) *request {
	conn, process := c.connect(random)
	r := &request{
		conn:    conn,
		done:    make(chan struct{}),
		attempt: attempt{caller: caller, process: process, start: time.Now()},
	}
	_ = conn.SetDeadline(time.Now().Add(patience))           // if the connection has failed, reading says so
	_ = c.newRequest(process.addr, caller, task).Write(conn) // likewise
	go func() {
		defer close(r.done)
		defer conn.Close()
		r.attempt.outcome, r.attempt.text = readResponse(conn)
		r.attempt.end = time.Now()
	}()
	return r
}

// drop does what a client's close does, as far as the server can tell. The test goes on
// listening, to learn whether the server wrote a result before it noticed.
func (r *request) drop() {
	r.dropped = true
	_ = r.conn.CloseWrite() // the response may have come, and closed it
}

func (r *request) wait() attempt {
	<-r.done
	a := r.attempt
	a.dropped = r.dropped
	return a
}

// newRequest speaks 2026-07-28 for half of the callers, and 2025-11-25 for the others.
func (c *cluster) newRequest(addr string, caller int, task *task) *http.Request {
	version := "2025-11-25"
	meta := ""
	if caller%2 == 0 {
		version = "2026-07-28"
		meta = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
	}
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{"task":%q},"_meta":{%s}}}`
	body := fmt.Sprintf(call, task.tool, task.name(), meta)
	req := must(http.NewRequest(http.MethodPost, "http://"+addr+"/mcp", strings.NewReader(body)))
	req.Header = http.Header{
		"Authorization":        {"Bearer " + c.tokens[caller]},
		"Content-Type":         {"application/json"},
		"Accept":               {"application/json"},
		"Mcp-Protocol-Version": {version},
		"Mcp-Method":           {"tools/call"},
		"Mcp-Name":             {task.tool},
	}
	return req
}

func readResponse(conn net.Conn) (outcome, string) {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return broken, err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return broken, err.Error()
	}

	result := gjson.GetBytes(body, "result")
	isRPCError := resp.StatusCode == http.StatusOK && gjson.GetBytes(body, "error").Exists()
	if isRPCError || resp.StatusCode == http.StatusServiceUnavailable {
		return notRun, string(body)
	}
	var texts []string
	for _, text := range result.Get("content.#.text").Array() {
		texts = append(texts, text.Str)
	}
	text := strings.Join(texts, "\n")
	switch {
	case result.Exists() && !result.Get("isError").Bool():
		return succeeded, text
	case strings.HasPrefix(text, "outcome_unknown"):
		return unknown, text
	case strings.HasPrefix(text, "transient_failure"), strings.HasPrefix(text, "This call was not run, because"):
		return notRun, text
	case strings.Contains(text, "apr_"):
		return asks, text
	}
	return unexpected, resp.Status + " " + string(body)
}
