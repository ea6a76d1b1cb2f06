package agent

import "bytes"

// A body joins the parts of a request, which never change once they are made. A
// run's next request starts with the same parts, so only the rest is copied.
type body struct {
	data  bytes.Buffer
	parts [][]byte // those in data
	spare [][]byte // the list before that, whose memory the next one takes
	loan  *loan    // of data, for the last request; nil before the first
}

// newParts returns an empty list for the next call of join.
func (b *body) newParts() [][]byte { return b.spare[:0] }

// join returns the parts as one slice, which is valid until the next call, or while it is on loan.
func (b *body) join(parts [][]byte) []byte {
	if b.loan != nil && !b.loan.reclaim() {
		*b = body{} // the memory stays with its reader
	}
	same := 0
	sameSize := 0
	// Equal returns at once for the same memory.
	for same < min(len(parts), len(b.parts)) && bytes.Equal(parts[same], b.parts[same]) {
		sameSize += len(parts[same])
		same++
	}
	newSize := 0
	for _, part := range parts[same:] {
		newSize += len(part)
	}
	b.data.Truncate(sameSize)
	b.data.Grow(newSize)
	for _, part := range parts[same:] {
		b.data.Write(part)
	}
	clear(b.parts) // or it would keep messages that have been dropped
	b.spare = b.parts
	b.parts = parts
	return b.data.Bytes()
}
