package claudetest

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const resultsMark = "{{results}}"

// Play starts a server that keeps no place in its script: it answers a request
// that has n assistant messages with turn n+1, so a conversation can go on in
// another process. Turns that set When are not counted, and are tried first on
// any request that does not end in tool results.
func Play(turns []Turn) (*Server, error) {
	var ordered, matched []Turn
	for _, turn := range turns {
		if turn.When == "" {
			ordered = append(ordered, turn)
		} else {
			matched = append(matched, turn)
		}
	}
	s, err := Start()
	if err != nil {
		return nil, err
	}
	s.Respond(func(r Request) Turn {
		if len(matched) > 0 && len(r.Results()) == 0 {
			prompt := fold(r.Prompt())
			for _, turn := range matched {
				if strings.Contains(prompt, fold(turn.When)) {
					return turn
				}
			}
		}
		if n := r.Turns(); n < len(ordered) {
			return ordered[n]
		}
		return outOfScript(r.Turns()+1, len(ordered))
	})
	return s, nil
}

func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }

// ParseScript reads a JSON list of turns. Each may have the keys thinking, say,
// calls (a list of name and input), stop and when. In say, {{results}} stands
// for the text of the latest tool results.
func ParseScript(data []byte) ([]Turn, error) {
	script, err := jsontree.Parse(data)
	if err != nil {
		return nil, err
	}
	if len(script.Elems()) == 0 {
		return nil, errors.New(`a script is a list of one or more turns, such as [{"say": "Hello."}]`)
	}
	turns := make([]Turn, len(script.Items))
	for i, v := range script.Items {
		turns[i], err = parseTurn(v)
		if err != nil {
			return nil, fmt.Errorf("turn %d: %w", i+1, err)
		}
	}
	return turns, nil
}

func parseTurn(v *jsontree.Value) (Turn, error) {
	kinds := map[string]jsontree.Kind{
		"say":      jsontree.String,
		"calls":    jsontree.Array,
		"thinking": jsontree.String,
		"stop":     jsontree.String,
		"when":     jsontree.String,
	}
	if err := checkKeys(v, "say, calls, thinking, stop and when", kinds); err != nil {
		return Turn{}, err
	}
	turn := Turn{Stop: v.Get("stop").Str(), When: v.Get("when").Str()}
	if thinking := v.Get("thinking"); thinking != nil {
		turn.Blocks = append(turn.Blocks, Thinking(thinking.Str()))
	}
	if say := v.Get("say").Str(); say != "" {
		turn.Blocks = append(turn.Blocks, Block{
			kind:          "text",
			text:          say,
			quotesResults: strings.Contains(say, resultsMark),
		})
	}
	for i, call := range v.Get("calls").Elems() {
		err := checkKeys(call, "name and input", map[string]jsontree.Kind{
			"name":  jsontree.String,
			"input": jsontree.Object,
		})
		if err == nil && call.Get("name").Str() == "" {
			err = errors.New("name is missing")
		}
		if err != nil {
			return Turn{}, fmt.Errorf("call %d: %w", i+1, err)
		}
		input := "{}"
		if call.Get("input") != nil {
			input = string(call.Get("input").Bytes())
		}
		turn.Blocks = append(turn.Blocks, ToolUse(call.Get("name").Str(), input))
	}
	if len(turn.Blocks) == 0 && turn.Stop == "" {
		return Turn{}, errors.New("it is empty; give say or calls")
	}
	return turn, nil
}

func checkKeys(v *jsontree.Value, names string, kinds map[string]jsontree.Kind) error {
	if !v.Is(jsontree.Object) {
		return fmt.Errorf("want an object with the keys %s, got %s", names, v.Type())
	}
	for _, m := range v.Members {
		kind, known := kinds[m.Key]
		if !known {
			return fmt.Errorf("unknown key %q; the keys are %s", m.Key, names)
		}
		if !m.Value.Is(kind) {
			return fmt.Errorf("%s: want %s, got %s", m.Key, kind, m.Value.Type())
		}
	}
	return nil
}
