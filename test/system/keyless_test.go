package system

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
)

// keylessWait is how long a request may go without a machine before the keyless provider gives up on it.
const keylessWait = 30 * time.Second

func (r *run) newProvider(p *process) provider.Provider {
	link := r.toCloud(p)
	if r.faults[weakProvider] {
		return r.newAdapter(link)
	}
	if r.faults[keyless] {
		return keylessProvider{remote.New(link), link}
	}
	return remote.New(link)
}

// keylessProvider is a provider.Scaler that works as KubeRay's does: each call hands over the whole ledger, and the
// machines carry neither a key nor a launch digest.
type keylessProvider struct {
	lister provider.Provider
	link   *link
}

func (p keylessProvider) Launch(ctx context.Context, cluster provider.Cluster, call provider.Call) (provider.Outcome, error) {
	var outcome provider.Outcome
	for _, key := range call.Keys {
		outcome.Results = append(outcome.Results, &apiv1.LaunchResult{Key: key})
	}
	_, err := p.Scale(ctx, cluster)
	return outcome, err
}

func (p keylessProvider) Terminate(ctx context.Context, cluster provider.Cluster, ids []string) (map[string]error, error) {
	_, err := p.Scale(ctx, cluster)
	failed := map[string]error{}
	if stuck := p.link.run.stuckID(); slices.Contains(ids, stuck) {
		p.link.run.count(stuckMachine)
		failed[stuck] = errors.New("a finalizer holds it")
	}
	return failed, err
}

func (p keylessProvider) List(ctx context.Context, cluster provider.Cluster) (provider.Listing, error) {
	listing, err := p.lister.List(ctx, cluster)
	for _, m := range listing.Machines {
		m.Key = ""
	}
	return listing, err
}

func (p keylessProvider) Scale(ctx context.Context, cluster provider.Cluster) ([]*apiv1.LaunchResult, error) {
	r, ledger := p.link.run, cluster.Ledger
	var givenUp apiv1.LaunchResponse
	c := call{link: p.link, method: "Scale", matters: len(ledger.Requested)+len(ledger.Ending) > 0}
	c.serve = func(context.Context, call) (proto.Message, error) {
		answer := &apiv1.LaunchResponse{}
		r.sim.Do(func(w *simworld.World, now time.Time) { answer.Results = r.replicas.match(r, w, now, cluster) })
		return answer, nil
	}
	err := c.invoke(ctx, &givenUp)
	return givenUp.GetResults(), err
}

// replicas is the far side of the keyless provider. The simulator's lock guards it.
type replicas struct {
	tick   uint64 // of the newest ledger that it has seen; an older one changes nothing
	serial int
}

// match ends the machines that the ledger is ending, and starts one for each request that no unknown machine answers.
func (s *replicas) match(r *run, w *simworld.World, now time.Time, cluster provider.Cluster) (givenUp []*apiv1.LaunchResult) {
	ledger := cluster.Ledger
	if ledger.Tick < s.tick {
		return nil
	}
	s.tick = ledger.Tick
	r.count(keyless)
	ending := slices.DeleteFunc(slices.Sorted(maps.Keys(ledger.Ending)), func(id string) bool { return id == r.stuckID() })
	w.Terminate(now, clusterName, ending)
	unknown := map[string]int{}
	for _, m := range w.Machines() {
		if ledger.Kept[m.ID] == "" && !ledger.Ending[m.ID] && !m.Terminating {
			unknown[m.NodeType]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ledger.Requested)) {
		requests := ledger.Requested[name]
		requests = requests[min(unknown[name], len(requests)):]
		for unit := range slices.Chunk(requests, r.judge.unitSize(name)) {
			failure := s.start(w, now, cluster, name, r.judge.unitSize(name))
			for _, request := range unit {
				if failure != nil && request.Waited > keylessWait {
					givenUp = append(givenUp, provider.Failed(request.Key, failure.GetClass(), failure.GetMessage()))
				}
			}
		}
	}
	return givenUp
}

const replicaKey = "replica-"

func isReplica(m *simworld.Machine) bool { return strings.HasPrefix(m.Key, replicaKey) }

// start makes one replica. A failure is final, should its request have waited long enough.
func (s *replicas) start(w *simworld.World, now time.Time, cluster provider.Cluster, nodeType string, size int) *apiv1.Failure {
	t := cluster.File.Config.GetNodeTypes()[nodeType]
	if t == nil {
		return &apiv1.Failure{Class: apiv1.Failure_CONFIGURATION, Message: "there is no such type"}
	}
	s.serial++
	failure := w.Launch(now, &apiv1.LaunchRequest{
		ClusterName: clusterName, NodeType: nodeType, Keys: provider.NewCall(fmt.Sprint(replicaKey, s.serial), nodeType, size, nil).Keys,
		Type: &apiv1.NodeType{Resources: t.GetResources(), Labels: t.GetLabels(), GroupSize: t.GroupSize},
	}).GetResults()[0].GetFailure()
	if failure.GetClass() == apiv1.Failure_THROTTLED {
		return &apiv1.Failure{Class: apiv1.Failure_STOCK_OUT, Message: "no machine was made in time"}
	}
	return failure
}

// waitingOwner returns the instance that a keyless machine will be bound to. Those of a type pair up in order.
func (j *judge) waitingOwner(m *simworld.Machine) *record {
	var waiting []*record
	for _, id := range slices.Sorted(maps.Keys(j.instances)) {
		if in := j.instances[id]; in.GetState() == apiv1.Node_REQUESTED && in.GetNodeType() == m.NodeType {
			waiting = append(waiting, in)
		}
	}
	slices.SortStableFunc(waiting, func(a, b *record) int { return a.requestedAt.Compare(b.requestedAt) })
	for _, other := range j.world.Machines() {
		switch {
		case len(waiting) == 0:
			return nil
		case other.NodeType != m.NodeType || other.Terminating || j.byMachine[other.ID] != nil:
		case other == m:
			return waiting[0]
		default:
			waiting = waiting[1:]
		}
	}
	return nil
}
