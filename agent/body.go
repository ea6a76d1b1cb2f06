package agent

import (
	"bytes"
	"slices"
)

// A body is a request's bytes, made of parts that never change. A run's next
// request starts with the same parts, so only what follows them is copied.
type body struct {
	data  []byte
	parts [][]byte // those in data
	n     int      // how many of them this request has so far
	size  int      // and their bytes
}

// restart begins the next request.
func (b *body) restart() { b.n, b.size = 0, 0 }

func (b *body) add(parts ...[]byte) {
	for _, part := range parts {
		// Equal returns at once for the same memory.
		if b.n == len(b.parts) || !bytes.Equal(b.parts[b.n], part) {
			if b.data = b.data[:b.size]; b.size+len(part) > cap(b.data) {
				b.data = slices.Grow(b.data, b.size+len(part)+4096) // later requests of the run are longer
			}
			b.data, b.parts = append(b.data, part...), append(b.parts[:b.n], part)
		}
		b.n, b.size = b.n+1, b.size+len(part)
	}
}

func (b *body) bytes() []byte { return b.data[:b.size] }
