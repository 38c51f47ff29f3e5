package providertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// quietLists is how many lists in a row must agree before a machine is taken not to be coming.
const quietLists = 5

// session plays the instance-manager and its ledger.
type session struct {
	Subject
	provider provider.Provider
	stop     func()
	ledger   provider.Ledger
	// offerings are those of the type that have not been refused, the cheapest first.
	offerings []string
}

func newSession(subject Subject) *session {
	return &session{Subject: subject, stop: func() {}, ledger: provider.Ledger{
		ID: rand.Text(), Tick: 1, Requested: map[string][]provider.Request{}, Kept: map[string]string{}, Ending: map[string]bool{},
	}}
}

func (s *session) restart(ctx context.Context) error {
	s.stop()
	p, err := s.Open()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // cleaning up needs it after an interrupt
	var running sync.WaitGroup
	if runner, ok := p.(provider.Runner); ok {
		running.Go(func() { runner.Run(ctx) })
	}
	s.provider, s.stop = p, func() { cancel(); running.Wait() }
	return nil
}

func (s *session) keyless() bool { return !provider.CapabilitiesOf(s.provider).Keyed }

func (s *session) groupSize() int {
	return int(max(1, s.File.Config.GetNodeTypes()[s.NodeType].GetGroupSize()))
}

func (s *session) cluster() provider.Cluster {
	cluster := provider.Cluster{File: s.File}
	if s.keyless() {
		cluster.Ledger = new(s.ledger)
	}
	return cluster
}

func (s *session) newCall(groups int, parameters map[string]string) provider.Call {
	var offering string
	if len(s.offerings) > 0 {
		offering = s.offerings[0]
	}
	if p, ok := s.provider.(provider.OfferingPreparer); ok && parameters == nil && offering != "" {
		parameters = p.PrepareOffering(s.cluster(), s.NodeType, offering)
	} else if p, ok := s.provider.(provider.Preparer); ok && parameters == nil {
		parameters = p.Prepare(s.cluster(), s.NodeType)
	}
	call := provider.NewCall("check"+strings.ToLower(rand.Text()[:16]), s.NodeType, groups*s.groupSize(), parameters)
	call.Offering, call.AllOrNothing = offering, groups > 1 && s.File.Config.GetNodeTypes()[s.NodeType].GetAllOrNothing()
	s.ledger.Tick++
	s.ledger.Requested[s.NodeType] = nil
	for _, key := range call.Keys {
		s.ledger.Requested[s.NodeType] = append(s.ledger.Requested[s.NodeType], provider.Request{Key: key})
	}
	return call
}

// eventually repeats f until it succeeds, and returns its last error once patience has run out.
func (s *session) eventually(ctx context.Context, f func(context.Context) error) error {
	deadline := time.Now().Add(s.Patience)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var last error
	for {
		err := f(ctx)
		if err == nil {
			return nil
		} else if last == nil || time.Now().Before(deadline) {
			last = err // after the deadline, an error tells only of that
		}
		if !wait.For(ctx, s.Poll) {
			return last
		}
	}
}

// call repeats a call until every key has a definite answer.
func (s *session) call(ctx context.Context, call provider.Call) (outcome provider.Outcome, err error) {
	err = s.eventually(ctx, func(ctx context.Context) error {
		var err error
		if outcome, err = s.provider.Launch(ctx, s.cluster(), call); err != nil {
			outcome = call.Refuse(provider.ClassOf(err), err.Error())
		}
		for _, r := range outcome.Results {
			if f := r.GetFailure(); f != nil && !provider.Definite(f) {
				return fmt.Errorf("launch: %v: %s", f.GetClass(), f.GetMessage())
			}
		}
		return checkResults(call, outcome)
	})
	return outcome, err
}

// launch starts so many groups, and returns their machines and the call that got them.
func (s *session) launch(ctx context.Context, groups int) ([]string, provider.Call, error) {
	return s.complete(ctx, s.newCall(groups, nil))
}

