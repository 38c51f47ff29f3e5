package system

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// This file finds over-buying. A purchase is too much if the judge, with a plain first fit of its own, can place all
// the work that the bought type could run on the other nodes and one machine fewer.

// moment is the framework's truth from one time until the next moment.
type moment struct {
	at     time.Time
	nodes  []*apiv1.ReportedNode
	demand *apiv1.DemandSection
	queued int // the second source's pieces
}

// keepMoments records the world after each change, for as long as a decision may rest on it.
func (j *judge) keepMoments() {
	for {
		select {
		case <-j.ctx.Done():
			return
		case <-j.worldChanged:
		}
		j.sim.Do(func(w *simworld.World, now time.Time) {
			j.moments = append(j.momentsWithin(oldestView), moment{now, w.Nodes(), w.Demand(), j.queued})
		})
	}
}

func (j *judge) noteChange() {
	select {
	case j.worldChanged <- struct{}{}:
	default:
	}
}

func (j *judge) momentsWithin(span time.Duration) []moment {
	moments := j.moments
	for len(moments) > 1 && time.Since(moments[1].at) > span {
		moments = moments[1:]
	}
	return moments
}

// supplier is a node that is room, or will be.
type supplier struct {
	in      *record // nil if it is unmanaged
	machine string  // empty if it has none yet
	total   amounts // until it has joined
	labels  map[string]string
}

// checkNeed fails a purchase that no recent moment calls for. It relaxes the check one allowance at a time.
func (j *judge) checkNeed(nodeType string, bought []*record) {
	p := purchase{judge: j, nodeType: nodeType, supply: j.supply(bought[:j.unitSize(nodeType)]), span: promptly}
	if p.isNeeded() {
		return
	}
	without := func(gone func(supplier) bool) func() {
		return func() { p.supply = slices.DeleteFunc(p.supply, gone) }
	}
	for _, step := range []struct {
		*allowance
		within time.Duration
		relax  func()
	}{
		{hiddenRoom, oldestView, without(func(s supplier) bool { return time.Since(j.hiddenAt[s.machine]) < oldestView })},
		{outgoingRoom, ever, without(j.isDueToEnd)},
		{smallType, ever, func() { p.maybeSmall = true }},
		{mistakenPairing, ever, without(j.mayBeMistaken)},
		{oldView, oldestView, func() { p.span = oldestView }},
		{olderNodes, oldestView, func() { p.apart = true }},
	} {
		if !j.justifies(step.allowance, step.within) {
			continue
		}
		if step.relax(); p.isNeeded() {
			j.use(step.allowance)
			return
		}
	}
	j.noteSupply(j.supply(nil))
	j.fail(launchesOnce, "%d %s were bought, and fewer would have done for %v", len(bought), nodeType, j.world.Demand())
}

// noteSupply puts into the history what the judge has counted as room.
func (j *judge) noteSupply(supply []supplier) {
	for _, s := range supply {
		if i := slices.IndexFunc(j.world.Nodes(), func(n *apiv1.ReportedNode) bool { return n.GetMachineId() == s.machine }); i >= 0 {
			j.note("room: %s has %v, and uses %v", s.machine, j.world.Nodes()[i].GetTotal(), j.world.Nodes()[i].GetUsed())
		} else if s.in != nil {
			j.note("room: %s is %v %s, bought %s", s.in.GetId(), s.in.GetState(), s.machine, s.in.GetInstance().GetReason())
		}
	}
}

// purchase is a type that was just bought, and what its plan may have seen.
type purchase struct {
	*judge
	nodeType string
	supply   []supplier    // less one machine, or one group, of the purchase
	span     time.Duration // how old the view may be
	// maybeSmall says that the nodes to come may have been planned at a small size.
	maybeSmall bool
	// apart says that the demand may be of a later moment than the nodes.
	apart bool
}

func (p purchase) isNeeded() bool {
	supply := slices.DeleteFunc(slices.Clone(p.supply), p.cameTooLate)
	views := p.views()
	return slices.ContainsFunc(p.rulesSince(time.Now().Add(-p.span-idleTick)), func(r rules) bool {
		t := p.rules().GetNodeTypes()[p.nodeType]
		wantsMore := func(supply []supplier) bool {
			candidate := supplier{total: t.GetResources(), labels: t.GetLabels()}
			return slices.ContainsFunc(views, func(m moment) bool { return p.wantsMore(m, r, supply, candidate) })
		}
		return p.countForMinWorkers(supply, r) < r.minOf(p.nodeType) || wantsMore(supply) || p.maybeSmall && wantsMore(shrink(supply))
	})
}

