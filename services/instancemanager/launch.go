package instancemanager

import (
	"context"
	"maps"
	"sync"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// launcher claims calls in the ledger, and makes those that it wins.
type launcher struct {
	*Service
	maxBatch int
	claimed  moment // nothing is decided on a snapshot that lacks the last claims
	freed    signal
	calls    sync.WaitGroup

	mu  sync.Mutex
	own map[string]ownCall
}

func newLauncher(s *Service) *launcher {
	l := &launcher{Service: s, maxBatch: defaultMaxBatch, freed: newSignal(), own: map[string]ownCall{}}
	if most := s.capabilities.MaxBatch; most > 0 {
		l.maxBatch = min(most, defaultMaxBatch)
	}
	return l
}

func (l *launcher) run(ctx context.Context) {
	defer l.calls.Wait()
	for {
		snap, newer := l.snapshots.Latest()
		if snap != nil && l.claimed.shownBy(snap) {
			l.claim(ctx, snap, l.decide(ctx, snap))
		}
		select {
		case <-newer:
		case <-l.freed:
		case <-ctx.Done():
			return
		}
	}
}

func (l *launcher) decide(ctx context.Context, snap *apiv1.Snapshot) []batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := decideLaunches(snap, launchInput{file: l.file.Load(), own: l.own, maxBatch: l.maxBatch, keyless: !l.capabilities.Keyed, unprepared: l.unprepared()})
	maps.DeleteFunc(l.own, func(id string, call ownCall) bool { return !call.busy && !d.open[id] })
	if l.file.Load() != nil {
		for _, nodeType := range d.unrepeatable {
			l.warn(ctx, warnUnrepeatable, nodeType, "a launch has no answer, and cannot be repeated because the type's launch settings "+
				"have changed since; it waits for its machines to be listed, or for the request time-out")
		}
	}
	return d.batches
}

func (l *launcher) claim(ctx context.Context, snap *apiv1.Snapshot, batches []batch) {
	if len(batches) == 0 {
		return
	}
	attempts, steps := make([]*attempt, len(batches)), make([]*internalv1.Step, len(batches))
	for i, b := range batches {
		if b.launch != nil {
			attempts[i], steps[i] = repeatOf(b)
		} else {
			attempts[i], steps[i] = l.firstAttempt(b, l.prepare(b))
		}
	}
	refusals, at, err := l.ledger.transition(ctx, snap, steps...)
	if err != nil {
		if ctx.Err() == nil {
			l.log.WarnContext(ctx, "cannot claim launches", "error", err, "tick", snap.GetTick())
		}
		return
	}
	// Even if every claim was refused, this snapshot has been used up.
	l.claimed = moment{at.ledgerID, max(at.tick, snap.GetTick()+1)}
	for i, a := range attempts {
		if refusals[i] != "" {
			l.log.DebugContext(ctx, "a launch was not claimed", "launch", a.call.ID, "reason", refusals[i], "tick", snap.GetTick())
			continue
		}
		a.snap, a.claimed = snap, at
		l.remember(a.call.ID, a.inFlight())
		l.calls.Go(func() { l.callAndRecord(ctx, a) })
	}
}

// unprepared says whether the provider has yet to learn, from a list, what it prepares calls with.
func (l *launcher) unprepared() bool {
	_, prepares := l.opts.Provider.(provider.Preparer)
	listed := l.listing.Load()
	return prepares && (listed == nil || listed.at.IsZero())
}

func (l *launcher) prepare(b batch) map[string]string {
	cluster, offering := provider.Cluster{File: b.file}, b.nodes[0].GetInstance().GetOffering()
	if p, ok := l.opts.Provider.(provider.OfferingPreparer); ok && offering != "" {
		return p.PrepareOffering(cluster, b.nodeType, offering)
	}
	if p, ok := l.opts.Provider.(provider.Preparer); ok {
		return p.Prepare(cluster, b.nodeType)
	}
	return nil
}

func (l *launcher) remember(id string, call ownCall) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.own[id] = call
}

// attempt is one claimed try at a call.
type attempt struct {
	call    provider.Call
	number  int32
	file    *config.File
	nodes   map[string]*apiv1.Node // by key: the instances that still wait for this call
	snap    *apiv1.Snapshot        // what it was decided on
	claimed moment
}

func (a *attempt) inFlight() ownCall {
	return ownCall{nodeType: a.call.NodeType, file: a.file, attempt: a.number, busy: true}
}

// firstAttempt draws a random id, so that of two copies that claim the same instances only one can win.
func (s *Service) firstAttempt(b batch, parameters map[string]string) (*attempt, *internalv1.Step) {
	id := "ts" + s.ids.Next()
	a := &attempt{call: b.call(id, len(b.nodes), parameters), number: 1, file: b.file, nodes: map[string]*apiv1.Node{}}
	send := &internalv1.Send{Launch: &apiv1.LaunchCall{
		Id: id, Parameters: parameters, LaunchDigest: b.file.Config.GetNodeTypes()[b.nodeType].GetLaunchDigest(),
	}}
	for i, n := range b.nodes {
		a.nodes[a.call.Keys[i]] = n
		send.InstanceIds = append(send.InstanceIds, n.GetId())
	}
	return a, &internalv1.Step{Kind: &internalv1.Step_Send{Send: send}}
}

func repeatOf(b batch) (*attempt, *internalv1.Step) {
	id := b.launch.GetId()
	a := &attempt{
		call:   b.call(id, int(b.launch.GetSize()), b.launch.GetParameters()),
		number: b.launch.GetAttempt() + 1, file: b.file, nodes: map[string]*apiv1.Node{},
	}
	for _, n := range b.nodes {
		a.nodes[provider.Key(id, int(n.GetInstance().GetLaunchIndex()))] = n
	}
	return a, &internalv1.Step{Kind: &internalv1.Step_Repeat{Repeat: &internalv1.Repeat{LaunchId: id, Attempt: b.launch.GetAttempt()}}}
}
