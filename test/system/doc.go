// Package system runs the real services and the simulator together, on virtual time and under seeded faults,
// and checks the promises of docs/reliability.md against the simulator's own truth. It holds only tests.
//
// A seed fixes the config, the work, the faults and the ids that the services draw. It does not fix the order in which
// goroutines that are ready at one instant run, so a failing seed may need -count to fail again.
package system
