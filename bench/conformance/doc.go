// Package conformance tests toolcrib with an independent OpenAPI validator and a
// browser driver. It is in this module so that they reach no user of the library.
package conformance
