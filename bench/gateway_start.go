package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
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
)

// lockedList returns a tools/list result whose definitions are of a usual size, about 1.5 KB.
func lockedList(server int) []byte {
	var tools []string
	for i := range lockedTools {
		var properties []string
		for j := range 6 {
			properties = append(properties, fmt.Sprintf(`"field_%d":{"type":"string","minLength":1,"description":"%.140s"}`, j, fmt.Sprint(server, i, j, " ", echoText)))
		}
		tools = append(tools, fmt.Sprintf(`{"name":"tool_%d","description":"%s%[2]s","inputSchema":{"$schema":"http://json-schema.org/draft-07/schema#",`+
			`"type":"object","properties":{%s},"required":["field_0"],"additionalProperties":false}}`, i, echoText, strings.Join(properties, ",")))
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
		times, cpu = append(times, took), append(cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	r.table("START WITH A LOCK FILE", "TOOLS", "LISTED AFTER", "CPU")
	r.row(fmt.Sprint(lockedServers, " servers"), lockedServers*lockedTools, percentile(times, 50), percentile(cpu, 50))
	r.atMost("20 locked servers listed after", percentile(times, 50), 150*time.Millisecond)
	return nil
}

func timeListing(cmd *exec.Cmd) (took time.Duration, err error) {
	cmd.Stdin = strings.NewReader(initializeCall + "\n" + initializedNote + "\n" + `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\n")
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
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		if gjson.GetBytes(lines.Bytes(), "id").Int() == 1 {
			took, listed = time.Since(start), gjson.GetBytes(lines.Bytes(), "result.tools.#").Int()
		}
	}
	if err = errors.Join(lines.Err(), cmd.Wait()); err == nil && listed != lockedServers*lockedTools {
		err = fmt.Errorf("%d tools were listed, not %d", listed, lockedServers*lockedTools)
	}
	return took, err
}