// cameTooLate says whether a node became room after the plan's tick: it was adopted, came back, or joined when overdue.
func (p purchase) cameTooLate(s supplier) bool {
	if s.in == nil {
		return false
	}
	m := p.world.Machine(s.machine)
	return time.Since(s.in.countedAt) < p.span || m != nil && m.Phase == simworld.Alive && time.Since(m.JoinsAt) < p.span && p.isOverdue(s.in)
}

// views returns what the plan may have seen. The two sources report at their own times.
func (p purchase) views() (views []moment) {
	moments := p.momentsWithin(p.span)
	queued := slices.MaxFunc(moments, func(a, b moment) int { return cmp.Compare(a.queued, b.queued) }).queued
	for i, m := range moments {
		views = append(views, moment{nodes: m.nodes, demand: m.demand, queued: queued})
		for k := 0; p.apart && k < i; k++ {
			views = append(views, moment{nodes: moments[k].nodes, demand: m.demand, queued: queued})
		}
	}
	return views
}

// supply lists the sound nodes, present and to come, but for some instances.
func (j *judge) supply(but []*record) (supply []supplier) {
	for _, id := range slices.Sorted(maps.Keys(j.instances)) {
		in := j.instances[id]
		t := j.settings.nodeType(in.GetNodeType())
		s := supplier{in, j.machineOf(in), t.Resources, t.Labels}
		m := j.world.Machine(s.machine)
		sound := s.machine == "" || m != nil && (m.Phase == simworld.Alive || m.Phase == simworld.Booting && !j.isOverdue(in))
		if isRoom(in.GetState()) && sound && !slices.Contains(but, in) {
			supply = append(supply, s)
		}
	}
	for _, n := range j.unmanaged {
		supply = append(supply, supplier{nil, n.ID, n.Resources, n.Labels})
	}
	return supply
}

// isOverdue says whether an instance's machine has had its time to join. Promise 4 then no longer counts it as room.
func (j *judge) isOverdue(in *record) bool {
	return in.GetInstance().GetMachineId() != "" && time.Since(in.GetInstance().GetCreatedAt().AsTime()) >= j.settings.timeouts().join
}

// isOverdueStray says whether an overdue machine may be an unmanaged node, and so is kept. An adopted one may be any such
// node, and one of ours a node that names its type or none.
func (j *judge) isOverdueStray(in *record) bool {
	couldBeIt := func(n simworld.OwnNode) bool { return n.NodeType == "" || n.NodeType == in.GetNodeType() }
	return pending(in.GetState()) && j.isOverdue(in) && (in.adopted() || slices.ContainsFunc(j.unmanaged, couldBeIt) || j.queueHasNode)
}

// countForMinWorkers leaves out the nodes that are so much dearer than the cheapest offering that they get a successor.
func (p purchase) countForMinWorkers(supply []supplier, r rules) (n int) {
	const dear = 1.5
	cheapest := math.Inf(1)
	for _, o := range r.GetNodeTypes()[p.nodeType].GetOfferings() {
		cheapest = min(cheapest, o.GetPricePerHour())
	}
	for _, s := range supply {
		if s.in == nil || s.in.GetNodeType() != p.nodeType {
			continue
		}
		if price, _ := r.price(s.in); pending(s.in.GetState()) || price <= dear*cheapest {
			n++
		}
	}
	return n
}

// isDueToEnd says whether a node has drifted or is over its type's limit. It is no room while it waits for its drain.
func (j *judge) isDueToEnd(s supplier) bool {
	if s.in == nil {
		return false
	}
	r, nodeType := j.rules(), s.in.GetNodeType()
	return j.settings.drift != "" && s.in.driftedFrom(r) || j.countStored(nodeType, counts) > r.maxOf(nodeType)
}

