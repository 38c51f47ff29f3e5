package tree

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// numberForms holds the numbers of YAML 1.1, where a float needs a dot and its exponent a sign.
var numberForms = sync.OnceValue(func() (forms struct{ decimal, binary, octal, hex, base60 *regexp.Regexp }) {
	forms.decimal = regexp.MustCompile(`^([-+]?(0|[1-9][0-9_]*)|([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?)$`)
	forms.binary = regexp.MustCompile(`^[-+]?0b[01_]+$`)
	forms.octal = regexp.MustCompile(`^[-+]?0[0-7_]+$`)
	forms.hex = regexp.MustCompile(`^[-+]?0x[0-9a-fA-F_]+$`)
	forms.base60 = regexp.MustCompile(`^[-+]?([1-9][0-9_]*(:[0-5]?[0-9])+|[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$`)
	return forms
})

// resolve gives a scalar without quotes the type that YAML 1.1 gives it.
func (v *Value) resolve() {
	switch v.Text {
	case "", "~", "null", "Null", "NULL":
		v.Kind = Null
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		v.Kind, v.Bool = Bool, true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		v.Kind = Bool
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		v.Kind, v.Number = Float, math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		v.Kind, v.Number = Float, math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		v.Kind, v.Number = Float, math.NaN()
	default:
		v.Kind = Text
		if strings.IndexByte("+-.0123456789", v.Text[0]) >= 0 {
			v.resolveNumber()
		}
	}
}

func (v *Value) resolveNumber() {
	digits := strings.ReplaceAll(v.Text, "_", "")
	switch forms := numberForms(); {
	case forms.decimal.MatchString(v.Text):
		v.setNumber(digits, 10)
	case forms.octal.MatchString(v.Text):
		v.setNumber(digits, 8)
	case forms.binary.MatchString(v.Text), forms.hex.MatchString(v.Text):
		v.setNumber(digits, 0)
	case forms.base60.MatchString(v.Text):
		sum := 0.0
		for part := range strings.SplitSeq(strings.TrimLeft(digits, "+-"), ":") {
			n, _ := strconv.ParseFloat(part, 64)
			sum = sum*60 + n
		}
		if digits[0] == '-' {
			sum = -sum
		}
		v.setNumber(strconv.FormatFloat(sum, 'f', -1, 64), 10)
	}
}

// setNumber stores well-formed digits. A decimal beyond 64 bits becomes a float; other bases stay text.
func (v *Value) setNumber(digits string, base int) {
	if n, err := strconv.ParseInt(digits, base, 64); err == nil {
		v.Kind, v.integer, v.Number = Int, n, float64(n)
	} else if base == 10 {
		v.Kind = Float
		v.Number, _ = strconv.ParseFloat(digits, 64) // out of range gives an infinity, which callers refuse
	}
}
