// Package crashtest holds the tests that kill, race and starve the real binary.
package crashtest
