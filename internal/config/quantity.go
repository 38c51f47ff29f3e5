package config

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

var errQuantity = errors.New("not a Kubernetes quantity")

// parseQuantity reads a Kubernetes quantity such as 500m, 2Gi or 1e9.
func parseQuantity(text string) (float64, error) {
	// The library works out every digit, so that 1e999999999 would take it hours.
	const maxLength, maxExponent = 64, 100
	if len(text) > maxLength || !strings.ContainsAny(text, "0123456789") {
		return 0, errQuantity
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		if exponent, _ := strconv.ParseInt(text[i+1:], 10, 64); exponent > maxExponent || exponent < -maxExponent {
			return 0, errQuantity
		}
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return 0, errQuantity
	}
	// By way of the decimal digits, since the library's own conversion is not the nearest float.
	return strconv.ParseFloat(quantity.AsDec().String(), 64)
}

// quantity reads a Kubernetes quantity, in text or as a bare number.
func (f field) quantity() float64 {
	if !f.present() || f.isNumber() {
		return f.number(maxAmount)
	}
	n, err := parseQuantity(strings.TrimSpace(f.text()))
	if err != nil {
		f.failf("%s is %v: write a number with an optional suffix, such as 500m, 2G or 2Gi", quote(f.written()), err)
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
