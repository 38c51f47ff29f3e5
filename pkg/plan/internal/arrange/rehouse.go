package arrange

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

const (
	// mostRehoused bounds the hosts that are looked at as room, so that a question costs the same in any cluster.
	mostRehoused = 512
	// rehouseEffort is for the search behind one question.
	rehouseEffort = 40_000
	// mostForeseen bounds the pieces whose places are foreseen one by one. More than that are small, and fit like sand.
	mostForeseen = 256
)

// Rehouser answers "what if these hosts were gone?" on a layout of the waiting work. An answer that is kept takes its
// room and its launches from all later ones.
type Rehouser struct {
	l     *Layout
	binOf map[*input.Host]int
	// spoken has the hosts that waiting work, or an answer that was kept, relies on.
	spoken map[*input.Host]bool
	// mixes counts, by type, the workers that there will be once the answers that were kept are carried out.
	mixes []policy.Mix
	// staying is the same for those that are room, which are what min_workers counts.
	staying []int64
}

// Question is some hosts that would go, and the work that runs on them.
type Question struct {
	Hosts  []*input.Host
	Pieces []input.Pieces
	// Own, if not empty, is the replacements that were launched for it. Nothing more may then be.
	Own []*input.Host

	noCappedSpot bool
}

// Answer is where the work would go.
type Answer struct {
	// Launches is the new nodes, by offering. It is nil if there are none.
	Launches []int64
	// Price is that of the new nodes, and of the idle hosts that would otherwise have gone.
	Price float64
}

// NewRehouser serves the waiting work. It returns nil if that takes a launch.
func NewRehouser(world *input.World, asked []*input.Host) *Rehouser {
	l := newLayout(world, newMarket(world, openTerms(world)), &effort{left: planEffort})
	if l = l.serveAll(); l.launchesAny() {
		return nil
	}
	l.compact()
	l.bins = slices.DeleteFunc(l.bins, func(b bin) bool { return b.host == nil })
	if len(l.bins) > mostRehoused {
		l.keepRoomiest(asked)
	}
	l.index, l.journal = nil, nil
	r := &Rehouser{l: l, binOf: map[*input.Host]int{}, spoken: map[*input.Host]bool{}, mixes: slices.Clone(world.Mixes)}
	r.staying = slices.Clone(world.RoomWorkers)
	for at, b := range l.bins {
		r.binOf[b.host] = at
		for _, step := range b.load {
			rank := world.Shapes[step.Item].Rank
			r.spoken[b.host] = r.spoken[b.host] || rank == input.RankDemand || rank == input.RankGang
		}
		// What is bought for other work, or for another move, is no room for this one.
		if b.host.Pending() || policy.RoleOf(b.host.Node) == apiv1.MovePart_WAITING ||
			policy.RoleOf(b.host.Node) == apiv1.MovePart_REPLACEMENT && len(b.host.GetWork()) == 0 {
			l.bins[at].count = 0
		}
	}
	return r
}

// keepRoomiest drops all bins but those that are asked about, those of moves, and the ones with most room for sale.
func (l *Layout) keepRoomiest(asked []*input.Host) {
	worth := make(map[*input.Host]float64, len(l.bins))
	for _, b := range l.bins {
		worth[b.host] = l.world.Price(b.host) * (1 - policy.NodeFullness(l.world.Config, b.host.Node))
		if b.host.GetInstance().GetMove() != nil {
			worth[b.host] = infinity
		}
	}
	for _, h := range asked {
		worth[h] = infinity
	}
	slices.SortStableFunc(l.bins, func(a, b bin) int { return cmp.Compare(worth[b.host], worth[a.host]) })
	kept := mostRehoused
	for kept < len(l.bins) && worth[l.bins[kept].host] == infinity {
		kept++
	}
	l.bins = l.bins[:kept]
	slices.SortStableFunc(l.bins, func(a, b bin) int { return cmp.Compare(a.host.Tier, b.host.Tier) })
}

// Free says whether a host may be asked about: it is room, and nothing is planned to go there.
func (r *Rehouser) Free(h *input.Host) bool {
	_, isRoom := r.binOf[h]
	return isRoom && !r.spoken[h]
}

// Ask returns the cheapest way to house the work, if there is one.
func (r *Rehouser) Ask(q Question) (answer Answer, fits bool) {
	start := r.l.mark()
	defer r.l.rollBack(start)
	return r.house(q)
}

