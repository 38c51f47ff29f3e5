// Package render writes numbers, times and prices for a person, and lays out paragraphs and tables.
//
// Whatever a Page is given stays text: a name or a message from outside
// can neither move the cursor, nor start a line, nor reorder what is shown.
package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/charmbracelet/x/ansi"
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
func Width(text string) int { return ansi.StringWidth(text) }

// Shorten cleans text and, if it takes more columns than given, ends it with an ellipsis.
func Shorten(text string, columns int) string { return ansi.Truncate(Clean(text), columns, "…") }

// cut splits text after as many grapheme clusters as fit the columns, and at least one.
// Page wraps with it, since ansi.Wrap also breaks at hyphens, which would split ids and flags.
func cut(text string, columns int) (head, rest string) {
	for end := 0; end < len(text); {
		cluster, width := ansi.FirstGraphemeCluster(text[end:], ansi.GraphemeWidth)
		if columns -= width; columns < 0 && end > 0 {
			return text[:end], text[end:]
		}
		end += len(cluster)
	}
	return text, ""
}
