package config

import (
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/spelling"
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
		if meant := spelling.Closest(entry.key, known); meant != "" && meant != entry.key {
			entry.warnf("unknown key; did you mean %s?", meant)
		}
	}
}

// suggestion ends a message about a word that is none of the known ones.
func suggestion(word string, known []string) string {
	const maxListed = 16
	if meant := spelling.Closest(word, known); meant != "" {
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
