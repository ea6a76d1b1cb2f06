package words

import (
	"slices"
	"strings"
	"testing"
)

func TestAll(t *testing.T) {
	for text, want := range map[string]string{
		"parseHTTPHeaders":       "parse http headers",
		"list_URLs getIDsOf":     "list urls get ids of",
		"API-get-user, v2 S3Key": "api get user v2 s3 key",
		"k8s 3D":                 "k8s 3d",
		"Café cafe\u0301 Straße": "cafe cafe strasse",
		"ＰＤＦ Łódź ПОИСК":         "pdf lodz поиск",
		"查询12306余票":              "查 查询 询 12306 余 余票 票",
		"a\xffb @[`{":            "a b",
		"":                       "",
	} {
		if got := strings.Join(All(text), " "); got != want {
			t.Errorf("All(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestKey(t *testing.T) {
	for _, text := range []string{"createIssue", "create_issue", " Créate issue! "} {
		if got := Key(text); got != "createissue" {
			t.Errorf("Key(%q) = %q", text, got)
		}
	}
}

func TestSentences(t *testing.T) {
	for text, want := range map[string][]string{
		"Reads a.txt, e.g. notes. Use it!":   {"Reads a.txt, e.g. notes.", "Use it!"},
		"A line that\n  wraps\n\nArgs:\n- a": {"A line that\n  wraps", "Args:", "- a"},
		"Steps:\n1. Open\n2. Close":          {"Steps:", "1. Open", "2. Close"},
		"查询余票。返回车次。":                         {"查询余票。", "返回车次。"},
		"12306":                              {"12306"},
		" ... ":                              nil,
	} {
		if got := Sentences(text); !slices.Equal(got, want) {
			t.Errorf("Sentences(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestThesaurusIsUnambiguous(t *testing.T) {
	for line := range strings.Lines(thesaurus) {
		group := strings.Fields(line)
		for _, word := range group {
			if got := Meaning(Stem(word)); got != group[0] || Stop(word) {
				t.Errorf("%q means %q, want %q", word, got, group[0])
			}
		}
	}
}
