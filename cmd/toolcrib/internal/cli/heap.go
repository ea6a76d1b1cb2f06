package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	usualGCPercent = 100
	startGCPercent = 400 // puts the first collection at 16 MB, not 4
)

func init() { delayCollection() }

// delayCollection lets a command start without collecting garbage, which would take
// a quarter of that time and free little. After the first collection all is as usual.
func delayCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(startGCPercent)
	runtime.AddCleanup(new([64]byte), func(int) {
		if current := debug.SetGCPercent(usualGCPercent); current != startGCPercent {
			debug.SetGCPercent(current) // a command has chosen its own
		}
	}, 0)
}
