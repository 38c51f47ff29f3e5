//go:build !race

package system

const defaultSeeds = 64
