package instancemanager

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// mayAct says whether anything may be launched or ended.
func mayAct(snap *apiv1.Snapshot) bool {
	return snap.GetConfig() != nil && !snap.GetStale() && !snap.GetPaused() && !snap.GetDryRun()
}

// exists says whether a node is an instance that has, or will have, a machine.
func exists(n *apiv1.Node) bool {
	return n.GetInstance() != nil && policy.Exists(n.GetState())
}

// awaitsList says whether an instance needs a list of the provider's to move on.
func awaitsList(n *apiv1.Node) bool {
	switch n.GetState() {
	case apiv1.Node_REQUESTED, apiv1.Node_TERMINATING:
		return true
	case apiv1.Node_ALLOCATED:
		return !n.GetInstance().GetListed()
	default:
		return false
	}
}

// restarted says whether the state-manager may have lost what it does not store between two snapshots.
// It comes back stale, and its ticks jump to a new block.
func restarted(before, after *apiv1.Snapshot) bool {
	const longestSkip = 20
	return before.GetLedgerId() != after.GetLedgerId() ||
		after.GetStale() && !before.GetStale() || after.GetTick() > before.GetTick()+longestSkip
}

// ledgerOf is the snapshot as a provider.Scaler needs it. The spared instances are kept.
func ledgerOf(snap *apiv1.Snapshot, spared map[string]bool) *provider.Ledger {
	ledger := &provider.Ledger{
		ID: snap.GetLedgerId(), Tick: snap.GetTick(),
		Requested: map[string][]provider.Request{}, Kept: map[string]string{}, Ending: map[string]bool{},
	}
	now := snap.GetTime().AsTime()
	for _, n := range snap.GetNodes() {
		switch in := n.GetInstance(); {
		case !exists(n):
		case n.GetState() == apiv1.Node_REQUESTED:
			ledger.Requested[n.GetNodeType()] = append(ledger.Requested[n.GetNodeType()], provider.Request{
				Key:    policy.KeyOf(in),
				Waited: now.Sub(in.GetStateSince().AsTime()),
			})
		case in.GetMachineId() == "":
		case n.GetState() == apiv1.Node_TERMINATING && !spared[n.GetId()]:
			ledger.Ending[in.GetMachineId()] = true
		default:
			ledger.Kept[in.GetMachineId()] = n.GetNodeType()
		}
	}
	for _, requests := range ledger.Requested {
		slices.SortStableFunc(requests, func(a, b provider.Request) int { return cmp.Compare(b.Waited, a.Waited) })
	}
	return ledger
}
