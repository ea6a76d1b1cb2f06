package editor_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/editor"
)

type input = cribtest.Input

func view(path string, lines ...int) input {
	if lines == nil {
		return input{"command": "view", "path": path}
	}
	return input{"command": "view", "path": path, "view_range": lines}
}

func create(path, text string) input {
	return input{"command": "create", "path": path, "file_text": text}
}

func replace(path, old, with string) input {
	return input{"command": "str_replace", "path": path, "old_str": old, "new_str": with}
}

func insert(path string, line int, text string) input {
	return input{"command": "insert", "path": path, "insert_line": line, "insert_text": text}
}

func open(t *testing.T, opts *editor.Options, files map[string]string) (cribtest.Tool, string) {
	dir := t.TempDir()
	cribtest.Write(t, dir, files)
	return cribtest.Open(t, editor.New(dir, opts)), dir
}

func TestEdits(t *testing.T) {
	tool, dir := open(t, nil, nil)
	for name, c := range map[string]struct {
		before string
		edit   input
		after  string
	}{
		"LF text in a CRLF file":    {"a\r\n\tb\r\n\tc\r\nd", replace("f", "\tb\n\tc\n", "\tB\n\tx\n\tC\n"), "a\r\n\tB\r\n\tx\r\n\tC\r\nd"},
		"mixed endings":             {"a\r\nb\nc\r\n", replace("f", "a\nb\nc", "a\nB\nc"), "a\r\nB\nc\r\n"},
		"CRLF spelt out":            {"a\r\nb\r\n", replace("f", "a\r\n", "a\n"), "a\nb\r\n"},
		"CRLF in new_str alone":     {"a\r\nb\r\n", replace("f", "a\n", "a\r\nx\r\n"), "a\r\nx\r\nb\r\n"},
		"no new_str deletes":        {"abc", input{"command": "str_replace", "path": "f", "old_str": "b"}, "ac"},
		"Latin-1 inside the edit":   {"1 caf\xe9 2", replace("f", "1 caf\uFFFD 2", "3 caf\uFFFD 4"), "3 caf\xe9 4"},
		"a shared first byte":       {"é", replace("f", "é", "è"), "è"},
		"insert after a BOM":        {"\uFEFFa\r\n", insert("f", 0, "top"), "\uFEFFtop\r\na\r\n"},
		"insert after an open line": {"a\r\nb", insert("f", 2, "c\n"), "a\r\nb\r\nc"},
		"insert into nothing":       {"", insert("f", 0, "a"), "a\n"},
		"UTF-16":                    {"\xff\xfea\x00\r\x00\n\x00", replace("f", "a\n", "b\n"), "\xff\xfeb\x00\r\x00\n\x00"},
		"UTF-32":                    {"\xff\xfe\x00\x00a\x00\x00\x00", insert("f", 0, "b"), "\xff\xfe\x00\x00b\x00\x00\x00\n\x00\x00\x00a\x00\x00\x00"},
		"create keeps the endings":  {"a\r\n", create("f", "b\nc\n"), "b\r\nc\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			cribtest.Write(t, dir, map[string]string{"f": c.before})
			tool.OK(c.edit)
			cribtest.Holds(t, dir, "f", c.after)
		})
	}
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	tool, dir := open(t, nil, map[string]string{"f": "x\naaa\nx\n", "d/g": "", "unmarked": "a\x00\n\x00b\x00", "spaced": "é\n\n\tone\u00a0two \rthree"})
	tool.Fails(insert("unmarked", 1, "c"), "without a byte order mark")
	tool.Fails(replace("spaced", "  one two\nthree", ""), "from line 3 differs only in white space")
	tool.Fails(replace("f", "x", "y"), "in lines: 1, 3.")
	tool.Fails(replace("f", "aa", "y"), "Multiple occurrences")
	tool.Fails(replace("f", "z", "y"), "did not appear verbatim")
	tool.Fails(replace("f", "", "y"), "not empty")
	tool.Fails(insert("f", 4, "y"), "[0, 3]")
	tool.Fails(input{"command": "create", "path": "f"}, "needs file_text")
	tool.Fails(replace("absent", "a", "b"), "does not exist")
	tool.Fails(create("d", ""), "not a regular file")
	tool.Fails(create("f/g", ""), "not a directory")
	cribtest.Holds(t, dir, "f", "x\naaa\nx\n")
}

