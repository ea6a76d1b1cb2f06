// Package mcptest has peers for testing the MCP client: a legacy server that
// misbehaves on request, over all three transports, and an authorization server.
package mcptest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

const initializeResult = `{"protocolVersion":"2025-06-18","serverInfo":{"name":"fake","version":"1"},"capabilities":` +
	`{"tools":{"listChanged":true},"logging":{},"prompts":{},"completions":{},"resources":{"subscribe":true}}}`

// DefaultTools are listed by a Server without a File.
const DefaultTools = `{"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},` +
	`{"name":"write","inputSchema":{"type":"object"}}]}`

// A Server is one session of a legacy server. Every tool does what its arguments
// say (see [Order]).
type Server struct {
	// File holds the result of tools/list, and is read at each request. Its member
	// "pages" holds further results, by cursor.
	File string
	// Probe is what server/discover meets: "ignore", "exit" or, by default, an error.
	Probe string

	lastID  atomic.Int64
	waiting sync.Map // channels, by the id of a question or "call" and that of a call
}

// An Order is the input of any tool. Its steps run in the order of the fields.
type Order struct {
	Record   string          `json:"record,omitempty"` // a file to which Text is added as a line
	Stderr   int             `json:"stderr,omitempty"` // bytes to print there
	Spawn    bool            `json:"spawn,omitempty"`  // a child that stays; the text is then both process ids
	Progress int             `json:"progress,omitempty"`
	Log      string          `json:"log,omitempty"`
	Notify   string          `json:"notify,omitempty"`  // the method of a notification about note://a
	Sleep    int             `json:"sleep,omitempty"`   // milliseconds; a cancellation is recorded
	Until    string          `json:"until,omitempty"`   // a file to wait for
	Ask      []string        `json:"ask,omitempty"`     // messages to elicit in turn; the text is then the responses
	Abandon  bool            `json:"abandon,omitempty"` // do not wait for those
	Die      bool            `json:"die,omitempty"`
	Code     int             `json:"code,omitempty"` // of a JSON-RPC error
	Result   json.RawMessage `json:"result,omitempty"`
	Size     int             `json:"size,omitempty"` // of the text
	Env      string          `json:"env,omitempty"`  // a variable whose value is the text
	Text     string          `json:"text,omitempty"`
}

// Stdio serves on standard input and output, configured by the arguments
// file=, probe=, banner=, starts= (a file that counts them), hang and linger.
func Stdio(args []string) {
	s := &Server{}
	linger := false
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "file":
			s.File = value
		case "probe":
			s.Probe = value
		case "banner":
			fmt.Println(value)
		case "starts":
			record(value, "start")
		case "linger":
			linger = true
		case "hang":
			fmt.Fprintln(os.Stderr, "waiting for the database")
			time.Sleep(time.Hour)
		}
	}
	var mu sync.Mutex
	send := func(msg string) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Println(msg)
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 128<<20)
	for lines.Scan() {
		go s.Handle(lines.Text(), send)
	}
	if linger {
		time.Sleep(time.Hour)
	}
}

// Handle handles one message to its end.
func (s *Server) Handle(msg string, send func(string)) {
	m := gjson.Parse(msg)
	id := m.Get("id").Raw
	params := m.Get("params")
	// The id comes last, as from the TypeScript SDK.
	reply := func(key, value string) { send(`{"` + key + `":` + value + `,"jsonrpc":"2.0","id":` + id + `}`) }
	switch method := m.Get("method").Str; method {
	case "":
		s.wake(id, m.Get("result").Raw+m.Get("error").Raw)
	case "notifications/cancelled":
		s.wake("call"+params.Get("requestId").Raw, "")
	case "initialize":
		reply("result", initializeResult)
	case "tools/list":
		reply("result", s.page(params.Get("cursor")))
	case "tools/call":
		reply(s.call(id, params, send))
	case "prompts/list":
		reply("result", `{"prompts":[{"name":"greet","arguments":[{"name":"who","required":true}]}]}`)
	case "prompts/get":
		greeting := params.Get("name").Str + " " + params.Get("arguments.who").Str
		reply("result", `{"messages":[{"role":"user","content":`+text(greeting)+`}]}`)
	case "resources/list":
		reply("result", `{"resources":[{"uri":"note://a","name":"a"}]}`)
	case "resources/templates/list":
		reply("result", `{"resourceTemplates":[{"uriTemplate":"note://by-day/{day}","name":"day"}]}`)
	case "resources/read":
		reply("result", `{"contents":[{"uri":`+params.Get("uri").Raw+`,"text":`+quote("at "+params.Get("uri").Str)+`}]}`)
	case "completion/complete":
		ref := params.Get("ref.name").Str + params.Get("ref.uri").Str
		reply("result", `{"completion":{"values":[`+quote(ref+" "+params.Get("argument.value").Str)+`]}}`)
	case "resources/subscribe", "resources/unsubscribe", "logging/setLevel":
		reply("result", "{}")
	default:
		if s.Probe == "exit" && method == "server/discover" {
			os.Exit(1)
		}
		if id != "" && s.Probe != "ignore" {
			reply("error", `{"code":-32601,"message":"Method not found"}`)
		}
	}
}

