package search

import (
	"math/bits"
	"math/rand/v2"
)

// A table is a map that only grows, with keys that are never zero. Building an
// index is mostly look-ups, and here each costs one miss of the processor's cache
// where a map costs two or three.
type table[V any] struct {
	slots []slot[V] // a power of two, at most half of them used
	used  int
	seed  uint64 // so that no list of tools can be made to collide
}

type slot[V any] struct {
	key   uint64
	value V
}

func newTable[V any](size int) table[V] {
	return table[V]{slots: make([]slot[V], 2<<bits.Len(uint(size))), seed: rand.Uint64() | 1}
}

// find returns the slot that has the key, or else an empty one.
func (t *table[V]) find(key uint64) *slot[V] {
	high, low := bits.Mul64(key^t.seed, 0x9e3779b97f4a7c15)
	for i := high ^ low; ; i++ {
		if s := &t.slots[i&uint64(len(t.slots)-1)]; s.key == key || s.key == 0 {
			return s
		}
	}
}

func (t *table[V]) get(key uint64) (V, bool) {
	s := t.find(key)
	return s.value, s.key != 0
}

func (t *table[V]) set(key uint64, value V) {
	s := t.find(key)
	if s.key == 0 {
		t.used++
	}
	if *s = (slot[V]{key, value}); 2*t.used > len(t.slots) {
		old := t.slots
		t.slots = make([]slot[V], 2*len(old))
		for _, s := range old {
			if s.key != 0 {
				*t.find(s.key) = s
			}
		}
	}
}
