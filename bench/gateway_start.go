package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	lockedServers = 20
	lockedTools   = 16 // a server, which is the mean of 50 published ones

	lockedProperty = `"field_%d":{"type":"string","minLength":1,"description":"%.140s"}`
	lockedTool     = `{"name":"tool_%d","description":"%s%[2]s",` +
		`"inputSchema":{"$schema":"http://json-schema.org/draft-07/schema#",` +
		`"type":"object","properties":{%s},"required":["field_0"],"additionalProperties":false}}`
)

// lockedList returns a tools/list result whose definitions are of a usual size, about 1.5 KB.
func lockedList(server int) []byte {
	var tools []string
	for i := range lockedTools {
		var properties []string
		for j := range 6 {
			description := fmt.Sprint(server, i, j, " ", echoText)
			properties = append(properties, fmt.Sprintf(lockedProperty, j, description))
		}
		tools = append(tools, fmt.Sprintf(lockedTool, i, echoText, strings.Join(properties, ",")))
	}
	return []byte(`{"tools":[` + strings.Join(tools, ",") + `]}`)
}

// benchLockedStart times serve on stdio from its start to its answer to tools/list.
func benchLockedStart(ctx context.Context, r *report, binary string) error {
	servers := map[string]any{}
	for i := range lockedServers {
		list := filepath.Join(r.dir, fmt.Sprintf("tools%d.json", i))
		if err := os.WriteFile(list, lockedList(i), 0o600); err != nil {
			return err
		}
		argv := helperArgv("mcp-echo", list)
		servers[fmt.Sprint("server", i)] = map[string]any{"command": argv[0], "args": argv[1:]}
	}
	config, _ := json.Marshal(map[string]any{"mcpServers": servers})
	path := filepath.Join(r.dir, "locked.json")
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return err
	}
	command := func(name string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, binary, name, "-c", path)
		cmd.Env = r.env()
		return cmd
	}
	if out, err := command("lock").CombinedOutput(); err != nil {
		return fmt.Errorf("lock: %w\n%.2000s", err, out)
	}
	var times, cpu []time.Duration
	for range 11 {
		cmd := command("serve")
		took, err := timeListing(cmd)
		if err != nil {
			return err
		}
		times = append(times, took)
		cpu = append(cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	r.table("START WITH A LOCK FILE", "TOOLS", "LISTED AFTER", "CPU")
	r.row(fmt.Sprint(lockedServers, " servers"), lockedServers*lockedTools, percentile(times, 50), percentile(cpu, 50))
	r.atMost("20 locked servers listed after", percentile(times, 50), 150*time.Millisecond)
	return nil
}

func timeListing(cmd *exec.Cmd) (took time.Duration, err error) {
	const listCall = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	cmd.Stdin = strings.NewReader(initializeCall + "\n" + initializedNote + "\n" + listCall + "\n")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	var listed int64
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		if gjson.GetBytes(lines.Bytes(), "id").Int() == 1 {
			took = time.Since(start)
			listed = gjson.GetBytes(lines.Bytes(), "result.tools.#").Int()
		}
	}
	if err := cmd.Wait(); err != nil {
		return 0, err
	}
	if err := lines.Err(); err != nil {
		return 0, err
	}
	if listed != lockedServers*lockedTools {
		return 0, fmt.Errorf("%d tools were listed, not %d", listed, lockedServers*lockedTools)
	}
	return took, nil
}
