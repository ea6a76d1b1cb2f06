package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	testCommands["awaitfile"] = awaitFile
	testCommands["postmcp"] = postMCP
}

// awaitfile VAR FILE REGEXP is capture for a file that a background process is yet to write.
func awaitFile(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[2])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if data, _ := os.ReadFile(ts.MkAbs(args[1])); pattern.Match(data) {
			break
		}
	}
	capture(ts, false, args)
}

// postmcp URL TOKEN FILE prints the status and body of the response to a message.
func postMCP(ts *testscript.TestScript, _ bool, args []string) {
	req, err := http.NewRequest(http.MethodPost, args[0], strings.NewReader(ts.ReadFile(args[2])))
	ts.Check(err)
	req.Header = http.Header{"Authorization": {"Bearer " + args[1]}, "Content-Type": {"application/json"}, "Accept": {"*/*"}}
	resp, err := http.DefaultClient.Do(req)
	ts.Check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	ts.Check(err)
	fmt.Fprintf(ts.Stdout(), "%d %s\n", resp.StatusCode, body)
}
