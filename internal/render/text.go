// Package render lays out text for a person. Whatever it is given stays text: a name or a
// message from outside can neither move the cursor, nor start a line, nor reorder what is shown.
package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/width"
)

// Clean replaces each character that is not printable with its Go escape.
func Clean(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// CleanJSON escapes the control characters that JSON encoders leave as they are. The value is unchanged.
func CleanJSON(document []byte) []byte {
	out := make([]byte, 0, len(document))
	for _, r := range string(document) {
		switch {
		case r < 0x7f:
			out = append(out, byte(r))
		case unicode.IsGraphic(r):
			out = append(out, string(r)...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return out
}

// Width is the number of columns that clean text takes.
func Width(text string) int {
	columns := 0
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

func runeWidth(r rune) int {
	if r < 0x300 {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Shorten cleans text and, if it takes more columns than given, ends it with an ellipsis.
func Shorten(text string, columns int) string {
	text = Clean(text)
	if Width(text) <= columns {
		return text
	}
	head, _ := cut(text, columns-1)
	return head + "…"
}

// cut splits text after as many characters as fit the columns, and at least one.
func cut(text string, columns int) (head, rest string) {
	for i, r := range text {
		if columns -= runeWidth(r); columns < 0 && i > 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}
