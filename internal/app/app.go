// Package app assembles services into a process, and supervises them.
//
// It knows which services, stores and providers there are, and nothing of commands or how flags are parsed.
// Its errors do name flags, since those are what an operator must change.
package app

import (
	"errors"
	"fmt"
)

type badInputError struct{ error }

func (e badInputError) Unwrap() error { return e.error }

// BadInput marks an error as the fault of a file or a flag. It keeps nil as nil.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return badInputError{err}
}

// IsBadInput says whether an error was marked by BadInput.
func IsBadInput(err error) bool { return errors.As(err, new(badInputError)) }

func badInputf(format string, args ...any) error { return BadInput(fmt.Errorf(format, args...)) }
