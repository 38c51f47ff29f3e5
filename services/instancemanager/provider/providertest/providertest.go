// Package providertest is the conformance suite that every provider passes.
//
// It makes real machines, at most two (or two groups) at a time, and ends each one that it made. It runs only on a
// cluster without workers, so it cannot end anyone's work.
// It does not import package testing, so that a command can run it.
package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// Subject is a provider under test.
type Subject struct {
	// Open returns the provider as a new process would have it: on the same machines, and with no memory.
	Open func() (provider.Provider, error)
	// File is the config, and NodeType a type in it with capacity for the suite. If the type has offerings, the cheapest
	// that is in stock is launched.
	File     *config.File
	NodeType string
	// Patience is how long a machine may take to show or to go. Zero means a minute.
	Patience time.Duration
	// Poll is the time between lists. Zero means 50 milliseconds.
	Poll time.Duration
	// Await, if set, is called with the ids of each launch's machines, and may wait for them to join.
	Await func(ctx context.Context, machineIDs []string) error
}

// Result is the outcome of one check. Err is nil if it passed.
type Result struct {
	Name string
	Err  error
}

// Run makes every check, and reports each as it ends. An error means that it could not go on.
func Run(ctx context.Context, subject Subject, report func(Result)) error {
	if subject.File.Config.GetNodeTypes()[subject.NodeType] == nil {
		return fmt.Errorf("the config has no node type %q", subject.NodeType)
	}
	subject.Patience, subject.Poll = cmp.Or(subject.Patience, time.Minute), cmp.Or(subject.Poll, 50*time.Millisecond)
	s := newSession(subject)
	if err := s.restart(ctx); err != nil {
		return err
	}
	defer func() { s.stop() }()
	if err := provider.CheckCapabilities(s.provider); err != nil {
		return err
	}
	if err := s.listOfferings(ctx); err != nil {
		return err
	}
	if machines, err := s.list(ctx); err != nil {
		return err
	} else if len(machines) > 0 {
		return fmt.Errorf("cluster %q has %d workers; the suite needs one with none", subject.File.Config.GetClusterName(), len(machines))
	}
	for _, c := range checks {
		err := c.run(ctx, s)
		cleanErr := s.endAll(context.WithoutCancel(ctx))
		report(Result{c.name, errors.Join(err, cleanErr)})
		if cleanErr != nil {
			return fmt.Errorf("machines of cluster %q may be left; end them by hand", subject.File.Config.GetClusterName())
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// T is the part of testing.T that Test needs.
type T interface {
	Context() context.Context
	Helper()
	Errorf(format string, args ...any)
	Logf(format string, args ...any)
}

// Test runs the suite within a Go test.
func Test(t T, subject Subject) {
	t.Helper()
	err := Run(t.Context(), subject, func(r Result) {
		if r.Err != nil {
			t.Errorf("%s: %v", r.Name, r.Err)
		} else {
			t.Logf("ok: %s", r.Name)
		}
	})
	if err != nil {
		t.Errorf("conformance: %v", err)
	}
}
