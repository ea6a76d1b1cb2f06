// Package heap tunes the garbage collector when it is imported. It has few imports of its
// own, so that it starts before the libraries that allocate much as they start.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default, Go collects garbage whenever the heap has doubled. With our small heap
// that takes a quarter of a command's start, and a fifth of a busy gateway's time.
// So the heap may always reach minHeap first.
const (
	minHeap        = 20 << 20
	usualGCPercent = 100
	maxGCPercent   = 400 // puts the first collection at 16 MB, not 4
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(maxGCPercent)
		adjustAfterCollection(maxGCPercent)
	}
}

// adjustAfterCollection fits the percentage to the live heap after each collection.
// It stops once a command has chosen another percentage than the last.
func adjustAfterCollection(last int) {
	runtime.AddCleanup(new([64]byte), func(last int) {
		next := min(max(percentForMinHeap(), usualGCPercent), maxGCPercent)
		if current := debug.SetGCPercent(next); current != last {
			debug.SetGCPercent(current)
			return
		}
		adjustAfterCollection(next)
	}, last)
}

// percentForMinHeap returns the percentage that puts the next collection at minHeap.
// Go applies it to the live heap, the stacks and the globals together.
func percentForMinHeap() int {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/stack:bytes"},
		{Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	live := float64(samples[0].Value.Uint64())
	roots := float64(samples[1].Value.Uint64() + samples[2].Value.Uint64())
	return int(100 * (minHeap - live) / (live + roots))
}
