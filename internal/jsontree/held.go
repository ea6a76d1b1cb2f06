package jsontree

import "bytes"

// A Holder lets the type that embeds it hand a tree to another package, which then
// need not parse the same JSON again. It adds no exported name to that type.
type Holder struct {
	data []byte
	tree *Value
}

// Hold returns the Holder of data and its tree. Neither may change afterwards.
func Hold(data []byte, tree *Value) Holder { return Holder{data: data, tree: tree} }

func (h *Holder) held() *Holder { return h }

// An Owner embeds a [Holder].
type Owner interface {
	held() *Holder
}

// ParseHeld is like [Parse], but returns the owner's tree if that is of the same data.
// The caller must not change it.
func ParseHeld(owner Owner, data []byte) (*Value, error) {
	if h := owner.held(); h.tree != nil && bytes.Equal(h.data, data) {
		return h.tree, nil
	}
	return Parse(data)
}