func shrink(supply []supplier) []supplier {
	supply = slices.Clone(supply)
	for i, s := range supply {
		if s.in != nil && s.in.GetNodeType() == shrunken {
			supply[i].total = amounts{"CPU": shrunkenCPUs}
		}
	}
	return supply
}

// mayBeMistaken says whether a launch has no answer, and a node of its type no instance.
// The ledger then shows the two as one, since that node may be the launch's.
func (j *judge) mayBeMistaken(s supplier) bool {
	if s.in == nil || s.in.GetState() != apiv1.Node_REQUESTED && time.Since(s.in.answeredAt) > oldestView {
		return false
	}
	return slices.ContainsFunc(j.world.Nodes(), func(n *apiv1.ReportedNode) bool {
		in := j.byMachine[n.GetMachineId()]
		unclaimed := in == nil || in.adopted() && time.Since(in.countedAt) < oldestView
		return n.GetNodeType() == s.in.GetNodeType() && n.GetMachineId() != s.machine && unclaimed
	})
}

// wantsMore says whether, at a moment, the supply leaves out something that the candidate could hold.
func (p purchase) wantsMore(m moment, r rules, supply []supplier, candidate supplier) bool {
	var nodes, whole []*apiv1.ReportedNode
	for _, s := range supply {
		i := slices.IndexFunc(m.nodes, func(n *apiv1.ReportedNode) bool { return n.GetMachineId() == s.machine })
		node := &apiv1.ReportedNode{Total: s.total, Labels: s.labels}
		if i >= 0 {
			node = m.nodes[i]
		} else if s.in == nil {
			continue // nobody knew that it would come
		}
		nodes, whole = append(nodes, node), append(whole, &apiv1.ReportedNode{Total: node.GetTotal(), Labels: node.GetLabels()})
	}
	var minimum []want
	for _, piece := range m.demand.GetMinimum() {
		minimum = append(minimum, want{Request: piece})
	}
	return slices.ContainsFunc(p.wants(m, r), func(wants []want) bool { return leavesOut(nodes, wants, candidate) }) ||
		leavesOut(whole, minimum, candidate)
}

// want is pieces that need room.
type want struct {
	*apiv1.Request
	// apartIn names a gang of which no node may hold two pieces.
	apartIn string
}

// wants lists all that needs free room at a moment, once for each way in which that may be asked for.
func (p purchase) wants(m moment, r rules) (ways [][]want) {
	wants := []want{{Request: request(r.headroom()+m.queued, amounts{"CPU": headroomCPUs}, "")}}
	for _, waiting := range m.demand.GetDemand() {
		wants = append(wants, want{Request: waiting})
	}
	for _, gang := range m.demand.GetGangs() {
		wants = append(wants, wantOf(gang))
	}
	var pieces []*apiv1.Work
	var lumps []*apiv1.ReportedNode
	for _, n := range m.nodes {
		in := p.byMachine[n.GetMachineId()]
		forced := in != nil && (in.GetInstance().GetDrain().GetForce() || time.Since(in.calledOffAt) < p.span)
		interrupted := in != nil && in.interrupted && n.GetStatus() == apiv1.ReportedNode_DRAINING
		if (interrupted || forced) && len(n.GetWork()) > 0 {
			pieces = append(pieces, n.GetWork()...)
		} else if interrupted && len(n.GetUsed()) > 0 {
			lumps = append(lumps, n)
		}
	}
	ways = [][]want{append(wants, wantsOfPieces(pieces)...)}
	for _, n := range lumps {
		var longer [][]want
		for _, lump := range p.waysToReplace(n) {
			for _, way := range ways {
				longer = append(longer, append(slices.Clip(way), lump))
			}
		}
		ways = longer
	}
	return ways
}

// waysToReplace lists how the unlisted work on a node that is being taken back may be asked for: in the same zone or in
// any, and in as many equal slices as it takes nodes of some type.
func (j *judge) waysToReplace(n *apiv1.ReportedNode) (ways []want) {
	counts := map[float64]bool{1: true}
	for _, t := range j.settings.types {
		var share float64
		for name, amount := range n.GetUsed() {
			share = max(share, amount/t.Resources[name])
		}
		if !math.IsInf(share, 1) {
			counts[math.Ceil(share)] = true
		}
	}
	for _, count := range slices.Sorted(maps.Keys(counts)) {
		slice := amounts{}
		for name, amount := range n.GetUsed() {
			if slice[name] = amount / count; resources.IsDevice(name) && slice[name] > 1 {
				slice[name] = math.Ceil(slice[name])
			}
		}
		ways = append(ways, want{Request: request(int(count), slice, n.GetLabels()["zone"])}, want{Request: request(int(count), slice, "")})
	}
	return ways
}

