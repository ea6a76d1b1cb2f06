package searchtool

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/search"
)

// everything is a ranker that pays no heed to k.
var everything = search.RankerFunc(func(_ context.Context, _ string, tools []*toolcrib.Entry, _ int) ([]*toolcrib.Entry, error) {
	return tools, nil
})

func entry(name string, size int) *toolcrib.Entry {
	return &toolcrib.Entry{Tool: toolcrib.Tool{Name: name, Description: strings.Repeat("x", size)}}
}

func TestLimit(t *testing.T) {
	tools := slices.Repeat([]*toolcrib.Entry{entry("a", 1)}, 30)
	for input, want := range map[string]int{`{}`: 5, `{"limit":2}`: 2, `{"limit":"3"}`: 3, `{"limit":-1}`: 5, `{"limit":200}`: 20, `[`: 5} {
		if found, err := Parse([]byte(input)).Find(t.Context(), everything, tools); len(found) != want || err != nil {
			t.Errorf("%s: %d tools, %v; want %d", input, len(found), err, want)
		}
	}
	field, _ := reflect.TypeFor[Input]().FieldByName("Limit")
	if field.Tag.Get("default") != strconv.Itoa(DefaultLimit) || field.Tag.Get("max") != strconv.Itoa(maxLimit) {
		t.Errorf("the model is told other limits: %s", field.Tag)
	}
}

func TestLargeDefinitionsAreLeftOut(t *testing.T) {
	huge, half, small := entry("huge", 40_000), entry("half", 9000), entry("small", 100)
	for _, c := range [][2][]*toolcrib.Entry{{{huge, small}, {huge}}, {{half, huge, half, small}, {half, small}}} {
		if found, _ := (Input{}).Find(t.Context(), everything, c[0]); !slices.Equal(found, c[1]) {
			t.Errorf("found %d tools, want %d", len(found), len(c[1]))
		}
	}
}
