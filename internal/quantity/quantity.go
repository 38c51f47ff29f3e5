// Package quantity reads a number with a unit, such as 500m, 16Gi or 2 hours.
//
// A suffix means what it means where the text comes from, so each caller names a Notation. 512m is 0.512 in a
// Kubernetes manifest, 512 MB in a sheet's memory column, and an error on the command line.
package quantity

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The ways in which Parse fails.
var (
	ErrSyntax = errors.New("not a number")
	ErrUnit   = errors.New("unknown unit")
	ErrRange  = errors.New("out of range")
)

// Notation is a set of units, and the ways in which they may be written.
type Notation struct {
	units map[string]unit
	// anyCase ignores the case of a unit. The keys of units are then in lower case.
	anyCase bool
	// compact refuses a unit after a space or after an exponent.
	compact bool
	// noPlus refuses a leading +.
	noPlus bool
}

// unit multiplies by factor × 10^exponent. The power of ten is applied to the digits, before any rounding, so that
// 460m is the float nearest to 0.46 and 1.1G is a whole number.
type unit struct {
	factor   float64
	exponent int64
}

func decimal(exponent int64) unit { return unit{1, exponent} }
func times(factor float64) unit   { return unit{factor, 0} }

var pattern = regexp.MustCompile(`^([-+]?(?:\d+\.?\d*|\.\d+))(?:[eE]([-+]?\d+))?(\s*)([A-Za-z]*)$`)

// Has says whether name is a unit of the notation. The empty name always is.
func (n *Notation) Has(name string) bool {
	_, known := n.unit(name)
	return known
}

func (n *Notation) unit(name string) (unit, bool) {
	if name == "" {
		return times(1), true
	}
	if n.anyCase {
		name = strings.ToLower(name)
	}
	u, known := n.units[name]
	return u, known
}

// Parse returns the value of text, which is always finite.
func (n *Notation) Parse(text string) (float64, error) {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return 0, ErrSyntax
	}
	digits, exponent, space, name := match[1], match[2], match[3], match[4]
	if n.noPlus && digits[0] == '+' || n.compact && (space != "" || exponent != "" && name != "") {
		return 0, ErrSyntax
	}
	u, known := n.unit(name)
	if !known {
		return 0, ErrUnit
	}
	// No exponent gives 0, and one that is too long gives the limit of 32 bits, which is as far out of range.
	power, _ := strconv.ParseInt(exponent, 10, 32)
	value, err := strconv.ParseFloat(digits+"e"+strconv.FormatInt(power+u.exponent, 10), 64)
	if value *= u.factor; err != nil || math.IsInf(value, 0) {
		return 0, ErrRange
	}
	return value, nil
}
