package replay

import (
	"context"
	"errors"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/shallow"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/stepper"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// maxSteps bounds the steps at one instant. Each type that is out of stock takes one.
	maxSteps = 20_000
	// maxSpan keeps sums of durations far from overflow.
	maxSpan = 100 * 365 * 24 * time.Hour
)

// run is one config's replay: a simulated world, and a stepper that scales it.
type run struct {
	scenario Scenario
	config   *apiv1.Config
	world    *simworld.World
	stepper  *stepper.Stepper
	meter    *meter
	misfits  misfits

	now     time.Time
	arrived int            // jobs
	version uint64         // of the nodes section
	listed  bool           // the stepper knows the cloud's machines
	last    stepper.Output // of the last step
}

func newRun(scenario Scenario, config *apiv1.Config) *run {
	settings := policy.ConsolidationOf(config)
	if !settings.Moves { // advice changes no result
		config = shallow.Copy(config)
		config.Consolidation = &apiv1.Consolidation{Mode: apiv1.Consolidation_OFF}
	}
	r := &run{scenario: scenario, config: config, now: scenario.Start, meter: newMeter(config, scenario.Start), stepper: stepper.New(config)}
	r.misfits = misfits{config: config, byShape: map[string]*Unmet{}}
	boots := map[string]time.Duration{}
	for _, offering := range policy.Offerings(config) {
		boots[offering.String()] = scenario.BootTimeOf(offering.Type)
	}
	r.world = simworld.New(simworld.Options{
		Placement: scenario.Placement, ListsWork: settings.Moves, RestartTime: settings.RestartTime,
		Fate: func(name string) simworld.Fate { return simworld.Fate{Boot: boots[name]} },
		Observe: func(event simworld.Event) {
			r.listed = r.listed && event.Kind != simworld.Launched && event.Kind != simworld.Gone
			r.meter.observe(event)
		},
	})
	if head := config.GetNodeTypes()[config.GetHeadNodeType()]; head != nil {
		r.misfits.head = []*apiv1.Node{{Id: "head", NodeType: config.GetHeadNodeType(), Head: true}}
		r.world.AddNode(r.now, simworld.OwnNode{
			ID: "head", NodeType: config.GetHeadNodeType(), Resources: head.GetResources(), Labels: head.GetLabels(), Head: true,
		})
	}
	return r
}

// BootTimeOf returns the time from the launch of a machine of a type to its join.
func (s Scenario) BootTimeOf(nodeType string) time.Duration {
	if boot, own := s.BootTimes[nodeType]; own {
		return boot
	}
	return s.BootTime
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
	var results []*apiv1.LaunchResult
	var answers []*apiv1.DrainAnswer
	for steps := 1; ; steps++ {
		out, err := r.stepper.Step(r.input(results, answers))
		if err = errors.Join(ctx.Err(), err); err != nil {
			return err
		}
		if r.last = out; !out.Acts() {
			break
		}
		if steps == maxSteps {
			return errors.New("the autoscaler does not come to rest")
		}
		results, answers = r.act(out)
	}
	r.meter.waiting = r.world.Counts().Waiting
	return nil
}

func (r *run) input(results []*apiv1.LaunchResult, answers []*apiv1.DrainAnswer) stepper.Input {
	nodes := &apiv1.NodesSection{Version: r.version + 1}
	nodes.Nodes, nodes.RemovedIds = r.world.TakeChanges()
	report := &apiv1.ReportRequest{Source: "replay", Nodes: nodes, Demand: r.world.Demand(), DrainAnswers: answers}
	if r.version > 0 {
		nodes.BaseVersion = new(r.version)
	} else {
		report.Framework = r.world.Framework("replay")
	}
	in := stepper.Input{Time: r.now, Results: results, Report: report}
	if r.version = nodes.GetVersion(); !r.listed {
		r.listed, in.List = true, &apiv1.ListResponse{Machines: r.world.List(r.now, r.config.GetClusterName())}
	}
	return in
}
