package store

import (
	"maps"
	"strings"
)

// maxLocks is the most locks of one group. PostgreSQL has room for about 6,400 in all by default.
const maxLocks = 256

// A lockSet names the locks of a transaction, each with whether it is exclusive.
//
// Locks are on names and not on rows, so they also guard a record that does not exist.
// The names form a tree, like paths with "" as the root. To lock one, a transaction also
// takes a shared lock on all above it, so an exclusive lock covers everything below.
type lockSet map[string]bool

// locksOf returns the locks under which c has the same outcome as if it ran alone.
func locksOf(c *change) lockSet {
	s := lockSet{}
	for _, condition := range c.If {
		s.add(condition.Key, false)
	}
	for _, prefix := range c.Delete {
		s.add(throughLastSlash(prefix), true)
	}
	for _, r := range c.Put {
		s.add(r.Key, true)
	}
	for len(s) > maxLocks {
		s.escalate()
	}
	return s
}

// throughLastSlash returns the lowest name that is above all keys with the prefix.
func throughLastSlash(prefix string) string {
	return prefix[:strings.LastIndexByte(prefix, '/')+1]
}

// parentOf returns the name above one that is not the root.
func parentOf(name string) string {
	return throughLastSlash(name[:len(name)-1])
}

func (s lockSet) add(name string, exclusive bool) {
	s[name] = s[name] || exclusive
	if name != "" {
		s.add(parentOf(name), false)
	}
}

// escalate replaces the locks below the name with the most children by an exclusive lock on that name.
func (s lockSet) escalate() {
	children := map[string]int{}
	for name := range s {
		if name != "" {
			children[parentOf(name)]++
		}
	}
	widest := ""
	for name, count := range children {
		if count > children[widest] {
			widest = name
		}
	}
	maps.DeleteFunc(s, func(name string, _ bool) bool { return strings.HasPrefix(name, widest) })
	s[widest] = true
}

func (s lockSet) merge(other lockSet) {
	for name, exclusive := range other {
		s[name] = s[name] || exclusive
	}
}

// conflicts reports whether the holder of other would have to wait for the holder of s.
func (s lockSet) conflicts(other lockSet) bool {
	for name, wantsExclusive := range other {
		exclusive, held := s[name]
		if held && (exclusive || wantsExclusive) {
			return true
		}
	}
	return false
}

// hasRoomFor reports whether s is sure to stay within maxLocks if other is merged into it.
func (s lockSet) hasRoomFor(other lockSet) bool {
	return len(s)+len(other) <= maxLocks
}
