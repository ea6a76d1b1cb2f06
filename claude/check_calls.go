package claude

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/ident"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const lostResult = "No result was recorded for this call: it was cancelled or interrupted, and may or may not have taken effect."

// A ledger pairs calls with results through a conversation.
type ledger struct {
	*checker
	ids        map[string]int   // every call's id, with the last suffix made from it
	calls      map[string]*spot // the latest call with each id
	running    map[string]bool  // calls whose result says that more will come
	unanswered map[string]*gap
	server     map[string]*spot   // server calls that have no result yet
	callers    map[string][]*spot // the caller fields that name each server call
	waiting    []*spot            // those, in order, among ones since answered
}

// A gap is a call without a result in the next turn.
type gap struct {
	call  *spot
	stray *spot // its result, if that stands somewhere else
}

// pairCalls judges turns, from which the system messages have been taken.
func (c *checker) pairCalls(turns []*stretch) {
	l := &ledger{
		checker:    c,
		ids:        map[string]int{},
		calls:      map[string]*spot{},
		running:    map[string]bool{},
		unanswered: map[string]*gap{},
		server:     map[string]*spot{},
		callers:    map[string][]*spot{},
	}
	for _, turn := range turns {
		for _, block := range turn.ofType("tool_use") {
			l.ids[block.str("id")] = 1
			if code := block.Get("caller").Get("tool_id").Str(); code != "" {
				l.callers[code] = append(l.callers[code], block.at("caller"))
			}
		}
	}
	for i := 0; i < len(turns); {
		asked := &stretch{}
		answer := &stretch{}
		for ; i < len(turns) && turns[i].role == "assistant"; i++ {
			asked.join(turns[i])
		}
		for ; i < len(turns) && turns[i].role == "user"; i++ {
			answer.join(turns[i])
		}
		if len(asked.messages) > 0 || !c.continuesThread() {
			l.exchange(asked, answer, i == len(turns))
		}
	}
	l.stillPending()
}

func (t *stretch) join(next *stretch) {
	t.messages = append(t.messages, next.messages...)
	t.blocks = append(t.blocks, next.blocks...)
}

func (t *stretch) ofType(kind string) []*spot {
	return slices.DeleteFunc(slices.Clone(t.blocks), func(b *spot) bool { return b.str("type") != kind })
}

// exchange judges an assistant turn and the user turn after it; either may be empty.
func (l *ledger) exchange(asked, answer *stretch, last bool) {
	results := answer.ofType("tool_result")
	unused := map[string][]*spot{}
	for _, result := range results {
		id := result.str("tool_use_id")
		unused[id] = append(unused[id], result)
	}
	var gaps []*gap
	var missing []*breach
	paired := map[*spot]bool{}
	here := map[string]*spot{}
	fromCode := false
	for _, call := range asked.ofType("tool_use") {
		id := call.str("id")
		var result *spot
		if queue := unused[id]; len(queue) > 0 {
			result = queue[0]
			unused[id] = queue[1:]
			paired[result] = true
			l.answered(call, result, last)
			fromCode = fromCode || calledFromCode(call)
		}
		if l.callID(call, result, here[id]) && result == nil {
			g := &gap{call: call}
			gaps = append(gaps, g)
			l.unanswered[id] = g
			missing = append(missing,
				l.fail(call, "missing-result", "the call %s has no tool_result in the next message", excerpt(id)))
		}
		here[id] = call
		l.calls[id] = call
	}
	for _, result := range asked.ofType("tool_result") {
		l.stray(result, false)
	}
	for _, result := range results {
		if !paired[result] {
			l.unpaired(result, here[result.str("tool_use_id")] != nil)
		}
	}
	l.order(answer, paired)
	l.fill(asked, answer, gaps, missing)
	l.serverCalls(asked, answer)
	if last && fromCode {
		l.replyToCode()
	}
}

// callID judges a call's id, and reports whether it can stay.
func (l *ledger) callID(call, result, twin *spot) bool {
	id := call.str("id")
	var b *breach
	switch {
	case twin != nil:
		b = l.fail(call.at("id"), "duplicate-call", "two calls in one turn have the id %s", excerpt(id))
		if result == nil && twin.tool == call.tool && l.mending && twin.Get("input").Equal(call.Get("input")) {
			b.mend("removed the copy", call.drop)
			return false
		}
	case !ident.Valid(id):
		b = l.fail(call.at("id"), "call-id", "a call's id must be letters, digits, '_' or '-', not %s", excerpt(id))
	case l.calls[id] != nil:
		// The API has been seen to accept this, so a missing result is a fault of its own.
		b = l.warn(call.at("id"), "duplicate-call", "an earlier turn has a call with the id %s", excerpt(id))
		if result == nil {
			return true
		}
	default:
		return true
	}
	b.mend("gave it a new id", func() {
		fresh := jsontree.NewString(l.freshID(cmp.Or(ident.Nearest(id), "toolu")))
		call.Set("id", fresh)
		if result != nil {
			result.Set("tool_use_id", fresh.Clone())
		}
	})
	return false
}

