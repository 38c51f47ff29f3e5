package providertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

var checks = []struct {
	name string
	run  func(context.Context, *session) error
}{
	{"a batch starts one machine for each key, and a repeat after a restart starts none", checkRepeat},
	{"calls at the same time start one machine for each key", checkConcurrent},
	{"terminate ends just the machines named, whatever else it is given", checkTerminate},
	{"a key whose machine has ended starts no other", checkLateRepeat},
	{"another cluster neither sees nor ends these machines", checkOtherCluster},
}

func checkRepeat(ctx context.Context, s *session) error {
	ids, call, err := s.launch(ctx, 2)
	if err != nil {
		return err
	}
	if err := s.restart(ctx); err != nil {
		return err
	}
	again, err := s.call(ctx, call)
	if err != nil {
		return fmt.Errorf("the repeat: %w", err)
	}
	for _, r := range again.Results {
		if m := r.GetMachine(); r.GetFailure() != nil || m != nil && !slices.Contains(ids, m.GetId()) {
			return fmt.Errorf("the repeat answered %v, but the first call started %v", r, ids)
		}
	}
	return s.staysAt(ctx, ids)
}

func checkConcurrent(ctx context.Context, s *session) error {
	call := s.newCall(1, nil)
	var calls sync.WaitGroup
	for range 3 {
		// Any of them may be turned away; the repeat below must then settle it.
		calls.Go(func() { _, _ = s.provider.Launch(ctx, s.cluster(), call) })
	}
	calls.Wait()
	ids, _, err := s.complete(ctx, call)
	if err != nil {
		return err
	}
	return s.staysAt(ctx, ids)
}

func checkTerminate(ctx context.Context, s *session) error {
	staying, _, err := s.launch(ctx, 1)
	if err != nil {
		return err
	}
	leaving, _, err := s.launch(ctx, 1)
	if err != nil {
		return err
	}
	// The first is shaped like an id of EC2's, so that it is unknown there rather than malformed.
	if err := s.terminate(ctx, append([]string{"i-0123456789abcdef0"}, leaving...)); err != nil {
		return fmt.Errorf("with an unknown id in the batch: %w", err)
	}
	if err := s.becomes(ctx, staying); err != nil {
		return err
	}
	if err := s.terminate(ctx, leaving); err != nil {
		return fmt.Errorf("for machines that are gone: %w", err)
	}
	return s.staysAt(ctx, staying)
}

func checkLateRepeat(ctx context.Context, s *session) error {
	_, call, err := s.launch(ctx, 1)
	if err != nil {
		return err
	}
	if err := s.endAll(ctx); err != nil {
		return err
	}
	if err := s.restart(ctx); err != nil {
		return err
	}
	// Any answer will do: the old machine, or a failure.
	_, _ = s.provider.Launch(ctx, s.cluster(), call)
	return s.staysAt(ctx, nil)
}

func checkOtherCluster(ctx context.Context, s *session) error {
	ids, _, err := s.launch(ctx, 1)
	if err != nil {
		return err
	}
	other := s.cluster()
	other.File = new(*other.File)
	other.File.Config = proto.CloneOf(other.File.Config)
	other.File.Config.ClusterName += "-other"
	// A provider that serves one cluster alone may answer with errors.
	listing, _ := s.provider.List(ctx, other)
	if slices.ContainsFunc(listing.Machines, func(m *apiv1.Machine) bool { return slices.Contains(ids, m.GetId()) }) {
		return fmt.Errorf("cluster %q lists this cluster's machines", other.Name())
	}
	if other.Ledger != nil {
		other.Ledger = &provider.Ledger{ID: "other", Tick: 1, Ending: map[string]bool{ids[0]: true}}
	}
	_, _ = s.provider.Terminate(ctx, other, ids)
	return s.staysAt(ctx, ids)
}

// checkMachines holds a call's listed machines against the call and its answer.
func checkMachines(
	call provider.Call, outcome provider.Outcome, listed map[string]*apiv1.Machine, groupSize int, keyless bool,
) error {
	var errs []error
	keys, groups := map[string]int{}, map[string]int{}
	for _, m := range listed {
		if m.GetNodeType() != call.NodeType {
			errs = append(errs, fmt.Errorf("machine %s has node type %q, want %q", m.GetId(), m.GetNodeType(), call.NodeType))
		}
		if call.Offering != "" && m.GetOffering() != call.Offering {
			errs = append(errs, fmt.Errorf("machine %s has offering %q, want %q", m.GetId(), m.GetOffering(), call.Offering))
		}
		if keys[m.GetKey()]++; m.GetKey() != "" && (keys[m.GetKey()] > 1 || !slices.Contains(call.Keys, m.GetKey())) {
			errs = append(errs, fmt.Errorf("machine %s has key %q, which is another's or was not asked for", m.GetId(), m.GetKey()))
		}
		groups[m.GetGroup()]++
	}
	for _, r := range outcome.Results {
		switch m := listed[r.GetMachine().GetId()]; {
		case r.GetMachine() == nil && !keyless && keys[r.GetKey()] == 0:
			errs = append(errs, fmt.Errorf("key %s was accepted without a machine, and no listed machine has it", r.GetKey()))
		case r.GetMachine() == nil:
		case m == nil:
			errs = append(errs, fmt.Errorf("key %s was answered with machine %q, which is not listed", r.GetKey(), r.GetMachine().GetId()))
		case m.GetKey() != "" && m.GetKey() != r.GetKey():
			errs = append(errs, fmt.Errorf("machine %s answered key %s and is listed with key %s", m.GetId(), r.GetKey(), m.GetKey()))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		if groupSize > 1 && group != "" && groups[group] != groupSize {
			errs = append(errs, fmt.Errorf("group %q has %d machines, want %d", group, groups[group], groupSize))
		}
	}
	return errors.Join(errs...)
}

// checkResults wants exactly one result for each key.
func checkResults(call provider.Call, outcome provider.Outcome) error {
	var keys []string
	for _, r := range outcome.Results {
		keys = append(keys, r.GetKey())
	}
	slices.Sort(keys)
	if !slices.Equal(keys, slices.Sorted(slices.Values(call.Keys))) {
		return fmt.Errorf("the results are for keys %v, want one each for %v", keys, call.Keys)
	}
	return nil
}
