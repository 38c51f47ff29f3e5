// Package mutants shows that each safety rule is needed, and that a test guards it. It holds only tests.
//
// Each file in testdata is a patch that takes one rule out of the product and names the tests that must then fail.
// The patch is applied through go test -overlay, so the tree is never changed and the product has no switch for it.
//
//	go test -tags mutants ./test/mutants                      # all of them
//	go test -tags mutants ./test/mutants -run /usage-settled  # one
//
// Without the tag, the only test checks that every patch still applies.
package mutants
