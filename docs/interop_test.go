//go:build interop

package docs_test

import (
	"slices"
	"testing"
)

func TestInteropSnippets(t *testing.T) {
	playPages(t, func(name string) bool { return slices.Contains(interopPages, name) })
}
