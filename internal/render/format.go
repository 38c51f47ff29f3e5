package render

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Number writes a number with as many digits as it needs, and with an exponent only if it is huge.
func Number(n float64) string {
	if math.Abs(n) >= 1e18 {
		return strconv.FormatFloat(n, 'g', -1, 64)
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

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

// Seconds is Duration for a measured time, which keeps its tenths below ten seconds.
func Seconds(seconds float64) string {
	if seconds > 0 && seconds < 10 {
		return Number(math.Round(seconds*10)/10) + "s"
	}
	return Duration(time.Duration(math.Round(seconds)) * time.Second)
}

// Plural writes a count with its noun.
func Plural[N int | int64](count N, noun string) string {
	return strconv.FormatInt(int64(count), 10) + " " + nounFor(int64(count), noun)
}

// GroupedPlural is Plural with commas between the thousands.
func GroupedPlural(count int64, noun string) string {
	return Grouped(count) + " " + nounFor(count, noun)
}

func nounFor(count int64, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// Grouped writes a count with commas between the thousands.
func Grouped(count int64) string { return groupThousands(strconv.FormatInt(count, 10)) }

// groupThousands puts commas between the thousands of a number that is not negative.
func groupThousands(number string) string {
	digits, _, _ := strings.Cut(number, ".")
	for at := len(digits) - 3; at > 0; at -= 3 {
		number = number[:at] + "," + number[at:]
	}
	return number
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

// Time writes a moment to the second, in UTC.
func Time(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