func TestView(t *testing.T) {
	var picture bytes.Buffer
	_ = png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1)))
	tool, dir := open(t, &editor.Options{MaxCharacters: 40}, map[string]string{
		"f": "a\r\n\tb\xff\r\nc", "many": strings.Repeat("0123456789\n", 100_000), "long": strings.Repeat("é", 1<<20), "empty": "",
		"p.png": picture.String(), "binary": "a\x00b", "d/e/too-deep": "", ".git/x": "", "node_modules/y": "",
	})
	for want, in := range map[string]input{
		":\n     1\ta\n     2\t\tb\uFFFD\n     3\tc": view(filepath.Join(dir, "f")),
		":\n     3\tc": view("f", 3, 99),
		":\n 99999\t0123456789\n100000\t0123456789":       view("many", 99_999, -1),
		"\n[Cut here. Go on with view_range [3, -1].]":    view("many"),
		"Any further lines start at view_range [2, -1].]": view("long"),
		"is empty.": view("empty"),
	} {
		if got := tool.OK(in); !strings.HasSuffix(got, want) {
			t.Errorf("%v: got %.300q, want the end %q", in, got, want)
		}
	}
	tool.Fails(view("f", 4, -1), "has 3 lines")
	tool.Fails(view("many", 100_001, -1), "has 100000 lines")
	tool.Fails(view("f", 0, 1), "count from 1")
	tool.Fails(view("binary"), "neither text nor an image")
	if r := tool.Call(view("p.png")); r.Content[0].MIMEType != "image/png" {
		t.Errorf("image: %s", r.Text())
	}
	if list := tool.OK(view(".")); !strings.Contains(list, "\td/e/\n") || !strings.Contains(list, "2.0M\tlong") ||
		strings.Contains(list, "too-deep") || strings.Contains(list, ".git") || strings.Contains(list, "node_modules/") {
		t.Errorf("listing:\n%s", list)
	}
}

func link(t *testing.T, make func(string, string) error, target, name string) {
	if err := make(target, name); err != nil {
		t.Skipf("cannot make links here: %v", err)
	}
}

func TestConfinement(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "work")
	cribtest.Write(t, top, map[string]string{"outside": "secret", "work/real": "a", "work-2/f": "secret"})
	link(t, os.Symlink, top, filepath.Join(dir, "up"))
	link(t, os.Symlink, filepath.Join("..", "outside"), filepath.Join(dir, "out"))
	link(t, os.Symlink, filepath.Join("..", "new"), filepath.Join(dir, "dangling"))
	link(t, os.Symlink, "real", filepath.Join(dir, "alias"))
	tool := cribtest.Open(t, editor.New(dir, nil))
	for _, path := range []string{"../outside", "x/../../outside", filepath.Join(top, "outside"), dir + "-2/f", "up/outside", "out", "dangling"} {
		tool.Fails(view(path), "outside the workspace")
		tool.Fails(create(path, "x"), "outside the workspace")
	}
	cribtest.Holds(t, top, "outside", "secret")
	cribtest.Holds(t, top, "new", "")

	tool.OK(replace("alias", "a", "b"))
	cribtest.Holds(t, dir, "real", "b")
	if got := tool.Inspect(create("x/../alias", "")); got.Effect != toolcrib.Write || got.Facts["paths"][0] != "real" {
		t.Errorf("inspection: %+v", got)
	}
	if got := tool.Inspect(view("real")); got.Effect != toolcrib.Read {
		t.Errorf("a view is a %s", got.Effect)
	}
}

func TestProtectedPaths(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	cribtest.Write(t, dir, map[string]string{"toolcrib.yaml": "policy", "state.db": "rows", "tokens/kb": "token"})
	link(t, os.Symlink, "state.db", at("soft"))
	link(t, os.Symlink, "toolcrib.lock", at("soft-lock"))
	link(t, os.Link, at("state.db"), at("hard"))
	link(t, os.Link, at("tokens/kb"), at("hard-token"))
	tool := cribtest.Open(t, editor.New(dir, &editor.Options{
		Hidden: []string{at("state.db"), at("tokens")}, ReadOnly: []string{at("toolcrib.yaml"), at("toolcrib.lock")},
	}))
	hidden := []string{"state.db", "STATE.DB", "state.db-wal", "soft", "hard", "hard-token", "tokens", "tokens/kb", "Tokens/new"}
	for _, path := range hidden {
		tool.Fails(view(path), "protected")
	}
	for _, path := range append(hidden, "toolcrib.yaml", "toolcrib.lock", "TOOLCRIB.LOC\u212A", "toolcrib.lock.", "toolcrib.lock::$DATA", "toolcrib.lock/x", "soft-lock") {
		tool.Fails(create(path, "x"), "protected")
	}
	tool.OK(view("toolcrib.yaml"))
	if list := tool.OK(view(".")); strings.Contains(list, "tokens/") {
		t.Errorf("listing:\n%s", list)
	}
}

