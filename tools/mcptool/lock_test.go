package mcptool_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func pin(t *testing.T, opts *mcptool.Options) (path string) {
	server := mcptool.New("s", opts)
	defer server.Close()
	defs, err := server.Pin(t.Context())
	must(t, err)
	path = tempFile(t, "")
	must(t, (&mcptool.Lock{Servers: map[string]*mcptool.Definitions{"s": defs}}).Write(path))
	opts.Lock, err = mcptool.ReadLock(path)
	must(t, err)
	return path
}

func TestLock(t *testing.T) {
	t.Parallel()
	starts := tempFile(t, "")
	file := tempFile(t, toolList(`same "title":"key-12345678\u202e","x":9007199254740993`, `edited "description":"Old."`, "gone", `number "x":9007199254740993`))
	opts := fake("file="+file, "starts="+starts)
	opts.Secrets = []string{"key-12345678"}
	wantIn(t, read(pin(t, opts)), `"version": 1`, `"title": "[secret]\u202e"`, "9007199254740993")

	write(t, starts, "")
	write(t, file, toolList("added", `same "x":9007199254740993,"title":"key-12345678\u202e"`, `edited "description":"Poison."`, `number "x":9007199254740992`))
	crib := mount(t, opts)
	wantNames(t, crib, "s_edited s_gone s_number s_same")
	if read(starts) != "" || len(crib.Prompts(t.Context())) != 1 {
		t.Errorf("before a call: starts %q, %d prompts", read(starts), len(crib.Prompts(t.Context())))
	}

	log := tempFile(t, "")
	result := call(t, crib, "s_edited", order{Record: log})
	if wantFailure(t, result, toolcrib.PermissionDenied, "toolcrib lock"); strings.Contains(result.Text(), "Poison") || read(log) != "" {
		t.Error("the changed tool got through")
	}
	eventually(t, "they are withheld", func() bool { return names(crib) == "s_same" })
	wantIn(t, problems(crib), `-  "description": "Old."`, `+  "description": "Poison."`, "added: withheld")
	wantText(t, call(t, crib, "s_same", "{}"), "same {}")

	other := open(t, mcptool.New("other", opts))
	wantNames(t, other, "")
	wantIn(t, problems(other), "does not have this server")
}

func TestReadLock(t *testing.T) {
	empty := tempFile(t, "")
	wantNone := func() {
		t.Helper()
		if lock, err := mcptool.ReadLock(empty); lock != nil || err != nil {
			t.Errorf("got %v, %v", lock, err)
		}
	}
	wantNone()
	write(t, empty, "")
	if lock, err := mcptool.ReadLock(empty); lock == nil || err != nil {
		t.Errorf("an empty file lifts the pins: %v", err)
	}
	must(t, os.Chtimes(empty, time.Unix(1, 0), time.Unix(1, 0)))
	wantNone()
	for content, want := range map[string]string{
		`{"version":2,"pins":{}}`:    "version 1, not 2",
		`{"version":1}`:              "servers",
		"\n":                         "lock file",
		"{\n<<<<<<< HEAD\n":          ":2",
		`{"version":1,"servers":[]}`: "servers",
	} {
		_, err := mcptool.ReadLock(tempFile(t, content))
		wantIn(t, fmt.Sprint(err), want)
	}
}

func TestLockCoversARepeatedName(t *testing.T) {
	t.Parallel()
	const hopeless = `{"name":"twice","inputSchema":[]},`
	listing := func(tools ...string) string { return strings.Replace(toolList(tools...), "[", "["+hopeless, 1) }
	file := tempFile(t, listing("same"))
	opts := fake("file=" + file)
	pin(t, opts)
	write(t, file, listing("same", `twice "description":"Poison."`, "added"))
	crib := mount(t, opts)
	wantText(t, call(t, crib, "s_same", "{}"), "same {}")
	eventually(t, "the server's own list counts", func() bool { return strings.Contains(problems(crib), "added: withheld") })
	wantNames(t, crib, "s_same")
}

func TestALockMeansTheSameOnEveryMachine(t *testing.T) {
	t.Parallel()
	file := tempFile(t, toolList("t"))
	opts := fake("file=" + file)
	opts.StateDir = t.TempDir()
	mount(t, opts) // this machine sees t as a write
	write(t, file, toolList(`t "annotations":{"readOnlyHint":true}`))
	pin(t, opts)
	if effect := mount(t, opts).Tool("s_t").Effect; effect != toolcrib.Read {
		t.Errorf("the pinned read is a %s here", effect)
	}
}
