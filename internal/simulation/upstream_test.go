//go:build unix && !race

package simulation

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ledgerVariable makes the test binary a stdio server, and says where the ledger is.
const ledgerVariable = "SIMULATION_LEDGER"

// A ledger is where all writes end up. Each request to /effect is one effect, and gets a
// receipt of its own. Its server also has a stateful MCP server, at /mcp.
type ledger struct {
	url   string
	tasks []*task

	mu       sync.Mutex
	receipts map[int][]string // by task
}

func startLedger(t *testing.T, tasks []*task) *ledger {
	l := &ledger{tasks: tasks, receipts: map[int][]string{}}
	newSession := func(*http.Request) *mcp.Server { return newNotesServer(l.url) }
	mux := http.NewServeMux()
	mux.HandleFunc("POST /effect", l.serveEffect)
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(newSession, nil))

	server := httptest.NewUnstartedServer(mux)
	l.url = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return l
}

func (l *ledger) serveEffect(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // its sender was killed
	}
	task := l.tasks[tasksIn(string(body))[0]]
	receipt := l.record(task)
	if task.held() {
		select {
		case <-task.release:
		case <-r.Context().Done():
			return
		}
	}
	fmt.Fprint(w, receipt)
}

func (l *ledger) record(task *task) (receipt string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	earlier := l.receipts[task.number]
	if len(earlier) == 0 {
		close(task.upstreamBegan)
	}
	receipt = fmt.Sprintf("receipt %d of %s", len(earlier)+1, task.name())
	l.receipts[task.number] = append(earlier, receipt)
	return receipt
}

func (l *ledger) receiptsOf(task *task) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.receipts[task.number])
}

// notes is the state of one process or session of a server. Like a browser, it shows
// whoever asks what was last done with it.
type notes struct {
	ledgerURL string

	mu     sync.Mutex
	latest []string
}

type notesInput struct {
	Task string `json:"task"`
}

func newNotesServer(ledgerURL string) *mcp.Server {
	n := &notes{ledgerURL: ledgerURL}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	mcp.AddTool(server, &mcp.Tool{Name: "add", Description: "Adds a note."}, n.add)
	mcp.AddTool(server, &mcp.Tool{Name: "list", Description: "Lists the latest notes.", Annotations: readOnly}, n.list)
	return server
}

func serveNotesOnStdio(ledgerURL string) {
	_ = newNotesServer(ledgerURL).Run(context.Background(), &mcp.StdioTransport{}) // ends with its client
}

var ledgerClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workerCount}}

func (n *notes) add(ctx context.Context, _ *mcp.CallToolRequest, in notesInput) (*mcp.CallToolResult, any, error) {
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, n.ledgerURL+"/effect", strings.NewReader(in.Task)))
	resp, err := ledgerClient.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	receipt, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, nil, err
	}

	const kept = 5
	n.mu.Lock()
	defer n.mu.Unlock()
	n.latest = append(n.latest, in.Task)
	n.latest = n.latest[max(len(n.latest)-kept, 0):]
	return n.result(string(receipt)), nil, nil
}

func (n *notes) list(_ context.Context, _ *mcp.CallToolRequest, in notesInput) (*mcp.CallToolResult, any, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.result("notes for " + in.Task), nil, nil
}

// result has a heading, and then the notes. n.mu is held.
func (n *notes) result(heading string) *mcp.CallToolResult {
	text := heading + "\n" + strings.Join(n.latest, "\n")
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
