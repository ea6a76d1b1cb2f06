package trim

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// FuzzSelect checks that trimming only takes away, keeps a selected member whole, and has nothing to do a second time.
func FuzzSelect(f *testing.F) {
	f.Add("items[].user.login total", `{"items":[{"id":1,"user":{"login":"a","x":null}},7],"total":1e400}`)
	f.Add("$.*.n @odata.next", `{"a":{"n":1,"x":1},"@odata.next":"u","":{"":1}}`)
	f.Add("*"+strings.Repeat(".*", 99), strings.Repeat(`{"*":`, 100)+"1"+strings.Repeat("}", 100))
	f.Fuzz(func(t *testing.T, written, data string) {
		fields, err := parseEntry("*", strings.Fields(written))
		if err != nil {
			return
		}
		trimmed, _ := trimJSON([]byte(data), fields)
		if trimmed == nil {
			return
		}
		whole, _ := jsontree.Parse([]byte(data))
		part, err := jsontree.Parse(trimmed)
		if err != nil || !isPartOf(part, whole) {
			t.Fatalf("%s is no part of the result: %v", trimmed, err)
		}
		for _, m := range whole.Members {
			if slices.Contains(fields, field(m.Key)) && string(part.Get(m.Key).Bytes()) != string(m.Value.Bytes()) {
				t.Errorf("%s has lost some of %q", trimmed, m.Key)
			}
		}
		if again, _ := trimJSON(trimmed, fields); string(again) != string(trimmed) {
			t.Errorf("%s, and then %s", trimmed, again)
		}
	})
}

func isPartOf(part, whole *jsontree.Value) bool {
	return part.Type() == whole.Type() && part.Text == whole.Text && slices.EqualFunc(part.Items, whole.Items, isPartOf) &&
		!slices.ContainsFunc(part.Members, func(m jsontree.Member) bool { return !isPartOf(m.Value, whole.Get(m.Key)) })
}
