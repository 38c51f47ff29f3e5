package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tickscale/tickscale/internal/config/tree"
	"github.com/tickscale/tickscale/internal/quantity"
)

// field is a place in a document. An absent one has the line of its nearest ancestor that is present.
// Its readers return the zero value for an absent field, and record an error for one of the wrong type.
type field struct {
	reader   *reader
	value    *tree.Value
	key      string
	path     string
	line     int
	fileLine func(int) int
}

func (f field) present() bool { return f.value != nil }

// given is true for a field that is present and not null.
func (f field) given() bool { return f.present() && f.value.Kind != tree.Null }

func (f field) is(kind tree.Kind) bool { return f.present() && f.value.Kind == kind }

func (f field) isNumber() bool { return f.is(tree.Int) || f.is(tree.Float) }

// isTrue refuses nothing, for keys that Ray does not read.
func (f field) isTrue() bool { return f.is(tree.Bool) && f.value.Bool }

// filled is true for a list or a map with something in it.
func (f field) filled() bool { return f.present() && len(f.value.Items)+len(f.value.Entries) > 0 }

// written returns a scalar as it stands in the file, whatever its type.
func (f field) written() string {
	if !f.given() {
		return ""
	}
	return f.value.Text
}

func (f field) failf(format string, args ...any) { f.reader.fail(f.line, f.message(format, args...)) }

func (f field) warnf(format string, args ...any) { f.reader.warn(f.line, f.message(format, args...)) }

func (f field) message(format string, args ...any) string {
	if f.path == "" {
		return fmt.Sprintf(format, args...)
	}
	return f.path + ": " + fmt.Sprintf(format, args...)
}

// get follows keys down from a map. Null counts as an empty map.
func (f field) get(keys ...string) field {
	for _, key := range keys {
		f.expectCollection(tree.Map)
		entry, _ := f.value.Lookup(key)
		entry.Key = key
		f = f.child(entry)
	}
	return f
}

func (f field) child(entry tree.Entry) field {
	name := entry.Key
	if name == "" || len(name) > maxQuotedLength || strings.ContainsFunc(name, unicode.IsControl) {
		name = quote(name)
	}
	if f.path != "" {
		name = f.path + "." + name
	}
	f.value, f.key, f.path = entry.Value, entry.Key, name
	if f.present() {
		f.line = f.fileLine(entry.Line)
	}
	return f
}

// entries returns a map's values, in the order written.
func (f field) entries() []field {
	if !f.expectCollection(tree.Map) {
		return nil
	}
	fields := make([]field, len(f.value.Entries))
	for i, entry := range f.value.Entries {
		fields[i] = f.child(entry)
	}
	return fields
}

func (f field) items() []field {
	if !f.expectCollection(tree.List) {
		return nil
	}
	fields := make([]field, len(f.value.Items))
	for i, item := range f.value.Items {
		fields[i] = field{f.reader, item, f.key, f.path + "[" + strconv.Itoa(i) + "]", f.fileLine(item.Line), f.fileLine}
	}
	return fields
}

// atMost refuses a list or a map that is longer than the limit.
func (f field) atMost(limit int) field {
	if f.present() && len(f.value.Items)+len(f.value.Entries) > limit {
		f.failf("has more than the limit of %d entries", limit)
		f.value = nil
	}
	return f
}

// required refuses a field that is absent or null. The hint says what to write.
func (f field) required(hint string) field {
	if !f.present() {
		f.failf("is missing: %s", hint)
	} else if !f.given() {
		f.failf("has no value: %s", hint)
	}
	return f
}

func (f field) expectCollection(kind tree.Kind) bool {
	return f.given() && f.expect(kind)
}

func (f field) expect(kind tree.Kind) bool {
	if f.present() && !f.is(kind) {
		f.failf("must be %s, but is %s", kindName(kind), kindName(f.value.Kind))
	}
	return f.is(kind)
}

func kindName(kind tree.Kind) string {
	return [...]string{
		tree.Null: "empty", tree.Bool: "true or false", tree.Int: "a number", tree.Float: "a number",
		tree.Text: "text", tree.List: "a list", tree.Map: "a map",
	}[kind]
}

func (f field) text() string {
	if f.isNumber() || f.is(tree.Bool) {
		f.failf("must be text: put it in quotes")
	}
	if !f.expect(tree.Text) {
		return ""
	}
	return f.value.Text
}

// name reads text that is short enough for the API.
func (f field) name() string {
	text := f.text()
	if len(text) > maxName {
		f.failf("is longer than the limit of %d bytes", maxName)
	}
	return text
}

// keyName returns the field's own key, which is a name that the user chose.
func (f field) keyName(limit int) string {
	if f.key == "" || len(f.key) > limit {
		f.failf("a name must have 1 to %d bytes", limit)
	}
	return f.key
}

func (f field) boolean(absent bool) bool {
	if !f.expect(tree.Bool) {
		return absent
	}
	return f.value.Bool
}

// signed reads any number but NaN.
func (f field) signed() float64 {
	switch {
	case !f.present():
	case f.isNumber() && math.IsNaN(f.value.Number):
		f.failf("must be a number, but is NaN")
	case f.isNumber():
		return f.value.Number
	case f.is(tree.Text):
		f.failf("must be a number, but is the text %s%s", quote(f.value.Text), numberHint(f.value.Text))
	default:
		f.expect(tree.Float)
	}
	return 0
}

func numberHint(text string) string {
	if n, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(n) {
		if math.IsInf(n, 0) {
			return ": write .inf"
		}
		return ": write " + formatNumber(n) + ", without quotes"
	}
	if n, err := quantity.Kubernetes.Parse(text); err == nil {
		return ": write " + formatNumber(n) + ", without a unit"
	}
	return ""
}

func formatNumber(n float64) string {
	if math.Abs(n) >= 1e18 {
		return strconv.FormatFloat(n, 'g', -1, 64)
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// number reads a number from 0 to the limit.
func (f field) number(limit float64) float64 {
	return f.within(f.signed(), limit)
}

func (f field) within(n, limit float64) float64 {
	switch {
	case n < 0:
		f.failf("is %s, but must not be negative", formatNumber(n))
	case n > limit:
		f.failf("is %s, above the limit of %s", formatNumber(n), formatNumber(limit))
	default:
		return n
	}
	return 0
}

// count reads a whole number from 0 to the limit. 3.0 is one.
func (f field) count(limit float64) int64 {
	n := f.number(limit)
	if n != math.Trunc(n) {
		f.failf("is %s, but must be a whole number", formatNumber(n))
	}
	return int64(n)
}

// workerCap reads a `max_workers`. People write any huge number to mean no cap.
func (f field) workerCap() int64 {
	if f.isNumber() && f.value.Number > maxCount && !math.IsInf(f.value.Number, 0) {
		return maxCount
	}
	return f.count(maxCount)
}

// duration reads a positive time with its unit.
func (f field) duration() time.Duration {
	d, err := time.ParseDuration(f.written())
	if err != nil || d <= 0 {
		f.failf("must be a time above zero with its unit, such as 90s, 10m, 1h30m or, for two days, 48h, but is %s", quote(f.written()))
		return 0
	}
	return d
}

// plainMap returns a map with free-form content. It is never nil.
func (f field) plainMap() map[string]any {
	if !f.expectCollection(tree.Map) {
		return map[string]any{}
	}
	plain, _ := f.value.Plain().(map[string]any)
	return plain
}