func (s *Server) page(cursor gjson.Result) string {
	if s.File == "" {
		return DefaultTools
	}
	data, _ := os.ReadFile(s.File)
	var compact bytes.Buffer
	_ = json.Compact(&compact, data) // the client reports a bad file
	if cursor.Exists() {
		return gjson.Get(compact.String(), "pages").Map()[cursor.Str].Raw
	}
	return compact.String()
}

func (s *Server) call(id string, params gjson.Result, send func(string)) (key, value string) {
	var o Order
	_ = json.Unmarshal([]byte(params.Get("arguments").Raw), &o) // other arguments are only echoed
	cancelled := s.expect("call" + id)
	defer s.waiting.Delete("call" + id)
	record(o.Record, o.Text)
	fmt.Fprint(os.Stderr, strings.Repeat("x", o.Stderr))
	if o.Spawn {
		child := exec.Command(os.Args[0], "mcp-fake", "hang")
		_ = child.Start()
		o.Text = fmt.Sprint(os.Getpid(), child.Process.Pid)
	}
	o.notify(params.Get("_meta.progressToken").Raw, send)
	select {
	case <-time.After(time.Duration(o.Sleep) * time.Millisecond):
	case <-cancelled:
		record(o.Record, "cancelled")
	}
	for o.Until != "" && !exists(o.Until) {
		time.Sleep(5 * time.Millisecond)
	}
	for _, message := range o.Ask {
		question := strconv.FormatInt(s.lastID.Add(1), 10)
		answer := s.expect(question)
		send(`{"jsonrpc":"2.0","id":` + question + `,"method":"elicitation/create",` +
			`"params":{"message":` + quote(message) + `,"requestedSchema":{"type":"object","properties":{}}}}`)
		record(o.Record, "asked")
		if !o.Abandon {
			o.Text += <-answer
		}
	}
	switch {
	case o.Die:
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(7) //nolint:gocritic // a crash cleans nothing up
	case o.Code != 0:
		return "error", fmt.Sprintf(`{"code":%d,"message":"no good"}`, o.Code)
	case o.Result != nil:
		return "result", string(o.Result)
	case o.Size > 0:
		return "result", `{"content":[{"type":"text","text":"` + strings.Repeat("x", o.Size) + `"}]}`
	case o.Env != "":
		o.Text = "[" + os.Getenv(o.Env) + "]"
	case o.Text == "":
		o.Text = params.Get("name").Str + " " + params.Get("arguments").Raw
	}
	return "result", `{"content":[` + text(o.Text) + `]}`
}

func (o *Order) notify(token string, send func(string)) {
	notify := func(method, params string) {
		send(`{"jsonrpc":"2.0","method":"notifications/` + method + `","params":` + params + `}`)
	}
	for i := range o.Progress {
		const params = `{"progressToken":%s,"progress":%d,"total":%d,"message":%s}`
		notify("progress", fmt.Sprintf(params, token, i+1, o.Progress, quote(o.Text)))
	}
	if o.Log != "" {
		notify("message", `{"level":"info","data":`+quote(o.Log)+`}`)
	}
	if o.Notify != "" {
		notify(o.Notify, `{"uri":"note://a"}`)
	}
}

func (s *Server) expect(key string) chan string {
	c := make(chan string, 1)
	s.waiting.Store(key, c)
	return c
}

func (s *Server) wake(key, value string) {
	if c, ok := s.waiting.LoadAndDelete(key); ok {
		c.(chan string) <- value
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// record adds a line to a file. With no path it does nothing.
func record(path, line string) {
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		fmt.Fprintln(f, line)
		_ = f.Close()
	}
}

func quote(s string) string {
	data, _ := json.Marshal(s)
	return string(data)
}

func text(s string) string { return `{"type":"text","text":` + quote(s) + `}` }