// wantOf reads a gang of one kind of bundle, as all here are.
func wantOf(gang *apiv1.Gang) want {
	bundle := gang.GetBundles()[0]
	if gang.GetStrategy() == apiv1.Gang_STRICT_SPREAD {
		return want{bundle, gang.GetId()}
	}
	if gang.GetStrategy() != apiv1.Gang_STRICT_PACK {
		return want{Request: bundle}
	}
	together := amounts{}
	for name, amount := range bundle.GetResources() {
		together[name] = amount * float64(bundle.GetCount())
	}
	return want{Request: request(1, together, "")}
}

// each is how many of the pieces an empty node holds.
func (w want) each(total amounts, labels map[string]string) int64 {
	return packingOf(&apiv1.ReportedNode{Total: total, Labels: labels}).place(w)
}

// packing is nodes that are being filled by first fit.
type packing struct {
	space resources.Space
	nodes []*apiv1.ReportedNode
	rooms []resources.Room
}

func packingOf(nodes ...*apiv1.ReportedNode) *packing {
	p := &packing{nodes: nodes}
	for _, n := range nodes {
		p.space.Need(n.GetTotal()) // a room has only the resources that its space already knows
		p.rooms = append(p.rooms, p.space.Room(n.GetTotal(), n.GetUsed(), n.GetDevices()))
	}
	return p
}

// place returns how many of the pieces it found room for.
func (p *packing) place(w want) (placed int64) {
	selector, _ := resources.SelectorOf(w.Request)
	need := p.space.Need(w.GetResources())
	for i, n := range p.nodes {
		most := w.GetCount() - placed
		if w.apartIn != "" && slices.Contains(n.GetGangs(), w.apartIn) {
			continue
		}
		if w.apartIn != "" {
			most = min(most, 1)
		}
		if most > 0 && selector.Matches(n.GetLabels()) {
			placed += p.rooms[i].Take(need, most)
		}
	}
	return placed
}

// leavesOut places the wants on some nodes, and says whether any that the candidate could hold is left over.
func leavesOut(nodes []*apiv1.ReportedNode, wants []want, candidate supplier) bool {
	wants = slices.Clone(wants)
	slices.SortStableFunc(wants, func(a, b want) int { return cmp.Compare(b.GetResources()["CPU"], a.GetResources()["CPU"]) })
	isSuited := func(w want) bool { return w.each(candidate.total, candidate.labels) > 0 }
	others := slices.DeleteFunc(slices.Clone(wants), isSuited)
	p, left := packFirst(nodes, others)
	if left > 0 { // room must not be saved by serving less, so work with little choice gets a chance to go first
		slices.SortStableFunc(others, func(a, b want) int { return cmp.Compare(len(a.suits(nodes)), len(b.suits(nodes))) })
		if again, fewer := packFirst(nodes, others); fewer < left {
			p = again
		}
	}
	return slices.ContainsFunc(wants, func(w want) bool { return isSuited(w) && p.place(w) < w.GetCount() })
}

// packFirst places work in the given order, and counts the wants that it does not serve in full. Each of those has a claim
// to every node that suits it, which a tighter packing might fill.
func packFirst(nodes []*apiv1.ReportedNode, wants []want) (p *packing, left int) {
	p = packingOf(nodes...)
	for _, w := range wants {
		if p.place(w) < w.GetCount() {
			left++
			for _, i := range w.suits(nodes) {
				p.rooms[i] = resources.Room{}
			}
		}
	}
	return p, left
}

// suits returns the places in a list of the nodes that would hold a piece if they were empty.
func (w want) suits(nodes []*apiv1.ReportedNode) (places []int) {
	for i, n := range nodes {
		if w.each(n.GetTotal(), n.GetLabels()) > 0 {
			places = append(places, i)
		}
	}
	return places
}