// Keep makes an answer stand.
func (r *Rehouser) Keep(q Question) (answer Answer, fits bool) {
	l := r.l
	start := l.mark()
	if answer, fits = r.house(q); !fits {
		l.rollBack(start)
		return answer, false
	}
	for _, c := range l.journal[start.changes:] {
		if c.was.host != nil {
			r.spoken[c.was.host] = true
		}
	}
	after := r.mixesAfter(q, answer)
	for i := range after {
		r.staying[i] += after[i].Workers - r.mixes[i].Workers
	}
	r.mixes = after
	// Its new nodes still count against the limits, but are no room for another move.
	for at := start.bins; at < len(l.bins); at++ {
		l.bins[at].room = l.world.NoRoom()
	}
	for _, h := range q.Own {
		if at, isRoom := r.binOf[h]; isRoom {
			l.resize(l.edit(at), 0)
		}
	}
	return answer, true
}

// house finds room for the work. If that would be too much spot, it looks again without the spot of types that cap it.
func (r *Rehouser) house(q Question) (answer Answer, fits bool) {
	start := r.l.mark()
	if answer, fits = r.houseAsAsked(q); answer.Launches == nil {
		return answer, fits
	}
	after := r.mixesAfter(q, answer)
	if !slices.ContainsFunc(r.l.world.Types, func(t *input.Type) bool { return overSpotShare(t, r.mixes[t.Index], after[t.Index]) }) {
		return answer, fits
	}
	r.l.rollBack(start)
	q.noCappedSpot = true
	return r.houseAsAsked(q)
}

func (r *Rehouser) mixesAfter(q Question, answer Answer) []policy.Mix {
	mixes := slices.Clone(r.mixes)
	for _, h := range q.Hosts {
		mixes[h.Type.Index].Add(r.l.world.Listing(h), -1)
	}
	for i, count := range answer.Launches {
		o := r.l.world.Offerings[i]
		mixes[o.Type.Index].Add(o.Listing, count)
	}
	return mixes
}

func (r *Rehouser) houseAsAsked(q Question) (answer Answer, fits bool) {
	l := r.l
	start, before := l.mark(), slices.Clone(l.bought)
	pieces := r.vacate(q)
	if len(r.serve(q, pieces)) > 0 {
		return answer, false
	}
	idle, reached := r.keepMinWorkers(q, start)
	if !reached {
		return answer, false
	}
	answer.Price = r.priceSince(start) + idle
	if slices.Equal(l.bought, before) {
		return answer, true
	}
	// What earlier answers buy is spread first, so that this one's launches go on from there.
	earlier := make([]int64, len(l.world.Offerings))
	for i, o := range l.market.lots {
		r.spread(o, before[i], earlier)
	}
	answer.Launches = slices.Clone(earlier)
	for i, o := range l.market.lots {
		r.spread(o, l.bought[i]-before[i], answer.Launches)
	}
	for i := range earlier {
		answer.Launches[i] -= earlier[i]
	}
	return answer, true
}

// keepMinWorkers buys the cheapest nodes that keep the types of the hosts that go at their min_workers. It returns
// their price, and whether it could.
func (r *Rehouser) keepMinWorkers(q Question, start mark) (price float64, reached bool) {
	l, short := r.l, map[*input.Type]int64{}
	for _, h := range q.Hosts {
		short[h.Type]++
	}
	for _, b := range l.bins[start.bins:] {
		if b.lot.Listing != nil {
			short[b.lot.Type] -= b.count
		}
	}
	for _, h := range q.Hosts {
		count := short[h.Type] + h.Type.Min - r.staying[h.Type.Index]
		if count <= 0 || len(h.Type.Offerings) == 1 {
			continue
		}
		slots, funds := l.allowance()
		at := slices.IndexFunc(l.market.lots, func(o *lot) bool { return o.Type == h.Type && q.mayBuy(o) && l.buyable(o, slots, funds) >= count })
		if at < 0 {
			return 0, false
		}
		o := l.market.lots[at]
		l.add(bin{lot: o, room: o.Empty}, count)
		price, short[h.Type] = price+float64(float64(count)*o.Price), short[h.Type]-count
	}
	return price, true
}

// spread pays no premium for more spot pools under a cap on price, since later answers would not know of it.
func (r *Rehouser) spread(o *lot, count int64, byOffering []int64) {
	if m := r.l.market; count > 0 && o.IsSpot() && m.funds < infinity {
		m.level(m.poolsFor(o.Offering, 0, infinity), count, byOffering)
	} else {
		r.l.spread(o, count, 0, byOffering)
	}
}

