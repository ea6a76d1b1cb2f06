//go:build !linux

package sandbox

import (
	"fmt"
	"runtime"
)

// Start fails, since the sandbox is built on Linux's namespaces.
func Start(Spec) (*Box, error) {
	return nil, fmt.Errorf("%w: it needs Linux, and this is %s", ErrUnavailable, runtime.GOOS)
}
