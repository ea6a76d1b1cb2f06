package jsontree_test

import (
	"testing"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func TestSame(t *testing.T) {
	for pair, want := range map[string]bool{
		`[{"a":1.10,"b":[1e2]},{"b":[100],"a":1.1}]`: true,
		`[9007199254740993,9007199254740992]`:        false,
		`[1,"1"]`:                                    false,
		`[{"a":null},{"b":null}]`:                    false,
	} {
		if v, _ := jsontree.Parse([]byte(pair)); v.Items[0].Same(v.Items[1]) != want {
			t.Errorf("%s: want %t", pair, want)
		}
	}
}
