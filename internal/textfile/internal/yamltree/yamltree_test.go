package yamltree

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestFromNode(t *testing.T) {
	laughs := "l0: &l0 [x, x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	for in, want := range map[string]string{
		"b: 123456789012345678901234567890\n200: [1.50, .5, 0x10, 1_000, 00731, 2026-01-31, no, ~, True]": `{"b":123456789012345678901234567890,"200":[1.50,0.5,16,1000,"00731","2026-01-31","no",null,true]}`,
		"a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}":                                                           `{"a":{"x":1,"y":1},"b":{"y":2,"x":1}}`,
		"a: 1\na: 2":                                                                                      `line 2: key "a" is repeated`,
		"a: &a [*a]":                                                                                      "nested more than",
		laughs:                                                                                            "aliases expand",
	} {
		var doc yaml.Node
		if err := yaml.Unmarshal([]byte(in), &doc); err != nil {
			t.Fatal(err)
		}
		v, err := FromNode(doc.Content[0])
		if string(v.Bytes()) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.40q gives %.200s, %v; want %s", in, v.Bytes(), err, want)
		}
	}
}
