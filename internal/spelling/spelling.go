// Package spelling finds the known word that a misspelt one was meant to be.
package spelling

import (
	"slices"
	"strings"
)

// longestWord bounds the work that one word can cause.
const longestWord = 80

// Closest returns the known word that the given one is or misspells, or "". A long word may have up to three slips.
func Closest(word string, known []string) string {
	if slices.Contains(known, word) {
		return word
	}
	if len(word) > longestWord {
		return ""
	}
	folded := Fold(word)
	best, bestDistance := "", min(1+len(folded)/8, 3)+1
	for _, candidate := range known {
		other := Fold(candidate)
		if max(len(other)-len(folded), len(folded)-len(other)) >= bestDistance {
			continue
		}
		if d := Distance(folded, other); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Fold makes max_workers, max-workers and maxWorkers one word.
func Fold(word string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(word, "_", ""), "-", ""))
}

// Distance counts the letters to add, drop, change or swap with their neighbour, to make one word of the other.
func Distance(a, b string) int {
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