func TestModeIsKept(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix modes")
	}
	tool, dir := open(t, nil, map[string]string{"run": "a", "frozen": "a"})
	_ = os.Chmod(filepath.Join(dir, "run"), 0o775)
	_ = os.Chmod(filepath.Join(dir, "frozen"), 0o444)
	tool.OK(replace("run", "a", "b"))
	tool.Fails(replace("frozen", "a", "b"), "read-only")
	entries, _ := os.ReadDir(dir)
	if info, _ := os.Stat(filepath.Join(dir, "run")); info.Mode() != 0o775 || len(entries) != 2 {
		t.Errorf("mode %v, files %v", info.Mode(), entries)
	}
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	var before, after string
	for i := range 40 {
		before, after = before+fmt.Sprintf("<%d>\n", i), after+fmt.Sprintf("[%d]\n", i)
	}
	first, dir := open(t, nil, map[string]string{"f": before})
	tools := []cribtest.Tool{first, cribtest.Open(t, editor.New(dir, nil))}
	var wg sync.WaitGroup
	for i := range 40 {
		wg.Go(func() { tools[i%2].OK(replace("f", fmt.Sprintf("<%d>", i), fmt.Sprintf("[%d]", i))) })
	}
	wg.Wait()
	cribtest.Holds(t, dir, "f", after)
}

func TestCreateDoesNotMistakeAPath(t *testing.T) {
	tool, dir := open(t, nil, nil)
	tool.Fails(create("~/notes", "a"), "outside the workspace")
	tool.Fails(create("src/", ""), "path of a file")
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("it made %v", entries)
	}
}

func TestEachCallerHasAWorkspace(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "work")
	local := cribtest.Open(t, editor.New(dir, nil))
	ann, other := local, local
	ann.Caller, other.Caller = "ann", "Ann"
	local.OK(cribtest.Input{"command": "create", "path": "f", "file_text": "local"})
	ann.OK(cribtest.Input{"command": "create", "path": "f", "file_text": "ann"})
	cribtest.Holds(t, dir, "f", "local")
	anns, _ := filepath.Glob(dir + "-callers/ann-*/f")
	if len(anns) != 1 {
		t.Fatalf("ann's files: %q", anns)
	}
	other.Fails(cribtest.Input{"command": "view", "path": "f"}, "does not exist")
	other.Fails(cribtest.Input{"command": "view", "path": anns[0]}, "outside the workspace")
	local.Fails(cribtest.Input{"command": "view", "path": anns[0]}, "outside the workspace")
	ann.Fails(cribtest.Input{"command": "view", "path": filepath.Join(dir, "f")}, "outside the workspace")

	sharing := cribtest.Open(t, editor.New(dir, &editor.Options{SharedWorkspace: true}))
	sharing.Caller = "ann"
	if got := sharing.OK(cribtest.Input{"command": "view", "path": "f"}); !strings.Contains(got, "\tlocal") {
		t.Errorf("a shared workspace shows %q", got)
	}
}

func TestNoPartOfASecretShowsAtTheCut(t *testing.T) {
	const secret = "ZQ-0123456789abcdefghijklmnopqrstuvwxyz"
	dir := t.TempDir()
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Secrets: []string{secret}}, editor.New(dir, &editor.Options{MaxCharacters: 100}))
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	tool := cribtest.Tool{T: t, Crib: crib}
	for before := 100 - len(secret); before <= 100; before++ {
		cribtest.Write(t, dir, map[string]string{"f": strings.Repeat("é", before) + secret + strings.Repeat("y", 100_000)})
		if got := tool.OK(cribtest.Input{"command": "view", "path": "f"}); strings.Contains(got, "éZ") || !strings.Contains(got, "is cut") {
			t.Fatalf("after %d characters: %s", before, got)
		}
	}
}
