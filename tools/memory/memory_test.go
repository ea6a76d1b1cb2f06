package memory_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/memory"
)

type input = cribtest.Input

func on(command, path string) input { return input{"command": command, "path": path} }

func create(path, text string) input {
	return input{"command": "create", "path": path, "file_text": text}
}

func rename(from, to string) input {
	return input{"command": "rename", "old_path": from, "new_path": to}
}

func TestCommands(t *testing.T) {
	tool := cribtest.Open(t, memory.New(t.TempDir(), nil))
	const a, b = "/memories/a.md", "/memories/old/b.md"
	for _, step := range []struct {
		in   input
		want string
	}{
		{on("view", "/memories"), "Here're the files and directories up to 2 levels deep in /memories, excluding"},
		{create(a, "one\ntwo\nthree\n"), "File created successfully at: " + a},
		{input{"command": "str_replace", "path": a, "old_str": "ne\ntw"}, "The memory file has been edited.\n     1\too\n     2\tthree"},
		{input{"command": "insert", "path": a, "insert_line": 2, "insert_text": "four"}, "The file " + a + " has been edited."},
		{rename(a, b), "Successfully renamed " + a + " to " + b},
		{on("view", b), "Here's the content of " + b + " with line numbers:\n     1\too\n     2\tthree\n     3\tfour"},
		{on("view", "/memories/"), "\n14B\t" + b},
		{on("delete", "/memories/old"), "Successfully deleted /memories/old"},
		{create(a, "x\nx"), "created"},
		{create(b, ""), "created"},
	} {
		if got := tool.OK(step.in); !strings.Contains(got, step.want) {
			t.Errorf("%v\ngot  %q\nwant %q", step.in, got, step.want)
		}
	}
	tool.Fails(input{"command": "str_replace", "path": a, "old_str": "x"}, "in lines: 1, 2.")
	tool.Fails(rename(a, b), "already exists")
	tool.Fails(rename("/memories/old", "/memories/old/new/er"), "into itself")
	tool.Fails(rename("/memories/absent", "/memories/c"), "Error: The path /memories/absent does not exist")
	tool.Fails(on("delete", "/memories/absent"), "Error: The path /memories/absent does not exist")
	tool.Fails(on("delete", "/memories/old/.."), "only be viewed")
	tool.Fails(rename("/memories", "/memories/c"), "only be viewed")
}

func TestEachCallerHasLastingFiles(t *testing.T) {
	dir := t.TempDir()
	first := cribtest.Open(t, memory.New(dir, nil))
	first.Caller, first.Run = "../a", "1"
	first.OK(create("/memories/n", "note"))

	later := cribtest.Open(t, memory.New(dir, nil))
	later.Caller, later.Run = "../a", "2"
	later.OK(on("view", "/memories/n"))
	later.Caller = "../A"
	later.Fails(on("view", "/memories/n"), "does not exist")
	if got := later.Crib.Tool("memory").DefaultFor(toolcrib.Write); got != toolcrib.Allow {
		t.Errorf("the default is %s", got)
	}
}

func TestConfinement(t *testing.T) {
	dir := t.TempDir()
	tool := cribtest.Open(t, memory.New(dir, nil))
	tool.OK(create("/memories/n", ""))
	own, _ := filepath.Glob(filepath.Join(dir, "*"))
	paths := []string{"/memories/../x", "/memories2/x", "x", filepath.Join(dir, "x"), `/memories/..\x`}
	if os.Symlink(dir, filepath.Join(own[0], "up")) == nil {
		paths = append(paths, "/memories/up/x")
	}
	for _, path := range paths {
		tool.Fails(create(path, "x"), "outside /memories")
		tool.Fails(rename("/memories/n", path), "outside /memories")
	}
	cribtest.Holds(t, dir, "x", "")
}

func TestQuota(t *testing.T) {
	tool := cribtest.Open(t, memory.New(t.TempDir(), &memory.Options{MaxSize: 30, MaxFiles: 5}))
	var written atomic.Int32
	var wg sync.WaitGroup
	for _, name := range "abcdefgh" {
		wg.Go(func() {
			if tool.Call(create("/memories/"+string(name), "ten bytes!")).Err == nil {
				written.Add(1)
			}
		})
	}
	wg.Wait()
	if written.Load() != 3 {
		t.Errorf("%d files of 10 bytes fit in 30", written.Load())
	}
	tool.Fails(create("/memories/x/y/z", ""), "quota")
	tool.OK(create("/memories/x/y", ""))
	tool.Fails(rename("/memories/x/y", "/memories/p/q"), "quota")
	tool.Caller = "other"
	tool.OK(create("/memories/a", "ten bytes!"))
}
