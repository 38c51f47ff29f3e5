package config

import (
	"math"
	"strings"

	"github.com/tickscale/tickscale/internal/quantity"
)

// quantity reads a Kubernetes quantity, in text or as a bare number.
func (f field) quantity() float64 {
	if !f.present() || f.isNumber() {
		return f.number(maxAmount)
	}
	n, err := quantity.Kubernetes.Parse(strings.TrimSpace(f.text()))
	if err != nil {
		f.failf("%s is not a Kubernetes quantity: write a number with an optional suffix, such as 500m, 2G or 2Gi",
			quote(f.written()))
	}
	return f.within(n, maxAmount)
}

// wholeQuantity rounds up, as Ray and the operator both do.
func (f field) wholeQuantity() float64 { return math.Ceil(f.quantity()) }

func (f field) memoryQuantity() float64 {
	bytes := f.wholeQuantity()
	if amount, milli := strings.CutSuffix(f.written(), "m"); milli && bytes < 1<<20 {
		f.warnf("m means thousandths, so this is %s B: write %sMi", formatNumber(bytes), amount)
	}
	return bytes
}
