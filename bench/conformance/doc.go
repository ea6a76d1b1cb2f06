// Package conformance tests toolcrib against independent implementations. It is
// in this module so that their dependencies reach no user of the library.
package conformance
