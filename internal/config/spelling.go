package config

import (
	"slices"
	"strings"
)

// refuseUnknownKeys is for the maps in which Ray, too, allows no other keys.
func (f field) refuseUnknownKeys(known []string) {
	for _, entry := range f.entries() {
		if !slices.Contains(known, entry.key) {
			entry.failf("unknown key%s", suggestion(entry.key, known))
			return
		}
	}
}

// warnOfUnknownKeys is for our own maps, which Ray does not read.
func (f field) warnOfUnknownKeys(known []string) {
	for _, entry := range f.atMost(maxListedItems).entries() {
		if !slices.Contains(known, entry.key) {
			entry.warnf("unknown key, which is ignored%s", suggestion(entry.key, known))
		}
	}
}

// warnOfMisspeltKeys is for free-form maps, where only a near miss is suspect.
func (f field) warnOfMisspeltKeys(known []string) {
	entries := f.entries()
	for _, entry := range entries[:min(len(entries), maxListedItems)] {
		if meant := closest(entry.key, known); meant != "" && meant != entry.key {
			entry.warnf("unknown key; did you mean %s?", meant)
		}
	}
}

// suggestion ends a message about a word that is none of the known ones.
func suggestion(word string, known []string) string {
	const maxListed = 16
	if meant := closest(word, known); meant != "" {
		return "; did you mean " + meant + "?"
	}
	if i := slices.IndexFunc(known, func(k string) bool { return len(word) > 3 && strings.HasPrefix(k, word) }); i >= 0 {
		return "; did you mean " + known[i] + "?"
	}
	if len(known) == 0 || len(known) > maxListed {
		return ""
	}
	return "; the choices are " + strings.Join(known, ", ")
}

// closest returns the known word that the given one is or misspells, or "".
func closest(word string, known []string) string {
	if slices.Contains(known, word) {
		return word
	}
	if len(word) > maxQuotedLength {
		return ""
	}
	folded := fold(word)
	best, bestDistance := "", min(1+len(folded)/8, 3)+1
	for _, candidate := range known {
		other := fold(candidate)
		if max(len(other)-len(folded), len(folded)-len(other)) >= bestDistance {
			continue
		}
		if d := editDistance(folded, other); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// fold makes max_workers, max-workers and maxWorkers one word.
func fold(word string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(word, "_", ""), "-", ""))
}

// editDistance counts the letters to add, drop, change or swap with their neighbour.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
