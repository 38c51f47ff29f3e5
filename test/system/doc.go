// Package system runs the real services and the simulator together, on virtual time and under seeded faults,
// and checks the promises of docs/reliability.md against the simulator's own truth. It holds only tests.
//
// A seed fixes the config, the work and the faults. It does not fix the order in which goroutines run, nor the ids
// that the services draw, so a failing seed may need -count to fail again.
package system
