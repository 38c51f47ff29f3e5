package status

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration writes a span in its two largest units, such as "1h5m" or "40s".
func Duration(span time.Duration) string {
	seconds := int64(max(0, span).Round(time.Second) / time.Second)
	pair := func(large int64, largeUnit string, small int64, smallUnit string) string {
		if small == 0 {
			return fmt.Sprintf("%d%s", large, largeUnit)
		}
		return fmt.Sprintf("%d%s%d%s", large, largeUnit, small, smallUnit)
	}
	switch {
	case seconds >= 86400:
		return pair(seconds/86400, "d", seconds%86400/3600, "h")
	case seconds >= 3600:
		return pair(seconds/3600, "h", seconds%3600/60, "m")
	case seconds >= 60:
		return pair(seconds/60, "m", seconds%60, "s")
	default:
		return fmt.Sprintf("%ds", seconds)
	}
}

// Money writes a price with two decimals, or four for one that is small enough to need them.
func Money(price float64) string {
	if price < 1 && math.Abs(price-roundTo(price, 100)) > 1e-9 {
		return strings.TrimSuffix(strconv.FormatFloat(price, 'f', 4, 64), "0")
	}
	return strconv.FormatFloat(price, 'f', 2, 64)
}

// Plural writes a count with its noun.
func Plural[N int | int64](count N, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// Words turns an enum's name, such as STOCK_OUT, into lower-case words.
func Words(value fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(value.String()), "_", " ")
}

// List joins the first few items, and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// FreeShares lists what is left of each device, given the used shares.
func FreeShares(used []float64) string {
	free := make([]string, len(used))
	for i, share := range used {
		free[i] = strconv.FormatFloat(RoundAmount(1-share), 'f', -1, 64)
	}
	return List(free, 16)
}
