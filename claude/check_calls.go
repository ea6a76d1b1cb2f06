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

// A callMatcher pairs calls with results through a conversation.
type callMatcher struct {
	*checker
	ids        map[string]int   // every call's id, with the last suffix made from it
	calls      map[string]*node // the latest call with each id
	running    map[string]bool  // calls whose result says that more will come
	unanswered map[string]*openCall
	server     map[string]*node   // server calls that have no result yet
	callers    map[string][]*node // the caller fields that name each server call
	waiting    []*node            // server calls in order, including some that have since been answered
}

// An openCall is a call without a result in the next turn.
type openCall struct {
	call            *node
	misplacedResult *node // its result, if that stands somewhere else
}

// pairCalls judges turns, from which the system messages have been taken.
func (c *checker) pairCalls(turns []*mergedTurn) {
	cm := &callMatcher{
		checker:    c,
		ids:        map[string]int{},
		calls:      map[string]*node{},
		running:    map[string]bool{},
		unanswered: map[string]*openCall{},
		server:     map[string]*node{},
		callers:    map[string][]*node{},
	}
	for _, turn := range turns {
		for _, block := range turn.ofType("tool_use") {
			cm.ids[block.str("id")] = 1
			if code := block.Get("caller").Get("tool_id").Str(); code != "" {
				cm.callers[code] = append(cm.callers[code], block.at("caller"))
			}
		}
	}
	for i := 0; i < len(turns); {
		asked := &mergedTurn{}
		answer := &mergedTurn{}
		for ; i < len(turns) && turns[i].role == "assistant"; i++ {
			asked.join(turns[i])
		}
		for ; i < len(turns) && turns[i].role == "user"; i++ {
			answer.join(turns[i])
		}
		if len(asked.messages) > 0 || !c.continuesThread() {
			cm.exchange(asked, answer, i == len(turns))
		}
	}
	cm.stillPending()
}

func (t *mergedTurn) join(next *mergedTurn) {
	t.messages = append(t.messages, next.messages...)
	t.blocks = append(t.blocks, next.blocks...)
}

func (t *mergedTurn) ofType(kind string) []*node {
	return slices.DeleteFunc(slices.Clone(t.blocks), func(b *node) bool { return b.str("type") != kind })
}

// exchange judges an assistant turn and the user turn after it; either may be empty.
func (cm *callMatcher) exchange(asked, answer *mergedTurn, last bool) {
	results := answer.ofType("tool_result")
	unused := map[string][]*node{}
	for _, result := range results {
		id := result.str("tool_use_id")
		unused[id] = append(unused[id], result)
	}
	var openCalls []*openCall
	var missing []*violation
	paired := map[*node]bool{}
	here := map[string]*node{}
	fromCode := false
	for _, call := range asked.ofType("tool_use") {
		id := call.str("id")
		var result *node
		if queue := unused[id]; len(queue) > 0 {
			result = queue[0]
			unused[id] = queue[1:]
			paired[result] = true
			cm.judgeResult(call, result, last)
			fromCode = fromCode || calledFromCode(call)
		}
		keepsID := cm.callID(call, result, here[id])
		if keepsID && result == nil {
			g := &openCall{call: call}
			openCalls = append(openCalls, g)
			cm.unanswered[id] = g
			missing = append(missing,
				cm.fail(call, "missing-result", "the call %s has no tool_result in the next message", excerpt(id)))
		}
		here[id] = call
		cm.calls[id] = call
	}
	for _, result := range asked.ofType("tool_result") {
		cm.misplacedResult(result, false)
	}
	for _, result := range results {
		if !paired[result] {
			cm.unpaired(result, here[result.str("tool_use_id")] != nil)
		}
	}
	cm.order(answer, paired)
	cm.addMissingResults(asked, answer, openCalls, missing)
	cm.serverCalls(asked, answer)
	if last && fromCode {
		cm.replyToCode()
	}
}

// callID judges a call's id, and reports whether it can stay. twin is an earlier
// call of the same turn with that id, or nil.
func (cm *callMatcher) callID(call, result, twin *node) bool {
	id := call.str("id")
	var b *violation
	switch {
	case twin != nil:
		b = cm.fail(call.at("id"), "duplicate-call", "two calls in one turn have the id %s", excerpt(id))
		if result == nil && twin.tool == call.tool && cm.mending && twin.Get("input").Equal(call.Get("input")) {
			b.mend("removed the copy", call.drop)
			return false
		}
	case !ident.Valid(id):
		b = cm.fail(call.at("id"), "call-id", "a call's id must be letters, digits, '_' or '-', not %s", excerpt(id))
	case cm.calls[id] != nil:
		// The API has been seen to accept this, so a missing result is a fault of its own.
		b = cm.warn(call.at("id"), "duplicate-call", "an earlier turn has a call with the id %s", excerpt(id))
		if result == nil {
			return true
		}
	default:
		return true
	}
	b.mend("gave it a new id", func() {
		fresh := jsontree.NewString(cm.freshID(cmp.Or(ident.Nearest(id), "toolu")))
		call.Set("id", fresh)
		if result != nil {
			result.Set("tool_use_id", fresh.Clone())
		}
	})
	return false
}

