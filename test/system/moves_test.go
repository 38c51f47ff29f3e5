package system

import (
	"slices"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const minAge = 15 * time.Second

// restartTime is 0, and so no work is listed, unless work is moved.
func (s *settings) restartTime() time.Duration {
	if !s.moves {
		return 0
	}
	return 8 * time.Second
}

// withWaste makes most work restartable, and adds some that leaves nodes half empty: a short burst beside long pieces.
func withWaste(d *dice, work []arrival) []arrival {
	for i := range work {
		work[i].job.Restartable = d.chance(0.8)
	}
	for range d.number(2, 4) {
		at, needs := d.span(0, storm), pick(d, amounts{"CPU": 3}, amounts{"CPU": 1, "GPU": 1}, amounts{"slot": 1})
		work = append(work,
			arrival{at, simworld.Job{Name: "burst", Request: request(d.number(2, 4), needs, ""), Duration: 20 * time.Second}},
			arrival{at, simworld.Job{Name: "long", Request: request(1, needs, ""), Duration: simworld.Forever, Restartable: true}})
	}
	return work
}

// checkReplacement lets a move buy only what is cheaper than the nodes that it would end.
func (j *judge) checkReplacement(move string) {
	var bought, freed float64
	for _, in := range j.instances {
		price, _ := j.rules().price(in)
		if part := in.GetInstance().GetMove(); part.GetId() == move && part.GetRole() == apiv1.MovePart_REPLACEMENT {
			bought += price
		} else if part.GetId() == move {
			freed += price
		}
	}
	if !j.settings.moves || bought >= freed {
		j.fail(launchesOnce, "%s buys %.2f an hour to free %.2f", move, bought, freed)
	}
}

// checkMoveDrain lets a move drain only with no deadline, and once all of its replacements have joined.
func (j *judge) checkMoveDrain(t transition) {
	j.moveDrains++
	j.promised[t.GetInstance().GetMove().GetId()] = t.GetInstance().GetMove().GetSavingPerHour()
	j.count(movesMade)
	if !j.settings.moves || t.GetInstance().GetDrain().GetDeadline() != nil {
		j.fail(sparesWork, "%s is drained for a move that may kill its work", t.GetId())
	}
	for _, in := range j.instances {
		if move := in.GetInstance().GetMove(); move.GetId() == t.GetInstance().GetMove().GetId() && move != nil && pending(in.GetState()) {
			j.fail(sparesWork, "%s is drained before %s has joined", t.GetId(), in.GetId())
		}
	}
}

// cannotLeave says whether a node has work that cannot be moved, or whose copy waits for room.
func (j *judge) cannotLeave(m *simworld.Machine) bool {
	nodes, demand := j.world.Nodes(), j.world.Demand()
	n := nodes[slices.IndexFunc(nodes, func(n *apiv1.ReportedNode) bool { return n.GetMachineId() == m.ID })]
	return len(demand.GetDemand())+len(demand.GetGangs()) > 0 || slices.ContainsFunc(n.GetWork(), func(w *apiv1.Work) bool { return !w.GetMovable() })
}

// wantsOfPieces lists the room that running pieces would need elsewhere. Those of a strict gang are one want.
func wantsOfPieces(pieces []*apiv1.Work) (wants []want) {
	bundles := map[string]*apiv1.Request{}
	var gangs []*apiv1.Gang
	for _, piece := range pieces {
		one, strategy := request(1, piece.GetResources(), piece.GetSelector()["zone"]), piece.GetGangStrategy()
		switch id := piece.GetGang(); {
		case strategy != apiv1.Gang_STRICT_PACK && strategy != apiv1.Gang_STRICT_SPREAD:
			wants = append(wants, want{Request: one})
		case bundles[id] != nil:
			*bundles[id].Count++
		default:
			bundles[id], gangs = one, append(gangs, &apiv1.Gang{Id: id, Strategy: strategy, Bundles: []*apiv1.Request{one}})
		}
	}
	for _, gang := range gangs {
		wants = append(wants, wantOf(gang))
	}
	return wants
}

// checkMovesRest lets a cluster that is at rest stand. Moves that a pause had held back may follow, and then no more,
// unless cheaper types recover one after another and the moves save all that they promise.
func (r *run) checkMovesRest() {
	if !r.settings.moves {
		return
	}
	var before, machines int
	var price float64
	r.sim.Do(func(w *simworld.World, _ time.Time) {
		before, machines, price = r.judge.moveDrains, len(w.Machines()), r.judge.runningPrice()
		clear(r.judge.promised)
	})
	r.sleep(10 * time.Minute)
	r.sim.Do(func(*simworld.World, time.Time) {
		for _, saving := range r.judge.promised {
			price -= saving
		}
		saved := r.judge.runningPrice() <= price+1e-6
		if drains := r.judge.moveDrains - before; drains > machines && (!saved || !r.allows(movesInSteps, ever)) {
			r.fail(converges, "%d nodes were drained for moves in a steady cluster of %d", drains, machines)
		}
	})
}

func (j *judge) runningPrice() (sum float64) {
	for _, in := range j.instances {
		if price, _ := j.rules().price(in); in.GetState() == apiv1.Node_RUNNING {
			sum += price
		}
	}
	return sum
}

func TestALargeNodeIsReplacedByASmallOneThroughACrash(t *testing.T) {
	story(t, func(s *settings) { s.moves = true }, func(r *run) {
		r.submit(simworld.Job{Name: "burst", Request: request(1, amounts{"CPU": 13}, ""), Duration: 10 * time.Second})
		r.submit(simworld.Job{Name: "long", Request: request(1, amounts{"CPU": 3}, ""), Duration: simworld.Forever, Restartable: true})
		r.sleep(bootTime + 10*time.Second + minAge + 3*time.Second)
		r.expect(converges, shrunken, 1, 1)
		r.expect(converges, "small", 1, 0)
		r.restartStateManager()
		r.sleep(time.Minute)
		r.expect(converges, shrunken, 0, 0)
		r.expect(converges, "small", 1, 1)
		r.expectLaunched("small", 1, 1)
	})
}
