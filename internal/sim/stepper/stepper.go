// Package stepper runs the ledger, the planner and the launch rules on a caller's clock. It plays the scheduler and
// the instance-manager, and leaves the cloud and the framework to the caller. `tickscale step` and the replays of
// `tickscale simulate` both run on it. It does no I/O, so the same calls give the same answers.
package stepper

import (
	"errors"
	"fmt"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// maxRounds bounds the ticks of one step. What is left to do waits for a second.
const maxRounds = 50

// Input is what has happened since the last step.
type Input struct {
	// Time never falls.
	Time time.Time
	// Results answer the last step's launches.
	Results []*apiv1.LaunchResult
	// Report's sections, and List, hold until they are replaced. The first step needs a list.
	Report *apiv1.ReportRequest
	List   *apiv1.ListResponse
}

// Output is what the caller is to do. If it has any action, the next step must be for the same time.
type Output struct {
	Launch []*apiv1.LaunchRequest
	// Drain has the nodes that are asked to stop, each once for each drain.
	Drain []*apiv1.Node
	// Terminate has machine ids.
	Terminate []string
	// Wake is when something is next due with no new input, or zero. Unfinished says that it is only put off.
	Wake       time.Time
	Unfinished bool
}

// Acts says whether there is anything to do.
func (o Output) Acts() bool { return len(o.Launch)+len(o.Drain)+len(o.Terminate) > 0 }

// Stepper is one cluster's autoscaler.
type Stepper struct {
	config *apiv1.Config
	core   *core.Core // nil before the first step
	now    time.Time
	serial int

	snapshot    *apiv1.Snapshot
	plan        *apiv1.Plan
	planIsWhole bool // it lists the unmet work

	sources map[string]*held
	list    *apiv1.ListResponse
	calls   map[string]*call  // by launch id, those that lack a final answer
	asked   map[string]string // by node id, the drain that it has been asked for
}

// New returns a stepper that has not begun.
func New(config *apiv1.Config) *Stepper {
	return &Stepper{config: config, sources: map[string]*held{}, calls: map[string]*call{}}
}

// Snapshot is the last that was cut.
func (s *Stepper) Snapshot() *apiv1.Snapshot { return s.snapshot }

func (s *Stepper) newID() string {
	s.serial++
	return fmt.Sprintf("%08x", s.serial)
}

func (s *Stepper) apply(input core.Input) (core.Reply, error) { return s.core.Step(s.now, input) }

// Step takes in what has happened, and runs until there is something for the caller to do or all is settled.
func (s *Stepper) Step(in Input) (Output, error) {
	if err := s.take(in); err != nil {
		return Output{}, err
	}
	for range maxRounds {
		if _, err := s.apply(core.Tick{}); err != nil {
			return Output{}, err
		}
		ready := s.core.Ready() // nothing is stored
		s.snapshot = ready.Snapshot
		if out := (Output{Drain: s.drains(), Terminate: s.terminate(), Launch: s.launch()}); out.Acts() {
			return out, nil
		}
		if s.snapshot.GetStale() {
			return Output{Wake: ready.WakeAt}, nil
		}
		s.plan, s.planIsWhole = decide(s.snapshot)
		reply, err := s.apply(core.Commit{Tick: s.snapshot.GetTick(), Plan: s.plan})
		if err != nil {
			return Output{}, err
		}
		ready = s.core.Ready()
		// A review or a word on rooms changes the next snapshot, and with that the timers.
		if reply.OldestTick <= s.snapshot.GetTick() && (!ready.News || s.plan.GetReview() == nil && len(s.plan.GetRooms())+len(s.plan.GetAwaited()) == 0) {
			return Output{Wake: s.nextWake(ready.WakeAt)}, nil
		}
	}
	return Output{Wake: s.now.Add(time.Second), Unfinished: true}, nil
}

func (s *Stepper) take(in Input) error {
	switch {
	case in.Time.Before(s.now):
		return fmt.Errorf("the time has fallen from %s", s.now.UTC().Format(time.RFC3339Nano))
	case s.core == nil && in.List == nil:
		return errors.New("the first step needs a list of machines, even an empty one")
	}
	advanced := in.Time.After(s.now)
	if s.now = in.Time; s.core == nil {
		s.core = core.New(nil, s.now, core.Options{NewID: s.newID})
		if _, err := s.apply(core.SetConfig{SetConfigRequest: &internalv1.SetConfigRequest{Config: s.config}}); err != nil {
			return err
		}
	}
	if err := s.answer(in.Results); err != nil {
		return err
	}
	if err := s.report(in.Report, advanced); err != nil {
		return fmt.Errorf("report: %w", err)
	}
	return s.listMachines(in.List, advanced)
}

func (s *Stepper) nextWake(ofCore time.Time) (first time.Time) {
	note := func(at time.Time) {
		if at.After(s.now) && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	note(ofCore)
	note(plan.NextChange(s.snapshot))
	for _, c := range s.calls {
		note(c.repeatAt)
	}
	for _, node := range s.snapshot.GetNodes() {
		if node.GetState() == policy.Queued && !policy.AwaitsTrial(s.snapshot, node) {
			note(s.now.Add(time.Second)) // upscaling_speed holds it, for a few seconds
		}
	}
	return first
}

func (s *Stepper) drains() (nodes []*apiv1.Node) {
	var asked map[string]string
	for _, node := range s.snapshot.GetNodes() {
		if node.GetState() != policy.StopRequested {
			continue
		}
		if asked == nil {
			asked = map[string]string{}
		}
		if asked[node.GetId()] = node.GetInstance().GetDrain().GetId(); asked[node.GetId()] != s.asked[node.GetId()] {
			nodes = append(nodes, node)
		}
	}
	s.asked = asked
	return nodes
}
