package render

import (
	"math"
	"strconv"
)

// Number writes a number with as many digits as it needs, and with an exponent only if it is huge.
func Number(n float64) string {
	if math.Abs(n) >= 1e18 {
		return strconv.FormatFloat(n, 'g', -1, 64)
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}
