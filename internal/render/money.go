package render

import (
	"math"
	"strconv"
	"strings"
)

// No format names a currency, since the config does not.

// Money writes a price with two decimals, or four for one that is small enough to need them.
func Money(price float64) string {
	if price < 1 && math.Abs(price-math.Round(price*100)/100) > 1e-9 {
		return strings.TrimSuffix(strconv.FormatFloat(price, 'f', 4, 64), "0")
	}
	return strconv.FormatFloat(price, 'f', 2, 64)
}

// ExactMoney is Money for a price that is compared with others: it keeps up to four decimals below 100.
func ExactMoney(perHour float64) string {
	if cents := math.Round(perHour * 100); math.Abs(perHour*100-cents) < 1e-4 || perHour >= 100 {
		return strconv.FormatFloat(perHour, 'f', 2, 64)
	}
	return strconv.FormatFloat(math.Round(perHour*1e4)/1e4, 'f', -1, 64)
}

// Total writes a sum over time, such as a replay's cost, with two decimals and commas between the thousands.
func Total(amount float64) string { return groupThousands(strconv.FormatFloat(amount, 'f', 2, 64)) }

// MoneyRange writes the least and the most of some prices, or one price if they look the same.
func MoneyRange(least, most float64) string {
	if Money(least) == Money(most) {
		return Money(least)
	}
	return Money(least) + "-" + Money(most)
}
