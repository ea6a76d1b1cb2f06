package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

func takenForRead(name, description, properties string) bool {
	def := fmt.Appendf(nil, `{"name":%q,"inputSchema":{"properties":%s}}`, name, properties)
	return looksLikeRead(&toolcrib.Entry{Tool: toolcrib.Tool{Effect: toolcrib.Write, Description: description, Wire: mcpwire.Wire(def)}})
}

func TestLooksLikeRead(t *testing.T) {
	for tool, want := range map[string]bool{
		"list_commits|Get the commits of a branch.|": true,
		"get-problem||":                                                 true,
		"slack_get_users|Gets all users.|":                              true,
		"web_search|Performs a search.|":                                true,
		`get_log|Gets a log.|"run_id":{"type":"string"}`:                true,
		"empty_list|Empties a list.|":                                   false,
		"notification_read||":                                           false,
		"bump_view_count|Raises the counter.|":                          false,
		"get_job|Gets the next job and removes it from the queue.|":     false,
		"get_mail|Gets mail. This marks it as read.|":                   false,
		"get_folder|Gets a folder, creating it if there is none.|":      false,
		"find_typos|Modifies the text.|":                                false,
		"read_query|Reads rows.|":                                       false,
		`read_inbox|Reads mail.|"markAsRead":{"type":"boolean"}`:        false,
		`get_report|Gets a report.|"save_path":{"type":"string"}`:       false,
		`inspect_pod|Inspects a pod.|"command":{"type":"string"}`:       false,
		"search_rows|Searches with any SQL that the database accepts.|": false,
	} {
		parts := strings.Split(tool, "|")
		if got := takenForRead(parts[0], parts[1], "{"+parts[2]+"}"); got != want {
			t.Errorf("%s: got %v", tool, got)
		}
	}
}

// With their annotations hidden, real tools show how well the guess does.
func TestLooksLikeReadOnRealTools(t *testing.T) {
	reads, found := 0, 0
	for _, path := range shareddata.Glob(t, "servers/*.json") {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, tool := range gjson.GetBytes(data, "tools").Array() {
			name := tool.Get("name").Str
			taken := takenForRead(name, tool.Get("description").Str, tool.Get("inputSchema.properties").Raw)
			switch hint := tool.Get("annotations.readOnlyHint"); {
			case hint.Bool():
				if reads++; taken {
					found++
				}
			case hint.Exists() && taken && !strings.Contains(name, "latex_section"): // these only fill a cache
				t.Errorf("the write %s is taken for a read", name)
			}
		}
	}
	if t.Logf("%d of %d reads", found, reads); found*2 < reads {
		t.Error("fewer than half of the reads are found")
	}
}
