//go:build !race

package system

const defaultSeeds = 200
