package workload

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// style is how a file writes numbers and dates, as far as its plain values show.
type style struct {
	decimalMark byte // 0 if it cannot be told
	dayFirst    bool
	monthFirst  bool
}

func styleOf(t *table, columns []column) style {
	var s style
	marks := map[byte]bool{}
	for _, c := range columns {
		if c.units() == nil {
			continue
		}
		for _, r := range t.rows {
			if m := numberWithUnit.FindStringSubmatch(r.cell(c.index)); m != nil {
				if mark, sure := decimalMarkOf(ungroup.Replace(m[1])); sure && mark != 0 {
					marks[mark] = true
				}
			}
			s.noteDate(r.cell(c.index))
		}
	}
	switch {
	case marks[','] && !marks['.']:
		s.decimalMark = ','
	case !marks[','] && (marks['.'] || t.delimiter == ','):
		s.decimalMark = '.'
	}
	return s
}

var (
	numberWithUnit = regexp.MustCompile(`^\+?([\d.,](?:[\d.,]|[ '’\x{a0}\x{202f}]\d{3})*)([eE][-+]?\d+)?[\s\p{Zs}]*([A-Za-z]*)$`)
	ungroup        = strings.NewReplacer(" ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	couldBeGrouped = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	wellGrouped    = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(_\d{2,3})*_\d{3})(\.\d*)?$`)
)

// decimalMarkOf tells which mark is the decimal one by a number's digits. For 1,000 or 1.000 it is not sure.
func decimalMarkOf(digits string) (mark byte, sure bool) {
	last := strings.LastIndexAny(digits, ".,")
	switch {
	case last < 0:
		return 0, true
	case couldBeGrouped.MatchString(digits):
		return 0, false
	case strings.Count(digits, digits[last:last+1]) > 1:
		return '.' + ',' - digits[last], true
	}
	return digits[last], true
}

var (
	secondsIn = map[string]float64{
		"": 1, "ms": 1e-3, "s": 1, "sec": 1, "secs": 1, "second": 1, "seconds": 1, "utc": 1,
		"m": 60, "min": 60, "mins": 60, "minute": 60, "minutes": 60,
		"h": 3600, "hr": 3600, "hrs": 3600, "hour": 3600, "hours": 3600, "d": 86400, "day": 86400, "days": 86400,
	}
	bytesIn = map[string]float64{
		"": 1, "b": 1, "bytes": 1, "k": 1e3, "kb": 1e3, "m": 1e6, "mb": 1e6, "g": 1e9, "gb": 1e9, "t": 1e12, "tb": 1e12,
		"ki": 1 << 10, "kib": 1 << 10, "mi": 1 << 20, "mib": 1 << 20, "gi": 1 << 30, "gib": 1 << 30, "ti": 1 << 40, "tib": 1 << 40,
	}
	wholesIn = map[string]float64{"": 1, "cores": 1, "m": 1e-3, "milli": 1e-3}
	noUnit   = map[string]float64{"": 1}
)

func (c column) isMemory() bool { return strings.HasSuffix(c.key, "memory") }

// units returns the units that a column's numbers may have, or nil if it holds no numbers.
func (c column) units() map[string]float64 {
	switch c.role {
	case arrival, duration, began, ended:
		return secondsIn
	case resource, gpuShare:
		if c.isMemory() {
			return bytesIn
		}
		return wholesIn
	case count:
		return noUnit
	default:
		return nil
	}
}

var errNoNumber = errors.New("is not a number")

// quantity reads a number in its own unit, or else in its column's.
func (s style) quantity(text string, c column) (float64, error) {
	m := numberWithUnit.FindStringSubmatch(text)
	if m == nil {
		if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "−") {
			return 0, errors.New("is negative")
		}
		return 0, errNoNumber
	}
	value, err := s.number(ungroup.Replace(m[1]), m[2])
	if err != nil {
		return 0, err
	}
	unit := strings.ToLower(m[3])
	if unit == "" {
		unit = c.unit
	}
	scale, fits := c.units()[unit]
	switch {
	case !fits:
		return 0, fmt.Errorf("has the unknown unit %q", m[3])
	case c.isMemory() && unit == "" && value > 0 && value < 1<<22:
		return 0, errors.New("would be a few bytes; give a unit, as in 16GiB, or name the column memory_gib")
	case scale < 1:
		return value / math.Round(1/scale), nil // 460 / 1000 is the nearest float to 0.46, and 460 * 0.001 may not be
	}
	return value * scale, nil
}

func (s style) number(digits, exponent string) (float64, error) {
	mark, sure := decimalMarkOf(digits)
	if !sure && exponent != "" {
		mark = digits[strings.IndexAny(digits, ".,")]
	} else if !sure {
		if mark = s.decimalMark; mark == 0 {
			return 0, errors.New("could have a decimal mark or a thousands separator; drop the separator, or add a 0 to the decimals")
		}
	}
	plain := strings.Map(func(r rune) rune {
		switch r {
		case rune(mark):
			return '.'
		case '.', ',':
			return '_'
		}
		return r
	}, digits)
	value, err := strconv.ParseFloat(strings.ReplaceAll(plain, "_", "")+exponent, 64)
	if err != nil || !wellGrouped.MatchString(plain) {
		return 0, errNoNumber
	}
	return value, nil
}
