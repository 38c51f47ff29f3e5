package disrupt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// victims returns one host for each unit that has a chosen member, in the order in which they go: pending ones, then
// the longest idle, then the least used. A group stands where its last chosen member would.
func (f *Fates) victims(chosen func(*input.Host) bool) []*input.Host {
	var ranked []victim
	for _, h := range f.cluster.Hosts {
		if chosen(h) && h.Endable() && !f.Of(h).Settled() {
			ranked = append(ranked, victim{h, stage(h), usedShare(h)})
		}
	}
	slices.SortFunc(ranked, compareVictims)
	var hosts []*input.Host
	seen := map[string]bool{}
	for _, v := range slices.Backward(ranked) {
		if group := v.GetGroup(); group == "" || !seen[group] {
			hosts, seen[group] = append(hosts, v.Host), true
		}
	}
	slices.Reverse(hosts)
	return hosts
}

type victim struct {
	*input.Host
	stage int
	used  float64
}

func compareVictims(a, b victim) int {
	return cmp.Or(
		cmp.Compare(a.stage, b.stage),
		cmp.Compare(b.Idle, a.Idle),
		cmp.Compare(a.used, b.used),
		strings.Compare(a.GetId(), b.GetId()),
	)
}

// stage is how much would be lost with a host: least while QUEUED, most once it is busy.
func stage(h *input.Host) int {
	if h.IsBusy {
		return len(policy.ExistingStates)
	}
	return slices.Index(policy.ExistingStates, policy.StateOf(h.Node))
}

// usedShare is the largest share in use of any of a host's resources.
func usedShare(h *input.Host) (share float64) {
	for name, quantity := range h.NewestUse() {
		if total := h.Size()[name]; total > 0 {
			share = max(share, quantity/total)
		}
	}
	return share
}
