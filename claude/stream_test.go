package claude_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

func assemble(events ...string) (*claude.Reply, error) {
	var a claude.Assembler
	for _, event := range events {
		if _, err := a.Add([]byte(event)); err != nil {
			return nil, err
		}
	}
	return a.Reply()
}

const interleaved = `{"type":"message_start","message":{"id":"m","content":[],"usage":{"input_tokens":7,"output_tokens":1}}}
{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"","extra":1.50}}
{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"t","input":{}}}
{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\ud83d"}   }
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"z\": 90071992547"}}
{"type":"novelty"}
{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\udcda"}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"40993, \"a\": 1}"}}
{"type":"content_block_stop","index":0}
{"type":"content_block_stop","index":1}
{"type":"content_block_start","index":2,"content_block":{"type":"text","text":"void"}}
{"type":"content_block_stop","index":2,"incomplete":true}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":9}}
{"type":"message_stop"}`

func TestAssembly(t *testing.T) {
	events := strings.Split(interleaved, "\n")
	reply, err := assemble(events...)
	if err != nil {
		t.Fatal(err)
	}
	if len(reply.Blocks) != 2 || string(reply.Blocks[0].JSON) != `{"type":"text","text":"📚","extra":1.50}` ||
		string(reply.Blocks[1].Input) != `{"z":9007199254740993,"a":1}` || reply.Usage != (claude.Usage{Input: 7, Output: 9}) {
		t.Errorf("got %+v", reply)
	}
	for n := range events {
		if _, err := assemble(events[:n]...); !errors.As(err, new(*claude.StreamError)) {
			t.Errorf("a stream of %d events gave %v", n, err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	input := func(depth int) claude.Block {
		nested := `{\"a\":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}"
		reply, err := assemble(`{"type":"content_block_start","content_block":{"type":"tool_use"}}`,
			`{"type":"content_block_delta","delta":{"partial_json":"`+nested+`"}}`, `{"type":"message_stop"}`)
		if err != nil {
			t.Fatal(err)
		}
		return reply.Blocks[0]
	}
	if input(240).BadInput != "" || input(241).BadInput == "" || input(2400).BadInput == "" {
		t.Error("the limit on an input's nesting is not 240")
	}
	if _, err := assemble(strings.Repeat("[", 8<<20)); err == nil {
		t.Error("an event of brackets passed")
	}
}

// A reply can be stored, read again and sent back, and its calls can be answered.
func FuzzAssembly(f *testing.F) {
	f.Add(interleaved)
	f.Add(`{"type":"message_start","message":{"content":[{"type":"tool_use","id":"a.b","input":1},{"type":"fallback"},{"type":"tool_use","id":"a"},{"type":"tool_use","id":"a","name":"u"}]}}
{"type":"content_block_start","index":4,"content_block":{"type":"thinking"}}
{"type":"content_block_delta","index":4,"delta":{"signature":"s","citation":{}}}
{"type":"message_stop"}`)
	f.Fuzz(func(t *testing.T, stream string) {
		reply, err := assemble(strings.Split(stream, "\n")...)
		if err != nil {
			if !errors.As(err, new(*claude.StreamError)) {
				t.Fatal(err)
			}
			return
		}
		ids := map[string]bool{}
		for _, b := range reply.Replayable() {
			_, again, err := claude.ParseMessage([]byte(`{"content":[` + string(b.JSON) + `]}`))
			if err != nil || !json.Valid(b.JSON) || !utf8.Valid(b.JSON) || string(again[0].JSON) != string(b.JSON) || again[0].ID != b.ID || again[0].Text != b.Text {
				t.Fatalf("%s is not read again as it was: %v", b.JSON, err)
			}
			if b.Type == "text" && b.Text == "" || b.IsCall() && (ids[b.ID] || !callID.MatchString(b.ID) || !gjson.ParseBytes(b.Input).IsObject()) {
				t.Errorf("%s cannot be sent back", b.JSON)
			}
			ids[b.ID] = ids[b.ID] || b.IsCall()
		}
	})
}

var callID = regexp.MustCompile(`^[\w-]+$`)

func TestRecordedStreamsReplayWithoutLoss(t *testing.T) {
	streams := 0
	for _, file := range shareddata.Glob(t, "recordings/*/*.json") {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, exchange := range gjson.GetBytes(data, "exchanges").Array() {
			var events []string
			for line := range strings.Lines(exchange.Get("stream").Str) {
				if event, ok := strings.CutPrefix(line, "data:"); ok {
					events = append(events, event)
				}
			}
			if events == nil {
				continue
			}
			streams++
			reply, err := assemble(events...)
			if err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			want := plainAssembly(events)
			if len(want) != len(reply.Blocks) {
				t.Fatalf("%s: %d blocks; want %d", file, len(reply.Blocks), len(want))
			}
			for i, b := range reply.Blocks {
				if got, _ := jsontree.Parse(b.JSON); !got.Equal(want[i]) {
					t.Errorf("%s: block %d is\n%s\nnot\n%s", file, i, b.JSON, want[i].Bytes())
				}
			}
			if kept := reply.Replayable(); len(kept) != len(want) && reply.StopReason != "max_tokens" && reply.Text() != "" {
				t.Errorf("%s: %d of %d blocks would be sent back", file, len(kept), len(want))
			}
		}
	}
	if streams != 47 {
		t.Errorf("read %d streams; want 47", streams)
	}
}

func plainAssembly(events []string) (blocks []*jsontree.Value) {
	inputs := map[*jsontree.Value]string{}
	for _, data := range events {
		event, _ := jsontree.Parse([]byte(data))
		if start := event.Get("content_block"); start != nil {
			blocks = append(blocks, start)
		}
		if event.Get("type").Str() != "content_block_delta" {
			continue
		}
		block, delta := blocks[gjson.Get(data, "index").Int()], event.Get("delta")
		switch kind := strings.TrimSuffix(delta.Get("type").Str(), "_delta"); kind {
		case "input_json":
			inputs[block] += delta.Get("partial_json").Str()
		case "citations":
			block.Set(kind, jsontree.NewArray(append(block.Get(kind).Elems(), delta.Get("citation"))...))
		case "compaction":
			for _, m := range delta.Members {
				block.Set(m.Key, m.Value)
			}
			block.Set("type", jsontree.NewString(kind))
		default:
			block.Set(kind, jsontree.NewString(block.Get(kind).Str()+delta.Get(kind).Str()))
		}
	}
	for block, text := range inputs {
		if input, err := jsontree.Parse([]byte(text)); err == nil {
			block.Set("input", input)
		}
	}
	return blocks
}
