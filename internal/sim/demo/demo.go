// Package demo holds the cluster and the work of `tickscale demo`, and tells what happens to them.
//
// All that it tells, it reads from snapshots: nothing is scripted but the work and the cloud's stock.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Config is the demo's cluster, as a config file.
//
//go:embed cluster.yaml
var Config []byte

// Scenario is the demo's work, as a scenario file of the simulator's.
//
//go:embed scenario.yaml
var Scenario []byte

// headings introduce the scenario's jobs, by name.
var headings = map[string]string{
	"burst":    "A burst",
	"training": "A stock-out: the simulated cloud has only two of the cheap GPU machines",
}

// patience keeps the demo under a minute, even if something is wrong.
const patience = 55 * time.Second

// Watcher calls fn with each snapshot until ctx ends.
type Watcher interface {
	Watch(ctx context.Context, fn func(*apiv1.Snapshot)) error
}

// Narrate tells what happens until all the work has run and no worker is left. If ctx ends first, it returns nil.
func Narrate(ctx context.Context, cluster Watcher, out io.Writer) error {
	watch, stop := context.WithTimeout(ctx, patience)
	defer stop()
	n := newNarrator(out)
	n.say("This is a simulation: the cloud and the work are made up, and nothing is bought.")
	n.say("The state-manager, the scheduler and the instance-manager are the real ones.")
	finished := false
	err := cluster.Watch(watch, func(s *apiv1.Snapshot) {
		if finished = finished || n.tell(s); finished || n.err != nil {
			stop()
		}
	})
	if err == nil && n.err == nil && !finished && ctx.Err() == nil {
		return errors.New("the simulated cluster did not get back to zero in time")
	}
	return errors.Join(err, n.err)
}
