// Package interop holds the tests that need heavy libraries: an independent OpenAPI
// validator and a browser driver. It is a module of its own, so that those libraries
// reach no user of toolcrib.
package interop
