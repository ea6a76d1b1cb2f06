package agent_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
)

// BenchmarkLongRun plays runs of 400 turns with 2 kB results.
func BenchmarkLongRun(b *testing.B) {
	call := strings.Replace(streamOf("{}", "{}", textHi, `{"type":"tool_use","id":"a","name":"t0","input":{}}`), "end_turn", "tool_use", 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, call)
	}))
	defer server.Close()
	var tools toolcrib.Listing
	for i := range 50 {
		tool := returning(fmt.Sprint("t", i), toolcrib.TextResult(strings.Repeat("invoice 1042, due in March, open\n", 62)))
		tool.Effect = toolcrib.Write
		tools.Tools = append(tools.Tools, tool)
	}
	crib, err := toolcrib.New(b.Context(), nil, tools)
	if err != nil {
		b.Fatal(err)
	}
	a := agent.New(claudetest.New(b).Client(option.WithBaseURL(server.URL)), crib, &agent.Options{MaxTurns: 400})
	b.ReportAllocs()
	for b.Loop() {
		if run, err := a.Send(b.Context(), "", "Go."); err != nil || run.Turns != 400 {
			b.Fatal(run, err)
		}
	}
}