func (cm *callMatcher) freshID(base string) string {
	id := base
	for cm.ids[id] > 0 {
		cm.ids[base]++
		id = base + "_" + strconv.Itoa(cm.ids[base])
	}
	cm.ids[id] = 1
	return id
}

// unpaired judges a result that no call of the turn before is waiting for.
func (cm *callMatcher) unpaired(result *node, answeredHere bool) {
	switch id := result.str("tool_use_id"); {
	case cm.running[id]:
		cm.judgeResult(cm.calls[id], result, false)
	case answeredHere:
		result.tool = cm.calls[id].tool
		cm.fail(result, "duplicate-result", "the call %s already has a result", excerpt(id)).mend(
			"kept it as a document", func() { keepAsDocument(result) })
	case cm.continuesThread() && cm.calls[id] == nil:
		return // it may be a late result for a call that only the API has
	default:
		cm.misplacedResult(result, true)
	}
}

// misplacedResult reports a result that is not where its call needs it.
func (cm *callMatcher) misplacedResult(result *node, fromUser bool) {
	id := result.str("tool_use_id")
	why := "the message before has no call " + excerpt(id)
	if !fromUser {
		why = "a tool_result belongs in a user message"
	} else if strings.HasPrefix(id, "srvtoolu_") {
		why = "the call " + excerpt(id) + " is the server's to answer"
	}
	if call := cm.calls[id]; call != nil {
		result.tool = call.tool
	}
	b := cm.fail(result, "orphan-result", "%s", why)
	if g := cm.unanswered[id]; g != nil && g.misplacedResult == nil {
		g.misplacedResult = result
		b.mend("moved it to its call", func() {})
	} else if fromUser {
		b.mend("kept it as a document", func() { keepAsDocument(result) })
	}
}

// keepAsDocument takes a result out of its message and leaves its content at the end.
func keepAsDocument(result *node) {
	message := result.parent.Value
	for _, block := range result.blocks("content").Items {
		if !block.Is(jsontree.Missing) {
			message.Items = append(message.Items, outsideResult(block, result)...)
		}
	}
	result.drop()
}

// order judges where the results of a turn's calls stand.
func (cm *callMatcher) order(answer *mergedTurn, paired map[*node]bool) {
	var b *violation
	other := false
	for _, block := range answer.blocks {
		if paired[block] && other {
			b = cm.fail(block, "results-first", "results must come before everything else in the turn")
			break
		}
		other = other || block.str("type") != "tool_result"
	}
	i := slices.IndexFunc(answer.blocks, func(s *node) bool { return paired[s] && s.parent.parent != answer.messages[0] })
	if b == nil && i >= 0 {
		b = cm.warn(answer.blocks[i], "results-split",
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
		answer.messages[0].restoreWith(append(results, others...))
	})
	b.late = true
}

// restoreWith gives a message new content, even if a mend has marked it for removal.
func (s *node) restoreWith(blocks []*jsontree.Value) {
	s.Kind = jsontree.Object
	s.Set("content", jsontree.NewArray(blocks...))
}

// addMissingResults offers the mend for a turn's missing results.
func (cm *callMatcher) addMissingResults(asked, answer *mergedTurn, openCalls []*openCall, missing []*violation) {
	if len(openCalls) == 0 {
		return
	}
	for _, b := range missing {
		b.mend("added an error result that says so", func() {})
	}
	missing[0].late = true
	missing[0].fix = func() {
		var results []*jsontree.Value
		for i, g := range openCalls {
			result := stringsObject("type", "tool_result", "tool_use_id", g.call.str("id"), "content", lostResult)
			result.Set("is_error", jsontree.NewBool(true))
			if g.misplacedResult != nil {
				result = g.misplacedResult.take()
				missing[i].did = "moved its result there"
			}
			results = append(results, result)
		}
		if len(answer.messages) == 0 {
			list := asked.messages[0].parent
			list.Items = append(list.Items, stringsObject("role", "user").Set("content", jsontree.NewArray(results...)))
			return
		}
		blocks := answer.messages[0].blocks("content").Items
		end := 0
		for end < len(blocks) && blocks[end].Get("type").Str() == "tool_result" {
			end++
		}
		answer.messages[0].restoreWith(slices.Insert(blocks, end, results...))
	}
}
