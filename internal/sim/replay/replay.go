// Package replay tells what a workload would cost, and how long it would wait, under a config.
//
// It runs the real planner and the real ledger against a simulated cloud and framework. Time jumps
// from one event to the next, and tickscale reacts to each at once. It does no I/O and reads no
// clock, so the same input gives the same result.
package replay

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// DefaultStart is when a workload without dates begins: a Monday at midnight, UTC.
var DefaultStart = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

// Scenario is what all configs are run on.
type Scenario struct {
	// Start is the time from which arrivals count. Only schedules depend on it.
	Start time.Time
	// Jobs are in order of arrival.
	Jobs []workload.Job
	// BootTime is the time from a launch to the node's join, for the types that BootTimes lacks.
	BootTime  time.Duration
	BootTimes map[string]time.Duration
	Stock     []Stock
	// Placement is how the framework chooses nodes.
	Placement simworld.Placement
	// Billed are the times whose cost a result gives apart, in order. The replay lasts at least until the last is over.
	Billed []Span
}

// Span is a stretch of time, counted from the start.
type Span struct{ From, Until time.Duration }

// Stock limits how many machines of a type the cloud has for a while. Where several apply, the lowest counts.
type Stock struct {
	NodeType string
	Machines int
	// From and Until count from the start. An Until of 0 means for ever.
	From, Until time.Duration
}

// Setup is a config with a name to show.
type Setup struct {
	Name   string
	Config *apiv1.Config
}

// Run replays the scenario under each setup. All are measured over the same span: until the last
// has finished its work and released its idle nodes. progress, if not nil, is told how far each
// setup has come, from 0 to 1, on several goroutines.
func Run(ctx context.Context, scenario Scenario, setups []Setup, progress func(setup int, done float64)) ([]Result, error) {
	runs := make([]*run, len(setups))
	each := func(do func(i int, ctx context.Context) error) error {
		group, ctx := errgroup.WithContext(ctx)
		for i := range setups {
			group.Go(func() error {
				if err := do(i, ctx); err != nil {
					return fmt.Errorf("%s: %w", setups[i].Name, err)
				}
				return nil
			})
		}
		return group.Wait()
	}
	err := each(func(i int, ctx context.Context) error {
		runs[i] = newRun(scenario, setups[i].Config)
		return runs[i].untilSettled(ctx, func(done float64) {
			if progress != nil {
				progress(i, done)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	end := scenario.Start
	if n := len(scenario.Billed); n > 0 {
		end = end.Add(scenario.Billed[n-1].Until)
	}
	for _, r := range runs {
		if r.now.After(end) {
			end = r.now
		}
	}
	results := make([]Result, len(setups))
	err = each(func(i int, ctx context.Context) error {
		if err := runs[i].until(ctx, end); err != nil {
			return err
		}
		results[i] = runs[i].result(setups[i].Name)
		return nil
	})
	return results, err
}
