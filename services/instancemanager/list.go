package instancemanager

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	// promptList is the pause before the list that follows a change. It doubles while instances wait for one.
	promptList = 100 * time.Millisecond
	// listSpacing times a list's own duration is the least pause before the next, so prompt lists never swamp a provider.
	listSpacing = 3
)

// listing is the provider's newest view.
type listing struct {
	machines []*apiv1.Machine
	at       time.Time // zero until a list has succeeded
	err      string
}

// lister keeps the ledger told of what the provider has.
type lister struct {
	*Service
	pause time.Duration
}

func (l *lister) run(ctx context.Context) {
	l.pause = promptList
	for {
		snap := l.await(ctx, func(snap *apiv1.Snapshot) bool { return snap.GetConfig() != nil })
		if snap == nil {
			return
		}
		took, ok := l.round(ctx, snap)
		if ok && !slices.ContainsFunc(l.latest().GetNodes(), awaitsList) {
			l.pause = l.opts.ListInterval
		} else {
			l.pause = min(2*l.pause, l.opts.ListInterval)
		}
		if !l.waitForNext(ctx, snap, min(listSpacing*took, l.opts.ListInterval)) {
			return
		}
	}
}

// waitForNext waits out the pause, or only the least that it must once something changes. It returns false if ctx ended.
func (l *lister) waitForNext(ctx context.Context, seen *apiv1.Snapshot, least time.Duration) bool {
	earliest := time.Now().Add(max(least, promptList))
	timer := time.NewTimer(max(least, l.pause))
	defer timer.Stop()
	for {
		snap, newer := l.snapshots.Latest()
		if restarted(seen, snap) {
			l.listSoon.raise()
		}
		seen = snap
		select {
		case <-newer:
		case <-l.listSoon:
			l.pause = promptList
			return wait.For(ctx, time.Until(earliest))
		case <-timer.C:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

// round lists once and reports it. It returns how long the provider took.
func (l *lister) round(ctx context.Context, snap *apiv1.Snapshot) (took time.Duration, ok bool) {
	asOf, began := l.ledger.newest(snap), time.Now()
	req := l.list(ctx, snap)
	took = time.Since(began)
	if ctx.Err() != nil || l.latest().GetLedgerId() != asOf.ledgerID {
		return took, false
	}
	l.publish(ctx, req)
	req.AsOfTick, req.Keyless = asOf.tick, !l.capabilities.Keyed
	req.Warnings = sendable(append(l.warnings.current(), req.GetWarnings()...))
	if err := l.ledger.reportMachines(ctx, req); err != nil {
		if ctx.Err() == nil {
			l.log.WarnContext(ctx, "cannot report the provider's list", "error", err, "tick", snap.GetTick())
		}
		return took, false
	}
	if now := l.latest(); l.scaler != nil && req.GetError() == "" && mayAct(now) && asOf.shownBy(now) {
		l.scale(ctx, now)
	}
	return took, req.GetError() == ""
}

func (l *lister) list(ctx context.Context, snap *apiv1.Snapshot) *internalv1.ReportMachinesRequest {
	switch {
	case l.opts.Provider != nil:
	case snap.GetDryRun():
		return &internalv1.ReportMachinesRequest{}
	default:
		return &internalv1.ReportMachinesRequest{Error: "the instance-manager was started for a dry run, and the state-manager was not"}
	}
	callCtx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	cluster := l.cluster(snap, nil)
	expected := &provider.MachineIDs{}
	for _, n := range snap.GetNodes() {
		if id := n.GetInstance().GetMachineId(); id != "" && policy.HoldsSlot(n.GetState()) {
			expected.IDs = append(expected.IDs, id)
		}
	}
	cluster.Expected = expected
	listed, err := l.opts.Provider.List(callCtx, cluster)
	if err == nil && len(listed.Machines) > maxMachines {
		err = fmt.Errorf("it has %d machines, and the limit is %d", len(listed.Machines), maxMachines)
	}
	if err != nil {
		return &internalv1.ReportMachinesRequest{Error: text(cmp.Or(err.Error(), "it gave no reason"))}
	}
	machines, faults := usableMachines(listed.Machines)
	if len(faults) > 0 {
		l.warn(ctx, warnBadAnswer, "", "part of the provider's list was set aside: "+firstOf(faults))
	} else {
		l.warnings.clear(warnBadAnswer, "")
	}
	return &internalv1.ReportMachinesRequest{Machines: machines, Warnings: listed.Warnings}
}

// publish keeps a list for ListMachines.
func (l *lister) publish(ctx context.Context, req *internalv1.ReportMachinesRequest) {
	if req.GetError() == "" {
		l.listing.Store(&listing{machines: req.GetMachines(), at: time.Now()})
		return
	}
	var failed listing
	if last := l.listing.Load(); last != nil {
		failed = *last
	}
	if failed.err != req.GetError() {
		l.log.WarnContext(ctx, req.GetError(), "tick", l.latest().GetTick())
	}
	failed.err = req.GetError()
	l.listing.Store(&failed)
}

// scale has a keyless provider match the ledger, and records the keys that it gives up on.
func (l *lister) scale(ctx context.Context, snap *apiv1.Snapshot) {
	callCtx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	cluster, err := l.clusterToScale(callCtx, snap)
	if err != nil {
		return // the next list tries again
	}
	givenUp, err := l.scaler.Scale(callCtx, cluster)
	if err != nil {
		l.warn(ctx, warnScaleFailed, "", "the provider cannot be made to match the ledger: "+err.Error())
		return
	}
	l.warnings.clear(warnScaleFailed, "")
	byCall := map[string][]*apiv1.LaunchResult{}
	for _, r := range givenUp {
		if id, _, ok := policy.ParseLaunchKey(r.GetKey()); ok {
			byCall[id] = append(byCall[id], failedResult(r.GetKey(), r.GetFailure()))
		}
	}
	var steps []*internalv1.Step
	for _, id := range slices.Sorted(maps.Keys(byCall)) {
		steps = append(steps, answerStep(id, 0, byCall[id]))
	}
	if len(steps) == 0 {
		return
	}
	if _, _, err := l.ledger.transition(ctx, snap, steps...); err != nil && ctx.Err() == nil {
		l.log.WarnContext(ctx, "cannot record failed launches", "error", err, "tick", snap.GetTick())
	}
	l.listSoon.raise()
}
