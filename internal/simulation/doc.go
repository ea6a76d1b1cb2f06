// Package simulation holds a test that uses the real binary as a team would on a
// bad day: many callers, stateful servers, clients that give up and retry, reloads,
// kills and store outages. Every effect goes into a ledger outside toolcrib, against
// which the clients' answers and the audit trail are checked.
//
// The seed fixes the tasks and the faults. How they interleave is up to the machine.
package simulation
