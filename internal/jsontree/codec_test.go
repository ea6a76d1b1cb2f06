package jsontree

import (
	"strings"
	"testing"
)

func TestRoundTrip(t *testing.T) {
	for in, want := range map[string]string{
		`{"b": 9007199254740993, "a": [1.50, true, null, "<é>"]}`: `{"b":9007199254740993,"a":[1.50,true,null,"<é>"]}`,
		`"\ud83d\udcda \ud83c"`: "\"📚 \ufffd\"",
		"\"a\xffb\"":            "\"a\ufffdb\"",
	} {
		v, err := Parse([]byte(in))
		if err != nil || string(v.Clone().Bytes()) != want {
			t.Errorf("Parse(%s) = %s, %v; want %s", in, v.Bytes(), err, want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for in, want := range map[string]string{
		"{\"a\":1,\n\"a\":2}":    `line 2, column 1: key "a" is repeated`,
		`{"a":1} x`:              "line 1, column 9: text follows",
		`{"a":`:                  "unexpected EOF",
		``:                       "no JSON value",
		strings.Repeat("[", 999): "nested more than",
	} {
		if _, err := Parse([]byte(in)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.20q) = %v; want %q", in, err, want)
		}
	}
}

func TestEqualIgnoresOnlyKeyOrder(t *testing.T) {
	one, two := NewNumber("1"), NewNumber("2")
	a := NewObject().Set("x", one).Set("y", two)
	if !a.Equal(NewObject().Set("y", two).Set("x", one)) || a.Equal(NewObject().Set("x", two).Set("y", one)) {
		t.Error("Equal must compare members by key")
	}
}
