package glob

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"files_*", "files_read", true},
		{"files_*", "my_files_read", false},
		{"repo*", "repo/issues/list", true},
		{"get_?", "get_ü", true},
		{"v[12]", "v2", true},
		{"v[12]", "v3", false},
		{`items\[0\]`, "items[0]", true},
		{"[", "[", false},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
	if Check("a[") == nil {
		t.Error("an open class passed the check")
	}
}
