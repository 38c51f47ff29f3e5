package arrange

import (
	"cmp"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// orderMinWorkers brings a type up to its min_workers with its cheapest offerings, as far as the limits allow.
func (m *market) orderMinWorkers(t *input.Type, lacking int64) {
	if lacking <= 0 {
		return
	}
	offerings := slices.DeleteFunc(slices.Clone(t.Offerings), func(o *input.Offering) bool { return !o.OnSale })
	slices.SortStableFunc(offerings, func(a, b *input.Offering) int {
		return cmp.Or(cmp.Compare(riskedPrice(a), riskedPrice(b)), cmp.Compare(b.Availability, a.Availability))
	})
	for _, o := range offerings {
		if t.Overpriced != nil && m.world.RoomWorkers[t.Index] >= t.Min && o.Price >= m.world.Price(t.Overpriced) {
			continue // it would be no saving
		}
		count := m.orderable(o, pack.RoundUp(lacking-m.minWorkerLaunches[t.Index], o.GroupSize))
		if count == 0 {
			continue
		}
		m.minWorkerLaunches[t.Index] += count
		pools, shares := m.poolsFor(o, m.funds-float64(float64(count)*o.Price), float64(count)*o.Price), make([]int64, len(m.world.Offerings))
		m.level(pools, count, shares)
		for _, pool := range pools {
			if shares[pool.Index] > 0 {
				m.place(&order{Offering: pool, count: shares[pool.Index]})
			}
		}
	}
}

// withMinWorkersAtWork returns a layout in which the nodes that the work needs count toward min_workers, if that is
// better. The cheapest offerings may not suit the work, and would then idle beside its nodes, or take their slots.
func (l *Layout) withMinWorkersAtWork(t terms) (*Layout, terms) {
	ordered, launched := l.market.minWorkerLaunches, l.launchesByType()
	trial := t
	for _, nodeType := range l.world.Types {
		if i := nodeType.Index; ordered[i] > 0 && len(nodeType.Offerings) > 1 && (launched[i] > ordered[i] || !l.servesAll()) {
			if trial.forWork == nil {
				trial.forWork = make([]int64, len(ordered))
			}
			trial.forWork[i] = ordered[i]
		}
	}
	if trial.forWork == nil {
		return l, t
	}
	// Each round counts on no more than the work bought in the last, and the final one is the layout at hand.
	for range minWorkerRounds {
		other, short := arrangeOn(l.world, trial, l.effort.Means), false
		for i, count := range other.launchesByType() {
			if lacking := ordered[i] - count; lacking > 0 && trial.forWork[i] > 0 {
				trial.forWork[i], short = max(0, trial.forWork[i]-lacking), true
			}
		}
		if short {
			continue
		}
		if l.servesMoreThan(other) || !other.launchesAsMany(ordered) {
			break
		}
		return other, trial
	}
	return l, t
}

// minWorkerRounds bounds how often the work is arranged again to find how much of min_workers it takes care of.
const minWorkerRounds = 3

// minWorkersReached returns, by type, the launches that count toward its min_workers.
func (l *Layout) minWorkersReached() []int64 {
	counts := l.launchesByType()
	for i, t := range l.world.Types {
		counts[i] = min(counts[i], lacking(l.world, t))
	}
	return counts
}

func (l *Layout) launchesAsMany(byType []int64) bool {
	for i, count := range l.launchesByType() {
		if count < byType[i] {
			return false
		}
	}
	return true
}

func (l *Layout) launchesByType() []int64 {
	counts := make([]int64, len(l.world.Types))
	for i, mix := range l.mixes() {
		counts[i] = mix.Workers - l.world.Mixes[i].Workers
	}
	return counts
}

// dropSpareMinWorkers cancels the empty nodes for min_workers that the type's other launches make up for.
func (l *Layout) dropSpareMinWorkers() {
	if len(l.market.orders) == 0 {
		return
	}
	launched := l.launchesByType()
	for at := range l.bins {
		b := &l.bins[at]
		if o := b.order; o != nil && o.gang == nil && o.Listing != nil && o.GroupSize == 1 && len(b.load) == 0 {
			drop := min(b.count, max(0, launched[o.Type.Index]-lacking(l.world, o.Type)))
			b.count, launched[o.Type.Index] = b.count-drop, launched[o.Type.Index]-drop
		}
	}
}

// lacking is how many workers a type is short of its min_workers. One that is overpriced does not count.
func lacking(world *input.World, t *input.Type) int64 {
	short := t.Min - world.RoomWorkers[t.Index] - t.Missing
	if t.Overpriced != nil && short == 0 {
		return 1
	}
	return short
}

// InTheWay returns those of some unused hosts whose slots other offerings need, to serve work that is unmet for a limit.
func (o *Outcome) InTheWay(hosts []*input.Host) []*input.Host {
	l := o.layout
	limited := func(s Shortfall) bool { return s.Verdict.Cause == apiv1.Unmet_LIMIT && s.Verdict.Finding == Blocked }
	if len(hosts) == 0 || !slices.ContainsFunc(o.Shortfalls, limited) {
		return nil
	}
	other := arrange(l.world.Without(hosts), l.effort.Means)
	if !other.servesMoreThan(l) {
		return nil
	}
	// The hosts that would only be bought again, to make up the number, stay.
	empty := map[*input.Type]int64{}
	for _, b := range other.bins {
		if b.isLaunched() && b.order != nil && len(b.load) == 0 {
			empty[b.order.Type] += b.count
		}
	}
	var going []*input.Host
	for _, h := range slices.Backward(hosts) { // the cheapest are last
		if empty[h.Type]--; empty[h.Type] < 0 {
			going = append(going, h)
		}
	}
	return going
}
