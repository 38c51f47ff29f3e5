//go:build race

package system

// defaultSeeds is few, since the race detector makes each about ten times slower.
const defaultSeeds = 2