// vacate closes the hosts that would go, and returns all that must leave them: headroom and the minimum too.
func (r *Rehouser) vacate(q Question) []input.Pieces {
	l, pieces := r.l, slices.Clone(q.Pieces)
	for _, h := range q.Hosts {
		b := l.edit(r.binOf[h])
		for _, step := range b.load {
			pieces = append(pieces, l.world.Shapes[step.Item].Times(step.Count))
		}
		l.resize(b, 0)
	}
	for _, h := range q.Own {
		if at, isRoom := r.binOf[h]; isRoom {
			l.resize(l.edit(at), 1)
		}
	}
	return input.Merged(pieces)
}

// mayBuy allows only lots that are proven, start singly, and are as favoured as the hosts that they would replace.
func (q Question) mayBuy(o *lot) bool {
	outranked := slices.ContainsFunc(q.Hosts, func(h *input.Host) bool { return h.Offering.Priority() > o.Priority() })
	return len(q.Own) == 0 && !outranked && o.GroupSize == 1 && o.Availability >= input.TrustedFrom &&
		(!q.noCappedSpot || !o.IsCappedSpot())
}

func (r *Rehouser) serve(q Question, pieces []input.Pieces) (left []input.Pieces) {
	l := r.l
	if l.firstFitAll(pieces) {
		return nil
	}
	lots := slices.DeleteFunc(slices.Clone(l.market.lots), func(o *lot) bool { return !q.mayBuy(o) })
	l.effort.left = rehouseEffort
	return l.buy(slices.Clone(pieces), input.Ranks, lots)
}

// priceSince sums the new nodes and the idle workers that have got a load since a mark.
func (r *Rehouser) priceSince(start mark) (price float64) {
	l, seen := r.l, map[int]bool{}
	for _, b := range l.bins[start.bins:] {
		if len(b.load) > 0 {
			price += float64(float64(b.count) * b.lot.Price)
		}
	}
	for _, c := range l.journal[start.changes:] {
		if h := c.was.host; h != nil && !seen[c.at] {
			seen[c.at] = true
			// A node that has just joined may count as busy with nothing on it.
			unused := h.Tier != input.TierBusy || policy.RoleOf(h.Node) == apiv1.MovePart_REPLACEMENT && len(h.GetWork()) == 0
			wouldGo := unused && h.Type != nil && l.world.RoomWorkers[h.Type.Index] > h.Type.Min
			if wouldGo && len(c.was.load) == 0 && len(l.bins[c.at].load) > 0 {
				price += l.world.Price(h)
			}
		}
	}
	return price
}

// Foresee returns what an answer is likely to cost in fact. The framework does not follow the plan: it spreads work
// over the roomiest nodes, in an order of its own, which may wake an idle node or leave a later piece with no room.
func (r *Rehouser) Foresee(q Question, answer Answer) (price float64) {
	var single []*input.Shape
	for _, w := range input.LargestFirst(input.Merged(slices.Clone(q.Pieces))) {
		if int64(len(single))+w.Count > mostForeseen {
			return answer.Price
		}
		single = append(single, slices.Repeat([]*input.Shape{w.Shape}, int(w.Count))...)
	}
	largestFirst := r.spreadOut(q, answer, single)
	slices.Reverse(single)
	return max(answer.Price, (largestFirst+r.spreadOut(q, answer, single))/2)
}

func (r *Rehouser) spreadOut(q Question, answer Answer, single []*input.Shape) float64 {
	l := r.l
	start := l.mark()
	defer l.rollBack(start)
	r.vacate(q)
	for i, count := range answer.Launches {
		if count > 0 {
			l.add(bin{lot: l.market.lotOf[i], room: l.world.Offerings[i].Empty}, count)
		}
	}
	var left []input.Pieces
	for _, s := range single {
		at := l.emptiestBin(s, func(at int) bool { return !l.wastesDevices(at, s) })
		if at < 0 {
			at = l.emptiestBin(s, func(int) bool { return true })
		}
		if at < 0 {
			left = append(left, s.Times(1))
		} else {
			l.split(at, 1).take(s, 1)
		}
	}
	if q.Own = nil; len(left) > 0 && len(r.serve(q, input.Merged(left))) > 0 {
		return infinity
	}
	return r.priceSince(start)
}

// wastesDevices says whether a bin has GPUs that a shape does not need. Ray keeps such nodes for last.
func (l *Layout) wastesDevices(at int, s *input.Shape) bool {
	if s.Requests[0].GetResources()["GPU"] > 0 {
		return false
	}
	if b := &l.bins[at]; b.host != nil {
		return b.host.Size()["GPU"] > 0
	}
	return l.bins[at].lot.Resources["GPU"] > 0
}
