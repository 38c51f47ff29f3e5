package instancemanager

import (
	"context"
	"fmt"
	"slices"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	terminateBatch = 1000
	// suspectAfter is the number of failed tries after which a batch is searched for the machine that spoils it.
	suspectAfter = 2
	// maxSplits bounds that search in one round, since a provider that is down fails every half too.
	maxSplits = 24
	// remindAfter is how long a machine may stay after the provider agreed to end it, before it is asked again.
	remindAfter = time.Minute
)

// ending is what this process has tried for one instance. Losing it only brings a repeat forward.
type ending struct {
	failures  int
	notBefore time.Time // on the snapshots' clock
}

// decideTerminations returns the instances whose machines to end now, those that have failed before apart,
// and what is still worth remembering. It is pure.
func decideTerminations(snap *apiv1.Snapshot, tried map[string]ending) (plain, suspect []*apiv1.Node, kept map[string]ending) {
	kept = make(map[string]ending, len(tried))
	now := snap.GetTime().AsTime()
	for _, n := range snap.GetNodes() {
		if n.GetState() != apiv1.Node_TERMINATING || n.GetInstance().GetMachineId() == "" {
			continue
		}
		e, known := tried[n.GetId()]
		if !known && n.GetInstance().GetTerminateSentTick() != 0 {
			e.notBefore = now.Add(remindAfter)
		}
		kept[n.GetId()] = e
		switch {
		case !mayAct(snap) || now.Before(e.notBefore):
		case e.failures >= suspectAfter:
			suspect = append(suspect, n)
		default:
			plain = append(plain, n)
		}
	}
	return plain, suspect, kept
}

// terminator asks the provider to end the machines of instances in TERMINATING.
type terminator struct {
	*Service
	tried    map[string]ending
	splits   int      // left in this round
	problems []string // of this round
}

func (t *terminator) run(ctx context.Context) {
	for {
		snap, newer := t.snapshots.Latest()
		if snap != nil {
			t.round(ctx, snap)
		}
		select {
		case <-newer:
		case <-ctx.Done():
			return
		}
	}
}

func (t *terminator) round(ctx context.Context, snap *apiv1.Snapshot) {
	var plain, suspect []*apiv1.Node
	plain, suspect, t.tried = decideTerminations(snap, t.tried)
	if len(t.tried) == 0 {
		t.warnings.clear(warnTerminateFailed, "")
	}
	if len(plain)+len(suspect) == 0 {
		return
	}
	t.splits, t.problems = 0, nil
	for nodes := range slices.Chunk(plain, terminateBatch) {
		t.terminate(ctx, snap, nodes)
	}
	t.splits = maxSplits
	for nodes := range slices.Chunk(suspect, terminateBatch) {
		t.terminate(ctx, snap, nodes)
	}
	if len(t.problems) > 0 {
		t.warn(ctx, warnTerminateFailed, "", "machines cannot be ended yet, and still cost money: "+firstOf(t.problems))
	}
}

func (t *terminator) terminate(ctx context.Context, snap *apiv1.Snapshot, nodes []*apiv1.Node) {
	if ctx.Err() != nil || !mayAct(t.latest()) {
		return
	}
	affected := nodes
	if t.scaler != nil {
		affected = snap.GetNodes() // see clusterToScale
	}
	spared, err := t.ledger.claimTerminate(ctx, affected)
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *apiv1.Node) bool {
		if err == nil && !spared[n.GetId()] {
			return false
		}
		t.tried[n.GetId()] = ending{t.tried[n.GetId()].failures, snap.GetTime().AsTime().Add(backoff(1))}
		return true
	})
	if len(nodes) == 0 {
		return
	}
	machines := make([]string, len(nodes))
	for i, n := range nodes {
		machines[i] = n.GetInstance().GetMachineId()
	}
	callCtx, cancel := context.WithTimeout(ctx, providerTimeout)
	failed, err := t.opts.Provider.Terminate(callCtx, t.cluster(snap, spared), machines)
	worthSplitting := err != nil && callCtx.Err() == nil && provider.ClassOf(err) != apiv1.Failure_THROTTLED
	cancel()
	if worthSplitting && len(nodes) > 1 && t.splits > 0 {
		t.splits--
		t.terminate(ctx, snap, nodes[:len(nodes)/2])
		t.terminate(ctx, snap, nodes[len(nodes)/2:])
		return
	}
	var agreed []string
	for i, n := range nodes {
		cause := err
		if cause == nil {
			cause = failed[machines[i]]
		}
		if cause == nil {
			agreed = append(agreed, n.GetId())
			continue
		}
		t.retryLater(n.GetId())
		t.problems = append(t.problems, fmt.Sprintf("%s: %v", machines[i], cause))
	}
	t.record(ctx, snap, agreed)
}

func (t *terminator) retryLater(id string) {
	failures := t.tried[id].failures + 1
	t.tried[id] = ending{failures, t.latest().GetTime().AsTime().Add(backoff(failures))}
}

func (t *terminator) record(ctx context.Context, snap *apiv1.Snapshot, agreed []string) {
	if len(agreed) == 0 {
		return
	}
	t.log.InfoContext(ctx, "the provider is ending machines", "count", len(agreed), "tick", snap.GetTick())
	step := &internalv1.Step{Kind: &internalv1.Step_TerminateSent{TerminateSent: &internalv1.TerminateSent{InstanceIds: agreed}}}
	_, _, err := t.ledger.transition(ctx, snap, step)
	remindAt := t.latest().GetTime().AsTime().Add(remindAfter)
	for _, id := range agreed {
		if err != nil {
			t.retryLater(id)
		} else {
			t.tried[id] = ending{notBefore: remindAt}
		}
	}
	t.listSoon.raise()
}
