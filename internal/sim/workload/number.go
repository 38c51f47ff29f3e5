package workload

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tickscale/tickscale/internal/quantity"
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
		if c.notation() == nil {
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

func (c column) isMemory() bool { return strings.HasSuffix(c.key, "memory") }

// hasUnit says whether the column's own unit is one that its numbers may have.
func (c column) hasUnit() bool { return c.notation() != nil && c.notation().Has(c.unit) }

// notation returns how a column's numbers are written, or nil if it holds no numbers.
func (c column) notation() *quantity.Notation {
	switch c.role {
	case arrival, duration, began, ended:
		return quantity.Seconds
	case resource, gpuShare:
		if c.isMemory() {
			return quantity.Bytes
		}
		return quantity.Cores
	case count:
		return quantity.Count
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
	number, err := s.plainNumber(ungroup.Replace(m[1]), m[2])
	if err != nil {
		return 0, err
	}
	unit := cmp.Or(m[3], c.unit)
	value, err := c.notation().Parse(number + " " + unit)
	switch {
	case errors.Is(err, quantity.ErrUnit):
		return 0, fmt.Errorf("has the unknown unit %q", m[3])
	case err != nil:
		return 0, errNoNumber
	case c.isMemory() && unit == "" && value > 0 && value < 1<<22:
		return 0, errors.New("would be a few bytes; give a unit, as in 16GiB, or name the column memory_gib")
	}
	return value, nil
}

// plainNumber rewrites a number without thousands separators, and with a point as its decimal mark.
func (s style) plainNumber(digits, exponent string) (string, error) {
	mark, sure := decimalMarkOf(digits)
	if !sure && exponent != "" {
		mark = digits[strings.IndexAny(digits, ".,")]
	} else if !sure {
		if mark = s.decimalMark; mark == 0 {
			return "", errors.New("could have a decimal mark or a thousands separator; drop the separator, or add a 0 to the decimals")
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
	if !wellGrouped.MatchString(plain) {
		return "", errNoNumber
	}
	return strings.ReplaceAll(plain, "_", "") + exponent, nil
}
