package render

import "strings"

// Cell makes text safe for a CSV file. A spreadsheet would run a cell that begins like a formula, and would change one that
// looks like a number or a date, such as the job 01000000. So those begin with an apostrophe.
func Cell(text string) string {
	text = Clean(text)
	first := strings.TrimLeft(text, " \u00a0")
	if first != "" && strings.ContainsAny(first[:1], "=+-@") || strings.ContainsAny(text, "0123456789") && strings.Trim(text, "0123456789 .,:/-+eE%") == "" {
		return "'" + text
	}
	return text
}
