// Package crashtest holds the tests that kill, race and starve the real binary.
// They do not run under the race detector, which would not see into that binary.
package crashtest
