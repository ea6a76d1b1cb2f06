//go:build interop

package mcptool_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func TestInteropClientConformance(t *testing.T) {
	for _, revision := range []string{mcpwire.Legacy, mcpwire.Modern} {
		t.Run(revision, func(t *testing.T) {
			suite := exec.CommandContext(t.Context(), "conformance", "client", "--requirements", revision, "--timeout", "300000", "--verbose",
				"--command", strings.Join(program("conformance-client").Command, " "))
			suite.Dir = t.TempDir()
			out, err := suite.CombinedOutput()
			_, summary, _ := strings.Cut(string(out), "SUMMARY")
			if t.Log(summary); err != nil || summary == "" {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}

func init() { programs["conformance-client"] = conformanceClient }

// conformanceClient mounts the suite's server and uses all that it offers. It plays
// the person and the client in front of the gateway, too.
func conformanceClient(args []string) {
	ctx := context.Background()
	given := gjson.Parse(os.Getenv("MCP_CONFORMANCE_CONTEXT"))
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Policy: allowAll}, mcptool.New("s", &mcptool.Options{
		URL: args[0], Prefix: new(""), StartTimeout: 4 * time.Minute,
		// One Node process is every scenario's server. Once starved, it closes idle connections that
		// already hold a request, and serves those that it has before it accepts earlier ones.
		HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		OAuth: mcptool.OAuth{
			ClientID: given.Get("client_id").Str, ClientSecret: given.Get("client_secret").Str,
			ClientMetadataURL: "https://conformance-test.local/client-metadata.json", // only named, never fetched
			Open:              mcptest.Browse,
		},
	}))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer crib.Close()
	fmt.Fprint(os.Stderr, problems(crib))

	var calls []toolcrib.Call
	for _, c := range given.Get("toolCalls").Array() {
		calls = append(calls, asking(c.Get("name").Str, c.Get("arguments").Raw))
	}
	if focal := crib.Tool("json_schema_2020_12_tool"); focal != nil {
		calls = append(calls, asking("json_schema_echo", `{"schema":`+string(focal.InputSchema)+`}`))
	}
	if calls == nil {
		for _, tool := range crib.Tools(ctx) {
			calls = append(calls, asking(tool.Name, fill(gjson.ParseBytes(tool.InputSchema))))
		}
	}
	for _, c := range calls {
		result, _ := crib.Dispatch(ctx, c)
		for round := 0; result.Question != nil && round < 5; round++ {
			result, _ = crib.Dispatch(ctx, reply(c, result.Question, func(request gjson.Result) string {
				return `{"action":"accept","content":` + fill(request.Get("params.requestedSchema")) + `}`
			}))
		}
		fmt.Fprintln(os.Stderr, c.Tool, result.Text())
	}
	for _, r := range crib.Resources(ctx) {
		_, _ = crib.ReadResource(ctx, toolcrib.Fetch{Name: r.URI}) // the suite judges the request
	}
	for _, p := range crib.Prompts(ctx) {
		_, _ = crib.GetPrompt(ctx, toolcrib.Fetch{Name: p.Name})
	}
}

// fill gives each property of a schema its default, or any value of its type.
func fill(schema gjson.Result) string {
	var o mcpwire.Object
	for name, property := range schema.Get("properties").ForEach {
		value := property.Get("default").Raw
		if value == "" {
			value = map[string]string{"string": `"text"`, "number": "5", "integer": "3", "boolean": "true"}[property.Get("type").Str]
		}
		o = o.Raw(name.Str, []byte(value))
	}
	return string(o.Close())
}
