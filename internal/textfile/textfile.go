// Package textfile turns the bytes of a file that a person saved into text.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte order mark, and recodes the UTF-16 that one announces, as Windows PowerShell writes it.
// Nothing is guessed: other bytes stay as they are, for the reader to refuse or replace those that are not UTF-8.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // broken UTF-16 gives U+FFFD, not an error
	return text
}
