// Package punctual knows the handlers of our own that are sure to return when their context
// ends. A Crib runs these on their caller's goroutine, since it never has to leave one behind.
// Past that end they wait for nothing but what the rest of the call's path does: the store,
// and the caller's own callbacks.
//
// A handler is known by its code and not by its tool, because anyone may copy a tool
// and wrap its handler.
package punctual

import (
	"reflect"
	"sync"
)

var known sync.Map // its keys are addresses of code

// Add declares a function punctual, and with a method value that method of every receiver.
func Add[Handler any](handler Handler) { known.Store(codeOf(handler), true) }

// Is reports whether a function has been added.
func Is[Handler any](handler Handler) bool {
	_, ok := known.Load(codeOf(handler))
	return ok
}

func codeOf[Handler any](handler Handler) uintptr { return reflect.ValueOf(handler).Pointer() }
