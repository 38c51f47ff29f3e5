package store

import (
	"fmt"
	"strconv"
)

// CheckFormat returns an ErrUnusable unless stored is the number of a format from 1 to newest.
// where names the store.
func CheckFormat(where string, stored []byte, newest int) error {
	format, err := strconv.Atoi(string(stored))
	if err != nil || format < 1 {
		return Corrupt(where, fmt.Errorf("it has no format version (found %.20q)", stored))
	}
	if format > newest {
		return fmt.Errorf("%w: %s has format %d, and this tickscale reads up to format %d; run a newer tickscale (nothing was changed)",
			ErrUnusable, where, format, newest)
	}
	return nil
}

// Corrupt returns the ErrUnusable for a store that is damaged, or is not tickscale's.
func Corrupt(where string, cause error) error {
	return fmt.Errorf("%w: %s is corrupt or not tickscale's: %w; nothing was changed. Move it aside and start again: "+
		"running workers are adopted, and `tickscale restore` brings back the rest from a backup", ErrUnusable, where, cause)
}
