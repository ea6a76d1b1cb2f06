package term

import (
	"encoding/json"
	"strings"
	"testing"
)

const hostile = "a\x1b[2J\r\u009b\u202e\u200b\U000E0041\u3164\x7f é工❤️\n\t\uFFFD"

func TestSafe(t *testing.T) {
	want := `a\x1b[2J\r\u009b\u202e\u200b\U000e0041\u3164\x7f é工❤️` + "\n\t\uFFFD" + `\xff`
	if got := Safe(hostile + "\xff"); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if got := Line("a\n\tb"); got != `a\n\tb` {
		t.Errorf("Line gives %q", got)
	}
}

func TestJSONKeepsMeaning(t *testing.T) {
	data, _ := json.Marshal(hostile)
	safe, back := JSON(string(data)), ""
	if err := json.Unmarshal([]byte(safe), &back); err != nil || back != hostile || Safe(safe) != safe {
		t.Errorf("%q reads back as %q, %v", safe, back, err)
	}
}

func TestTable(t *testing.T) {
	table := NewTable("NAME", "NOTE")
	table.Width = 27
	table.Row("工具", "two\nlines")
	table.Row("abcde", strings.Repeat("x", 50))
	var out strings.Builder
	want := "NAME   NOTE\n工具   two\\nlines\nabcde  " + strings.Repeat("x", 19) + "…\n"
	if err := table.Print(&out); err != nil || out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}
