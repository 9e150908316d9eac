// Package canary judges a new version by comparing its requests with the stable's.
//
// A Probe says what to ask Prometheus, a Meter turns the answers into the counts of
// one interval, and a Judge turns those into the outcome of each step. None of them
// does I/O or reads a clock. docs/canaries.md gives the rules and what they achieve.
package canary
