// Package store defines where the state-manager keeps its ledger.
package store

import (
	"context"
	"errors"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
)

// ErrUnusable marks an error that trying again cannot mend, such as a corrupt file or a newer format.
var ErrUnusable = errors.New("the store cannot be used")

// ErrTermEnded is why Apply fails after Resign, or once another leader may have begun.
var ErrTermEnded = errors.New("this process no longer leads")

// Store holds one ledger, which one leader at a time may write.
type Store interface {
	// Lead blocks until the caller is the only writer, and returns the ledger as it then stands.
	// The caller owns the ledger. ctx bounds the wait, not the term.
	Lead(ctx context.Context) (Term, *internalv1.Ledger, error)
}

// Term is one leader's time as the writer.
type Term interface {
	// Apply stores all of a change or none of it, and fails once another leader has begun.
	// After an error the outcome is unknown: resign, and lead again to find out.
	Apply(ctx context.Context, change *internalv1.Change) error
	// Done is closed when the term may have ended.
	Done() <-chan struct{}
	// Resign ends the term. It may be called more than once.
	Resign()
}

// CheckChange returns an error for a change that no store may take.
func CheckChange(change *internalv1.Change) error {
	for _, node := range change.GetPut() {
		if node.GetId() == "" {
			return errors.New("an instance has no id")
		}
	}
	return nil
}
