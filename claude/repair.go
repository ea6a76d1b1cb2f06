package claude

import (
	"errors"
	"slices"

	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// One mend can uncover another: removing a block may leave its message empty.
const maxRepairPasses = 16

// Repair mends what [Check] finds, where that does not change what the request
// asks for. Each change has the rule and the path of its fault in the given body,
// and its message says what was done. A body with nothing to mend comes back as
// it is, and so does one that Repair returned. opts may be nil.
//
// The error lists the faults that remain, such as a forced tool choice on a model
// that has none; fixed then holds all the other mends. Only if the body is not
// JSON, or has over 128 MB or a million values, is fixed nil.
//
// On models that bind thinking to what came before it, the thinking blocks after
// a change are removed, since the API would refuse them.
func Repair(body []byte, opts *CheckOptions) (fixed []byte, changes Findings, err error) {
	c := newChecker(opts)
	root := c.parse(body, claudewire.MaxRepairBytes, maxValues)
	if root == nil {
		return nil, nil, c.findings().Err()
	}
	var origins map[*jsontree.Value]string
	for range maxRepairPasses {
		c.mending = true
		c.origins = origins
		c.request(root, len(body))
		mends := slices.DeleteFunc(slices.Clone(c.violations), func(b *violation) bool { return b.fix == nil })
		if len(mends) == 0 || c.listed[true] > maxFindings {
			return body, changes, c.findings().Err()
		}
		if origins == nil {
			origins = c.noteOrigins()
		}
		changes = append(changes, c.apply(mends)...)
		body = root.Bytes()
		c = newChecker(opts)
	}
	return body, changes, errors.Join(errors.New("the request is too tangled to mend"), Check(body, opts).Err())
}

// noteOrigins records paths before mends shift them.
func (c *checker) noteOrigins() map[*jsontree.Value]string {
	origins := map[*jsontree.Value]string{}
	for _, s := range slices.Concat(c.root.at("tools").items(), c.root.at("messages").items()) {
		origins[s.Value] = s.path(nil)
		for _, block := range s.at("content").items() {
			origins[block.Value] = block.path(nil)
		}
	}
	return origins
}

func (c *checker) apply(mends []*violation) (changes Findings) {
	mends = append(mends, c.unbindThinking(mends)...)
	for _, late := range []bool{false, true} {
		for _, b := range mends {
			if b.late == late {
				b.fix()
			}
		}
	}
	if len(c.renamed) > 0 {
		c.renameUses()
	}
	removeDropped(c.root.Value)
	for _, b := range mends {
		b.finding.Message += "; " + b.did
		changes = append(changes, b.finding)
	}
	return changes
}

// renameUses makes calls, references and the tool choice follow renamed tools.
func (c *checker) renameUses() {
	names := append(c.refs, c.root.at("tool_choice").at("name"))
	for _, m := range c.root.at("messages").items() {
		for _, block := range m.at("content").items() {
			if block.str("type") == "tool_use" {
				names = append(names, block.at("name"))
			}
		}
	}
	for _, name := range names {
		if valid := c.renamed[name.Str()]; valid != "" {
			name.put(jsontree.NewString(valid))
		}
	}
}

// unbindThinking returns mends that remove the thinking after the first change.
func (c *checker) unbindThinking(mends []*violation) (removals []*violation) {
	binding := c.root.Get("thinking").Get("block_binding").Get("prefix_mismatch_behavior")
	if !c.model.PrefixCheck || binding.Str() == "drop_block" {
		return nil
	}
	var first []int
	atFault := map[*jsontree.Value]bool{}
	for _, b := range mends {
		at := b.where.position()
		changesPrompt := at != nil && !b.keepsThinking
		if changesPrompt && (first == nil || slices.Compare(at, first) < 0) {
			first = at
		}
		atFault[b.where.Value] = true
	}
	if first == nil {
		return nil
	}
	for _, m := range c.root.at("messages").items() {
		for _, block := range m.at("content").items() {
			if isThinking(block.str("type")) && !atFault[block.Value] && slices.Compare(block.position(), first) > 0 {
				removals = append(removals,
					c.fail(block, "thinking-prefix",
						"%s binds thinking to what came before it, which has changed", c.model.ID).remove())
			}
		}
	}
	return removals
}

// position orders the places of the prompt: empty for the tools and the system
// prompt, then the indexes of message and block. It is nil outside the prompt.
func (s *node) position() []int {
	indexes := []int{}
	for ; s.parent != nil && s.parent.parent != nil; s = s.parent {
		if s.parent.Is(jsontree.Array) {
			indexes = append(indexes, s.index)
		}
	}
	switch s.key {
	case "tools", "system":
		return []int{}
	case "messages":
		slices.Reverse(indexes)
		return indexes
	}
	return nil
}