func (s *session) complete(ctx context.Context, call provider.Call) ([]string, provider.Call, error) {
	outcome, err := s.call(ctx, call)
	for tries := 0; err == nil && !slices.ContainsFunc(outcome.Results, succeeded) && tries < 32; tries++ {
		parameters := outcome.RetryParameters
		if len(parameters) == 0 && len(s.offerings) < 2 {
			break
		} else if len(parameters) == 0 {
			s.offerings, parameters = s.offerings[1:], nil
		}
		call = s.newCall(len(call.Keys)/s.groupSize(), parameters)
		outcome, err = s.call(ctx, call)
	}
	if err != nil {
		return nil, call, err
	}
	for _, r := range outcome.Results {
		if f := r.GetFailure(); f != nil {
			return nil, call, fmt.Errorf("the suite needs a type with capacity, and the launch failed: %v: %s", f.GetClass(), f.GetMessage())
		}
	}
	fresh, err := s.awaitFresh(ctx, len(call.Keys))
	if err != nil {
		return nil, call, err
	}
	ids := slices.Sorted(maps.Keys(fresh))
	s.ledger.Tick++
	clear(s.ledger.Requested)
	for _, id := range ids {
		s.ledger.Kept[id] = s.NodeType
	}
	if err = checkMachines(call, outcome, fresh, s.groupSize(), s.keyless()); err == nil && s.Await != nil {
		err = s.Await(ctx, ids)
	}
	return ids, call, err
}

func succeeded(r *apiv1.LaunchResult) bool { return r.GetFailure() == nil }

// awaitFresh waits for so many machines that the ledger lacks.
func (s *session) awaitFresh(ctx context.Context, count int) (fresh map[string]*apiv1.Machine, err error) {
	err = s.eventually(ctx, func(ctx context.Context) error {
		var err error
		fresh, err = s.list(ctx)
		maps.DeleteFunc(fresh, func(id string, _ *apiv1.Machine) bool { return s.ledger.Kept[id] != "" })
		if err == nil && len(fresh) < count {
			err = fmt.Errorf("%d of the %d new machines are listed", len(fresh), count)
		}
		return err
	})
	if err == nil && len(fresh) > count {
		err = fmt.Errorf("%d keys started %d machines", count, len(fresh))
	}
	return fresh, err
}

func (s *session) list(ctx context.Context) (map[string]*apiv1.Machine, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Patience)
	defer cancel()
	listing, err := s.provider.List(ctx, s.cluster())
	if err != nil {
		return nil, fmt.Errorf("list: %w", err)
	}
	machines := map[string]*apiv1.Machine{}
	for _, m := range listing.Machines {
		if m.GetId() == "" || machines[m.GetId()] != nil {
			return nil, fmt.Errorf("list: machine id %q is empty or repeated", m.GetId())
		}
		machines[m.GetId()] = m
	}
	return machines, nil
}

func (s *session) terminate(ctx context.Context, ids []string) error {
	s.ledger.Tick++
	for _, id := range ids {
		delete(s.ledger.Kept, id)
		s.ledger.Ending[id] = true
	}
	return s.eventually(ctx, func(ctx context.Context) error {
		failed, err := s.provider.Terminate(ctx, s.cluster(), ids)
		for _, id := range slices.Sorted(maps.Keys(failed)) {
			err = errors.Join(err, fmt.Errorf("terminate %s: %w", id, failed[id]))
		}
		return err
	})
}

// is lists once, and wants exactly these machines, none of them on its way out.
func (s *session) is(ctx context.Context, ids []string) error {
	machines, err := s.list(ctx)
	if scaler, ok := s.provider.(provider.Scaler); ok && err == nil {
		_, err = scaler.Scale(ctx, s.cluster())
	}
	if err != nil {
		return err
	}
	if listed := slices.Sorted(maps.Keys(machines)); !slices.Equal(listed, ids) {
		return fmt.Errorf("the list has %v, want %v", listed, ids)
	}
	for _, m := range machines {
		if m.GetStatus() == apiv1.Machine_TERMINATING || m.GetFailure() != nil {
			return fmt.Errorf("a machine that should stay is listed as %v", m)
		}
	}
	return nil
}

func (s *session) becomes(ctx context.Context, ids []string) error {
	return s.eventually(ctx, func(ctx context.Context) error { return s.is(ctx, ids) })
}

func (s *session) staysAt(ctx context.Context, ids []string) error {
	for range quietLists {
		time.Sleep(s.Poll)
		if err := s.is(ctx, ids); err != nil {
			return err
		}
	}
	return nil
}

// endAll ends whatever the cluster has, which only the suite can have made.
func (s *session) endAll(ctx context.Context) error {
	s.ledger.Tick++
	clear(s.ledger.Requested)
	return s.eventually(ctx, func(ctx context.Context) error {
		machines, err := s.list(ctx)
		if err == nil && len(machines) > 0 {
			err = s.terminate(ctx, slices.Sorted(maps.Keys(machines)))
		}
		if err != nil {
			return err
		}
		return s.is(ctx, nil)
	})
}
