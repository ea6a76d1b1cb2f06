package claude_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

func fileBytes(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// mended repairs a body, and fails unless the result is sound and stays as it is.
func mended(t *testing.T, body []byte, opts *claude.CheckOptions) []byte {
	t.Helper()
	fixed, changes, err := claude.Repair(body, opts)
	if err != nil || len(changes) == 0 {
		t.Fatalf("Repair made %d changes and left: %v", len(changes), err)
	}
	if err := claude.Check(fixed, opts).Err(); err != nil {
		t.Errorf("after Repair: %v\n%s", err, fixed)
	}
	if again, changes, _ := claude.Repair(fixed, opts); !bytes.Equal(again, fixed) || len(changes) > 0 {
		t.Errorf("a second Repair changed it: %v", changes)
	}
	return fixed
}

func TestCheckTranscriptCases(t *testing.T) {
	cases := map[string]struct{ rule, path, query, want string }{
		"call-without-result-after-cancel": {"missing-result", "messages.1.content.1", "messages.2.content.#.type", `["tool_result","tool_result","text"]`},
		"duplicate-tool-use-id":            {"duplicate-call", "messages.1.content.1.id", "messages.1.content.#", "1"},
		"empty-text-block":                 {"empty-text", "messages.1.content.0", "messages.#.role", `["user","assistant","user","user"]`},
		"lone-surrogate":                   {"invalid-unicode", "messages.2.content.0.content", "messages.2.content.0.content", "3 copies 📚 shelf note: \uFFFD [cut]"},
		"null-tool-input":                  {"call-input", "messages.1.content.0.input", "messages.1.content.0.input", "{}"},
		"result-without-call-after-trim":   {"orphan-result", "messages.0.content.0", "messages.0.content.#.source.data", `["3"]`},
		"results-split-across-messages":    {"results-split", "messages.3.content.0", "messages.2.content.#.content", `["3","1"]`},
		"server-tool-use-without-result":   {"server-call-pending", "messages.1.content.1", "messages.1.content.#.type", `["text"]`},
		"text-before-results":              {"results-first", "messages.2.content.1", "messages.2.content.#.type", `["tool_result","text"]`},
		"thinking-signature-stripped":      {"thinking-signature", "messages.1.content.0", "messages.1.content.#.type", `["tool_use"]`},
		"unsupported-image-type":           {"image-format", "messages.2.content.0.content.1.source.media_type", "messages.2.content.0.content.#.type", `["text","text"]`},
	}
	files, _ := filepath.Glob("../testdata/cases/transcripts/*.json")
	if len(files) != len(cases) {
		t.Fatalf("%d files for %d cases", len(files), len(cases))
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			body := fileBytes(t, "../testdata/cases/transcripts/"+name+".json")
			if found := claude.Check(body, nil); len(found) == 0 || found[0].Rule != c.rule || found[0].Path != c.path {
				t.Errorf("found %v, want %s at %s", found, c.rule, c.path)
			}
			if got := gjson.GetBytes(mended(t, body, nil), c.query).String(); got != c.want {
				t.Errorf("%s is %s, want %s", c.query, got, c.want)
			}
		})
	}
}

func TestRepairDefinitionCases(t *testing.T) {
	files, _ := filepath.Glob("../testdata/cases/definitions/*.json")
	for _, file := range files {
		if strings.Contains(file, "duplicate-names") {
			continue // only their author knows which of the two is meant
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			tools := gjson.GetBytes(fileBytes(t, file), "tools")
			fixed := mended(t, []byte(`{"model":"claude-opus-5-6","max_tokens":9,"messages":[{"role":"user","content":"Hi"}],"tools":`+tools.Raw+`}`), nil)
			if got, want := gjson.GetBytes(fixed, "tools.#").Int(), tools.Get("#").Int(); got != want {
				t.Errorf("%d tools are left of %d", got, want)
			}
		})
	}
}

func TestCheckRecordings(t *testing.T) {
	// The recorder replaced the ids of these server results, but not those of their calls.
	unpaired := []string{
		"opus-4-8--messages-preserve-system-role-after-server-tool-result.json",
		"opus-4-8--web-search-with-dynamic-filtering-succeeds.json",
		"streamed-server-tools--streamed-web-search-preserves-server-tool-blocks.json",
	}
	judged := map[int]int{}
	for _, file := range shareddata.Glob(t, "recordings/*/*.json") {
		var cassette struct {
			Exchanges []struct {
				Betas   []string
				Version string
				Request json.RawMessage
				Status  int
			}
		}
		if err := json.Unmarshal(fileBytes(t, file), &cassette); err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(file)
		for i, x := range cassette.Exchanges {
			opts := &claude.CheckOptions{Betas: x.Betas, APIVersion: x.Version}
			found := claude.Check(x.Request, opts)
			if slices.Contains(unpaired, name) {
				found = slices.DeleteFunc(found, func(f claude.Finding) bool { return f.Rule == "orphan-result" || f.Rule == "server-call-pending" })
			}
			switch {
			case x.Status == 200:
				judged[200]++
				if err := found.Err(); err != nil {
					t.Errorf("%s %d was accepted: %v", name, i, err)
				}
				fixed, changes, _ := claude.Repair(x.Request, opts)
				if !bytes.Equal(fixed, x.Request) && !slices.Contains(unpaired, name) && changes[0].Rule != "duplicate-call" {
					t.Errorf("%s %d was accepted, but is changed: %v", name, i, changes)
				}
			case x.Status == 400 && !strings.HasSuffix(name, "hit-internal-limit.json"):
				judged[400]++
				if found.Err() == nil {
					t.Errorf("%s %d was refused, but passes", name, i)
				}
			}
		}
	}
	t.Logf("judged, by status: %v", judged)
}

func FuzzRepair(f *testing.F) {
	files, _ := filepath.Glob("../testdata/cases/transcripts/*.json")
	for _, file := range files {
		f.Add([]byte(gjson.GetBytes(fileBytes(f, file), "@ugly").Raw))
	}
	for _, c := range ruleCases() {
		if body := c.body(); len(body) < 2000 {
			f.Add(body)
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) { _, _ = settles(t, body) })
}

// settles checks what Repair promises for any input.
func settles(t *testing.T, body []byte) (fixed []byte, err error) {
	t.Helper()
	fixed, changes, err := claude.Repair(body, nil)
	if fixed == nil {
		return nil, err
	}
	if len(changes) == 0 && !bytes.Equal(fixed, body) {
		t.Fatalf("changed without saying so: %s", body)
	}
	if left := claude.Check(fixed, nil).Err(); (left == nil) != (err == nil) {
		t.Fatalf("Repair left %v, but Check finds %v in %s", err, left, body)
	}
	if again, changes, _ := claude.Repair(fixed, nil); !bytes.Equal(again, fixed) || len(changes) > 0 {
		t.Fatalf("a second Repair changed it: %v\n%s", changes, body)
	}
	return fixed, err
}
