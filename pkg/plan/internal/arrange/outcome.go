package arrange

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Outcome is what a finished layout comes to. It never changes.
type Outcome struct {
	// Purchases is the new nodes, by offering. It is nil if there are none.
	Purchases [][]Purchase
	// Shortfalls is the requests that are not served in full, in the snapshot's order, by rank.
	Shortfalls []Shortfall

	layout *Layout
	probes map[*input.Host]bool // the pending hosts that will show whether their types can hold some work
	served []int64              // by request
	loads  []pack.Load          // by host; nil if none has a load
}

// Purchase is some new nodes of one offering with the same load, whose items are indexes of shapes.
type Purchase struct {
	Load          pack.Load
	Count         int64
	ForMinWorkers bool
	// Batch is the gang for which the nodes are asked for all or none, if any.
	Batch *input.Gang
	// First marks the first hosts of groups.
	First bool
	// Probe is the shape for which a node is bought, to learn whether its type can hold that.
	Probe *input.Shape
}

// Shortfall is the part of one request that is unmet.
type Shortfall struct {
	Request *input.Request
	Count   int64
	// Verdict is shared by the requests that are unmet for the same reason.
	Verdict *Verdict
}

// LeadsGang says whether the request is a gang's first bundle, which speaks for the gang.
func (s *Shortfall) LeadsGang() bool {
	return s.Request.Gang != nil && s.Request == s.Request.Gang.Requests[0]
}

// Outcome shares each shape's placed pieces among its requests, in their order, and judges those that come short.
func (l *Layout) Outcome() *Outcome {
	o := &Outcome{layout: l, served: make([]int64, len(l.world.Requests))}
	placed, judge := l.served(), judge{Layout: l}
	for i, r := range l.world.Requests {
		switch {
		case r.Gang != nil && l.admitted[r.Gang.Index]:
			o.served[i] = r.Wanted
		case r.Gang == nil && r.Shape != nil:
			o.served[i] = min(r.Packed(), placed[r.Shape.Index])
			placed[r.Shape.Index] -= o.served[i]
		}
		if o.served[i] != r.Wanted {
			o.Shortfalls = append(o.Shortfalls, Shortfall{r, max(1, r.Wanted-o.served[i]), judge.verdictOn(r, o.served[i])})
		}
	}
	o.Purchases = l.purchases()
	o.probe()
	for i := range l.bins {
		if b := &l.bins[i]; b.host != nil && len(b.load) > 0 {
			if o.loads == nil {
				o.loads = make([]pack.Load, len(l.world.Hosts))
			}
			o.loads[b.host.Index] = b.load
		}
	}
	return o
}

// Served returns how many of a request's pieces are placed.
func (o *Outcome) Served(r *input.Request) int64 { return o.served[r.Serial] }

// LoadOn returns what the plan puts on a host.
func (o *Outcome) LoadOn(h *input.Host) pack.Load {
	if o.loads == nil {
		return nil
	}
	return o.loads[h.Index]
}

// MinWorkerLaunches returns how many nodes of a type are launched to reach its min_workers.
func (o *Outcome) MinWorkerLaunches(t *input.Type) int64 {
	return o.layout.market.minWorkerLaunches[t.Index]
}

// Allowance returns what the limits leave for an offering after this plan's launches. For nil, only the cluster's are set.
func (o *Outcome) Allowance(t *input.Offering) policy.Allowance { return o.layout.allowanceOf(t) }

// purchases returns the new nodes, by offering.
func (l *Layout) purchases() [][]Purchase {
	if !slices.ContainsFunc(l.bins, func(b bin) bool { return b.isLaunched() }) {
		return nil
	}
	byOffering, byLot := make([][]Purchase, len(l.world.Offerings)), make([][]bin, len(l.market.lots))
	for _, b := range l.bins {
		switch o := b.order; {
		case !b.isLaunched():
		case o != nil:
			byOffering[o.Index] = append(byOffering[o.Index], Purchase{
				Load: b.load, Count: b.count, First: b.first, ForMinWorkers: o.gang == nil && o.probe == nil, Batch: o.gang, Probe: o.probe,
			})
		default:
			byLot[b.lot.index] = append(byLot[b.lot.index], b)
		}
	}
	shares, given := make([]int64, len(l.world.Offerings)), make([]int64, len(l.world.Offerings))
	for i, bins := range byLot {
		o := l.market.lots[i]
		l.spread(o, l.bought[i], l.world.Snapshot.GetTick(), shares)
		for _, b := range bins {
			for _, t := range o.standIns() {
				if count := min(b.count, shares[t.Index]-given[t.Index]); count > 0 {
					byOffering[t.Index] = append(byOffering[t.Index], Purchase{Load: b.load, Count: count, First: b.first})
					b.count, given[t.Index] = b.count-count, given[t.Index]+count
				}
			}
		}
	}
	return byOffering
}
