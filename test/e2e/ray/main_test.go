//go:build e2e

package ray_test

import (
	"flag"
	"log"
	"testing"
)

// TestMain runs three clusters at once unless told otherwise: they mostly wait, and more would starve Ray's start.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "3"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
