package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// maxRounds bounds the ticks at one instant. What is left to do waits for a second.
	maxRounds = 50
	// maxSpan keeps sums of durations far from overflow.
	maxSpan = 100 * 365 * 24 * time.Hour
)

// run is one config's replay. It plays the reporter, the scheduler and the instance-manager in turn.
type run struct {
	scenario Scenario
	config   *apiv1.Config
	world    *simworld.World
	core     *core.Core
	meter    *meter
	misfits  misfits

	now         time.Time
	arrived     int // jobs
	serial      int
	snapshot    *apiv1.Snapshot
	plan        *apiv1.Plan
	planIsWhole bool   // it lists the unmet work
	version     uint64 // of the nodes section
	answers     []*apiv1.DrainAnswer
	listed      bool      // the ledger knows the cloud's machines
	wakeAt      time.Time // the core's next timer
	unfinished  bool      // the last instant ended with something left to do
}

func newRun(scenario Scenario, config *apiv1.Config) (*run, error) {
	r := &run{scenario: scenario, config: config, now: scenario.Start, meter: newMeter(config, scenario.Start)}
	r.misfits = misfits{config: config, byShape: map[string]*Unmet{}}
	r.world = simworld.New(simworld.Options{
		Fate: func(nodeType string) simworld.Fate { return simworld.Fate{Boot: scenario.BootTimeOf(nodeType)} },
		Observe: func(event simworld.Event) {
			r.listed = r.listed && event.Kind != simworld.Launched && event.Kind != simworld.Gone
			r.meter.observe(event)
		},
	})
	r.core = core.New(nil, r.now, core.Options{NewID: r.newID})
	if _, err := r.core.Step(r.now, core.SetConfig{SetConfigRequest: &internalv1.SetConfigRequest{Config: config}}); err != nil {
		return nil, err
	}
	if head := config.GetNodeTypes()[config.GetHeadNodeType()]; head != nil {
		r.misfits.head = []*apiv1.Node{{Id: "head", NodeType: config.GetHeadNodeType(), Head: true}}
		r.world.AddNode(r.now, simworld.OwnNode{
			ID: "head", NodeType: config.GetHeadNodeType(), Resources: head.GetResources(), Labels: head.GetLabels(), Head: true,
		})
	}
	return r, nil
}

// BootTimeOf returns the time from the launch of a machine of a type to its join.
func (s Scenario) BootTimeOf(nodeType string) time.Duration {
	if boot, own := s.BootTimes[nodeType]; own {
		return boot
	}
	return s.BootTime
}

func (r *run) newID() string {
	r.serial++
	return fmt.Sprintf("%08x", r.serial)
}

// untilSettled replays until the work is done or given up, and the nodes that will go have gone.
func (r *run) untilSettled(ctx context.Context, progress func(float64)) error {
	var pieces float64
	for _, job := range r.scenario.Jobs {
		pieces += float64(resources.Count(job.Request))
	}
	for at := r.now; ; {
		if err := r.step(ctx, at); err != nil {
			return err
		}
		next := r.agenda()
		if !next.unfinished || next.first.IsZero() {
			progress(1)
			return nil
		}
		progress(float64(r.meter.started+r.meter.finished+2*r.misfits.pieces) / max(1, 2*pieces))
		if at = next.first; at.Sub(r.scenario.Start) > maxSpan {
			return errors.New("the work would take more than 100 years")
		}
	}
}

// until replays on to a given time.
func (r *run) until(ctx context.Context, end time.Time) error {
	for r.now.Before(end) {
		at := r.agenda().first
		if at.IsZero() || at.After(end) {
			at = end
		}
		if err := r.step(ctx, at); err != nil {
			return err
		}
	}
	return nil
}

// step moves to a time, and lets everything happen that follows at once.
func (r *run) step(ctx context.Context, to time.Time) error {
	r.now = to
	r.world.Advance(to)
	r.meter.advance(to)
	r.setStock()
	if err := r.submitArrivals(); err != nil {
		return err
	}
	r.unfinished = true
	for round := 0; r.unfinished && round < maxRounds; round++ {
		if err := errors.Join(ctx.Err(), r.tick()); err != nil {
			return err
		}
	}
	r.meter.waiting = r.world.Counts().Waiting
	return nil
}

// tick cuts one snapshot and acts on it. It plans only once the instance-manager has nothing to do.
func (r *run) tick() error {
	if err := r.report(); err != nil {
		return err
	}
	if !r.listed {
		r.listed = true
		list := &internalv1.ReportMachinesRequest{
			AsOfTick: r.snapshot.GetTick() + 1, Machines: r.world.List(r.now, r.config.GetClusterName()),
		}
		if _, err := r.core.Step(r.now, core.Machines{ReportMachinesRequest: list}); err != nil {
			return err
		}
	}
	if _, err := r.core.Step(r.now, core.Tick{}); err != nil {
		return err
	}
	r.snapshot = r.core.Ready().Snapshot // nothing is stored
	if drained, ended, launched := r.answerDrains(), r.terminate(), r.launch(); drained || ended || launched {
		return nil
	}
	r.plan, r.planIsWhole = decide(r.snapshot)
	reply, err := r.core.Step(r.now, core.Commit{Tick: r.snapshot.GetTick(), Plan: r.plan})
	r.unfinished, r.wakeAt = reply.OldestTick > r.snapshot.GetTick(), r.core.Ready().WakeAt
	return err
}

func (r *run) report() error {
	nodes := &apiv1.NodesSection{Version: r.version + 1}
	nodes.Nodes, nodes.RemovedIds = r.world.TakeChanges()
	if r.version > 0 {
		nodes.BaseVersion = new(r.version)
	}
	req := &apiv1.ReportRequest{Source: "replay", Nodes: nodes, Demand: r.world.Demand(), DrainAnswers: r.answers}
	_, err := r.core.Step(r.now, core.Report{ReportRequest: req})
	r.version, r.answers = nodes.GetVersion(), nil
	return err
}

func (r *run) answerDrains() bool {
	for _, node := range r.snapshot.GetNodes() {
		if node.GetState() == apiv1.Node_STOP_REQUESTED {
			drain := node.GetInstance().GetDrain()
			accepted, reason := r.world.Drain(r.now, node.GetFrameworkId(), drain.GetForce())
			r.answers = append(r.answers, &apiv1.DrainAnswer{NodeId: node.GetId(), DrainId: drain.GetId(), Accepted: accepted, Reason: reason})
		}
	}
	return len(r.answers) > 0
}
