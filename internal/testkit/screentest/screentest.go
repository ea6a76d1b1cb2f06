// Package screentest lets tests call the members of a toolset through a Crib.
package screentest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
)

// A Toolset is a toolset in a Crib that allows every call.
type Toolset struct {
	cribtest.Tool
	name string
}

// Open returns the toolset of that name, which is closed when the test ends.
func Open(t testing.TB, name string, source toolcrib.Source) Toolset {
	t.Helper()
	return Toolset{cribtest.Open(t, source), name}
}

// In returns the toolset of that name in a Crib of the test's own.
func In(t testing.TB, name string, crib *toolcrib.Crib) Toolset {
	return Toolset{cribtest.Tool{T: t, Crib: crib, Caller: toolcrib.LocalCaller}, name}
}

// Try calls a member, with its input made from a format.
func (s Toolset) Try(member, input string, args ...any) *toolcrib.Result {
	s.T.Helper()
	result, err := s.Crib.Dispatch(s.T.Context(), toolcrib.Call{
		Tool:  s.name + "_" + member,
		Input: json.RawMessage(fmt.Sprintf(input, args...)),
		Run:   s.Run,
	})
	if err != nil {
		s.T.Fatal(err)
	}
	return &result
}

// Do returns the text of a call that must succeed.
func (s Toolset) Do(member, input string, args ...any) string {
	s.T.Helper()
	result := s.Try(member, input, args...)
	if result.Err != nil {
		s.T.Fatalf("%s %s: %s", member, fmt.Sprintf(input, args...), result.Text())
	}
	return result.Text()
}

// Refuses checks that a call fails with want in its text.
func (s Toolset) Refuses(want, member, input string, args ...any) {
	s.T.Helper()
	if result := s.Try(member, input, args...); result.Err == nil || !strings.Contains(result.Text(), want) {
		s.T.Errorf("%s %s\ngot  %s\nwant an error with %q", member, fmt.Sprintf(input, args...), result.Text(), want)
	}
}

// Picture returns the image that a call gives.
func (s Toolset) Picture(member, input string) image.Image {
	s.T.Helper()
	result := s.Try(member, "%s", input)
	if result.Err != nil {
		s.T.Fatal(result.Text())
	}
	picture, err := png.Decode(bytes.NewReader(result.Content[0].Data))
	if err != nil {
		s.T.Fatal(err)
	}
	return picture
}

// Turn returns a reply that calls members, each given as its name, a space and its input.
func (s Toolset) Turn(calls ...string) claudetest.Turn {
	var blocks []claudetest.Block
	for _, call := range calls {
		member, input, _ := strings.Cut(call, " ")
		id := fmt.Sprintf("toolu_%d_%d", time.Now().UnixNano(), len(blocks))
		blocks = append(
			blocks,
			claudetest.RawBlock(
				fmt.Sprintf(`{"type":"tool_use","id":%q,"toolset_name":%q,"name":%q,"input":%s}`, id, s.name, member, input),
			),
		)
	}
	turn := claudetest.Reply(blocks...)
	turn.Stop = "tool_use"
	return turn
}

// Converse runs a conversation to its end, with play as the model, and returns the requests.
func (s Toolset) Converse(play func(claudetest.Request) claudetest.Turn) []claudetest.Request {
	s.T.Helper()
	api := claudetest.New(s.T)
	api.Respond(play)
	run, err := agent.New(api.Client(), s.Crib, nil).Send(s.T.Context(), "conversation", "Go on.")
	if err != nil || run.Status != agent.Done {
		s.T.Fatalf("the run ended as %+v: %v", run, err)
	}
	for _, request := range api.Requests() {
		if request.Error != "" {
			s.T.Errorf("the API refused a request: %s", request.Error)
		}
	}
	return api.Requests()
}

// Eventually waits until get returns a text with want in it.
func Eventually(t testing.TB, want string, get func() string) {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		got := get()
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("got  %q\nwant %q", got, want)
			return
		}
	}
}
