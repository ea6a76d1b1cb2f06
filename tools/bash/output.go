package bash

import (
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib"
)

// An outputBuffer keeps the start and the end of a command's output, which tend to say
// the most. It keeps a margin beyond both cuts, so that a secret across one can be found.
type outputBuffer struct {
	limit int
	total int
	head  []byte
	tail  []byte
}

// kept is how many bytes are needed of each end.
func (o *outputBuffer) kept() int { return o.limit/2 + toolcrib.MaxSecretLength }

func (o *outputBuffer) add(b []byte) {
	o.total += len(b)
	n := min(len(b), o.kept()-len(o.head))
	o.head = append(o.head, b[:n]...)
	o.tail = append(o.tail, b[n:]...)
	if len(o.tail) > 4*o.kept() {
		o.tail = o.tail[:copy(o.tail, o.tail[len(o.tail)-o.kept():])]
	}
}

// text returns the output, without its middle if it is over the limit.
func (o *outputBuffer) text(mask func(string) string) string {
	if o.limit == 0 {
		return ""
	}
	both := string(o.head) + string(o.tail)
	if o.total <= o.limit {
		return strings.ToValidUTF8(both, "\uFFFD")
	}
	half := o.limit / 2
	margined := min(len(both), o.kept())
	// Masked with and without its margin, an end differs only where a secret lies across the cut.
	head := commonPrefix(mask(both[:half]), mask(both[:margined]))
	tail := commonSuffix(mask(both[len(both)-half:]), mask(both[len(both)-margined:]))
	return fmt.Sprintf(
		"%s\n[%d bytes of output are left out here. To see them, send the output to a file and read parts of it.]\n%s",
		strings.ToValidUTF8(head, ""), o.total-2*half, strings.ToValidUTF8(tail, ""))
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

func commonSuffix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return a[len(a)-n:]
}
