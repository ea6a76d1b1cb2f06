package openapi

import (
	"errors"
	"fmt"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// References let a small document stand for a vast one, so the work is counted as it is done.
const (
	// maxOperation bounds the schemas that one operation draws on, before read-only properties are dropped.
	maxOperation = 8 << 20
	// maxSchemas bounds those of all chosen operations, each of which gets a copy.
	maxSchemas = 64 << 20
	// maxSteps bounds the references, parameters and properties that are looked at.
	maxSteps = 20_000_000
)

var (
	errLargeOperation = fmt.Errorf("its schemas come to more than %d MiB", maxOperation>>20)
	errLargeDocument  = fmt.Errorf("the operations' schemas come to more than %d MiB; choose fewer operations by tag or id", maxSchemas>>20)
	errManySteps      = errors.New("its references lead to more than 20 million parts; choose fewer operations by tag or id")
)

// A budget is what has been spent on one document.
type budget struct {
	copied, steps int
	sizes         map[*jsontree.Value]int
}

// size returns the length of v as JSON.
func (b *budget) size(v *jsontree.Value) int {
	if v != nil && b.sizes[v] == 0 {
		b.sizes[v] = len(v.Bytes())
	}
	return b.sizes[v]
}

// spend counts n steps.
func (b *budget) spend(n int) { b.steps += n }

// exhausted reports whether there have been too many steps. The document is then
// refused, so the function that asks may stop and return anything.
func (b *budget) exhausted() bool { return b.steps > maxSteps }

func (b *budget) exceeded() error {
	switch {
	case b.copied > maxSchemas:
		return errLargeDocument
	case b.exhausted():
		return errManySteps
	}
	return nil
}
