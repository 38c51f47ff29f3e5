// Package resources says what fits on a node: exact amounts, label selectors, and room device by device.
//
// Amounts are whole ten-thousandths, so thirty requests of 0.1 CPU fill 3 CPUs exactly. GPUs and their kin are
// single devices: a fraction must fit on one, and a whole number takes untouched ones. Nothing here does I/O,
// and no input causes a panic.
package resources

import (
	"math"
	"strconv"
	"strings"
)

// Amount is a quantity of one resource on one node, in ten-thousandths.
// A sum of memory over a cluster overflows it; add those as floats.
type Amount int64

const (
	// Unit is the amount 1: one CPU, one device or one byte.
	Unit Amount = 10_000
	// MaxAmount is the largest quantity of a resource that a node or a request may have.
	MaxAmount = 5e14
	// MaxDevices is the largest number of devices of one resource that a node may have.
	MaxDevices = 1024
)

// FromFloat rounds a quantity to an Amount. It clamps to the range from 0 to MaxAmount, and NaN gives 0.
func FromFloat(quantity float64) Amount {
	if !(quantity > 0) {
		return 0
	}
	// Scaling the whole part as an integer keeps terabytes exact.
	whole, fraction := math.Modf(min(quantity, MaxAmount))
	return Amount(whole)*Unit + Amount(math.RoundToEven(fraction*float64(Unit)))
}

// Float returns the quantity that the amount stands for.
func (a Amount) Float() float64 {
	if a < 1<<53 {
		return float64(a) / float64(Unit)
	}
	return float64(a/Unit) + float64(a%Unit)/float64(Unit)
}

func (a Amount) String() string { return strconv.FormatFloat(a.Float(), 'f', -1, 64) }

// IsDevice says whether a resource comes as single devices.
func IsDevice(name string) bool {
	switch name {
	case "GPU", "TPU", "neuron_cores", "NPU", "HPU":
		return true
	}
	return false
}

// IsImplicit says whether every node has 1 of a resource without declaring it.
func IsImplicit(name string) bool {
	return strings.HasPrefix(name, "node:__internal_implicit_resource_")
}
