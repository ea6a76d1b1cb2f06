package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
)

func init() {
	testPrograms["mcp-fake"] = func() { mcptest.Stdio(os.Args[1:]) }

	// mcp-remote sets OPEN_URL and OAUTH_URL to servers without and with a sign-in.
	testCommands["mcp-remote"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		open, guarded := httptest.NewServer(&mcptest.HTTP{}), httptest.NewServer(&mcptest.OAuth{Next: &mcptest.HTTP{}})
		ts.Defer(open.Close)
		ts.Defer(guarded.Close)
		ts.Setenv("OPEN_URL", open.URL)
		ts.Setenv("OAUTH_URL", guarded.URL)
	}

	// mcp-keyed sets KEYED_URL to a server that takes only the bearer token "the-right-key",
	// and GONE_URL to one that has stopped.
	testCommands["mcp-keyed"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		server := &mcptest.HTTP{}
		keyed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer the-right-key" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			server.ServeHTTP(w, r)
		}))
		ts.Defer(keyed.Close)
		ts.Setenv("KEYED_URL", keyed.URL+"/mcp")
		gone := httptest.NewServer(server)
		gone.Close()
		ts.Setenv("GONE_URL", gone.URL+"/mcp")
	}

	// mcp-browse FILE visits the sign-in page that appears in the file.
	testCommands["mcp-browse"] = func(ts *testscript.TestScript, _ bool, args []string) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			text, _ := os.ReadFile(ts.MkAbs(args[0]))
			if page := regexp.MustCompile(`(http://127\.0\.0\.1\S+)\n`).FindSubmatch(text); page != nil {
				ts.Check(mcptest.Browse(context.Background(), string(page[1])))
				return
			}
		}
		ts.Fatalf("no page was named")
	}
}