func (l *ledger) freshID(base string) string {
	id := base
	for l.ids[id] > 0 {
		l.ids[base]++
		id = base + "_" + strconv.Itoa(l.ids[base])
	}
	l.ids[id] = 1
	return id
}

// unpaired judges a result that no call of the turn before is waiting for.
func (l *ledger) unpaired(result *spot, answeredHere bool) {
	switch id := result.str("tool_use_id"); {
	case l.running[id]:
		l.answered(l.calls[id], result, false)
	case answeredHere:
		result.tool = l.calls[id].tool
		l.fail(result, "duplicate-result", "the call %s already has a result", excerpt(id)).mend(
			"kept it as a document", func() { keepAsDocument(result) })
	case l.continuesThread() && l.calls[id] == nil: // a late result, perhaps, for a call that only the API has
	default:
		l.stray(result, true)
	}
}

// stray reports a result that is not where its call needs it.
func (l *ledger) stray(result *spot, fromUser bool) {
	id := result.str("tool_use_id")
	why := "the message before has no call " + excerpt(id)
	if !fromUser {
		why = "a tool_result belongs in a user message"
	} else if strings.HasPrefix(id, "srvtoolu_") {
		why = "the call " + excerpt(id) + " is the server's to answer"
	}
	if call := l.calls[id]; call != nil {
		result.tool = call.tool
	}
	b := l.fail(result, "orphan-result", "%s", why)
	if g := l.unanswered[id]; g != nil && g.stray == nil {
		g.stray = result
		b.mend("moved it to its call", func() {})
	} else if fromUser {
		b.mend("kept it as a document", func() { keepAsDocument(result) })
	}
}

// keepAsDocument takes a result out of its message and leaves its content at the end.
func keepAsDocument(result *spot) {
	message := result.up.Value
	for _, block := range result.blocks("content").Items {
		if !block.Is(jsontree.Missing) {
			message.Items = append(message.Items, outsideResult(block, result)...)
		}
	}
	result.drop()
}

// order judges where the results of a turn's calls stand.
func (l *ledger) order(answer *stretch, paired map[*spot]bool) {
	var b *breach
	other := false
	for _, block := range answer.blocks {
		if paired[block] && other {
			b = l.fail(block, "results-first", "results must come before everything else in the turn")
			break
		}
		other = other || block.str("type") != "tool_result"
	}
	if i := slices.IndexFunc(answer.blocks, func(s *spot) bool {
		return paired[s] && s.up.up != answer.messages[0]
	}); b == nil && i >= 0 {
		b = l.warn(answer.blocks[i], "results-split",
			"the results of one turn's calls are spread over several messages, which discourages parallel calls")
		b.keepsPrefix()
	}
	if b == nil {
		return
	}
	b.mend("put the results first, in one message", func() {
		var results, others []*jsontree.Value
		for _, m := range answer.messages {
			for _, block := range m.blocks("content").Items {
				if block.Get("type").Str() == "tool_result" {
					results = append(results, block)
				} else {
					others = append(others, block)
				}
			}
			m.drop()
		}
		answer.messages[0].revive(append(results, others...))
	})
	b.late = true
}

// revive gives a message new content, even if a mend has marked it for removal.
func (s *spot) revive(blocks []*jsontree.Value) {
	s.Kind = jsontree.Object
	s.Set("content", jsontree.NewArray(blocks...))
}

// fill offers the mend for a turn's missing results.
func (l *ledger) fill(asked, answer *stretch, gaps []*gap, missing []*breach) {
	if len(gaps) == 0 {
		return
	}
	for _, b := range missing {
		b.mend("added an error result that says so", func() {})
	}
	missing[0].late = true
	missing[0].fix = func() {
		var results []*jsontree.Value
		for i, g := range gaps {
			result := stringsNode("type", "tool_result", "tool_use_id", g.call.str("id"), "content", lostResult).Set("is_error",
				jsontree.NewBool(true))
			if g.stray != nil {
				result, missing[i].did = g.stray.take(), "moved its result there"
			}
			results = append(results, result)
		}
		if len(answer.messages) == 0 {
			list := asked.messages[0].up
			list.Items = append(list.Items, stringsNode("role", "user").Set("content", jsontree.NewArray(results...)))
			return
		}
		blocks := answer.messages[0].blocks("content").Items
		end := 0
		for end < len(blocks) && blocks[end].Get("type").Str() == "tool_result" {
			end++
		}
		answer.messages[0].revive(slices.Insert(blocks, end, results...))
	}
}
