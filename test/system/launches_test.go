package system

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// called checks each call to the cloud.
func (j *judge) called(request proto.Message) {
	req, _ := request.(*apiv1.LaunchRequest)
	if req == nil {
		return
	}
	first := j.calls[req.GetLaunchId()]
	if first == nil {
		first, j.calls[req.GetLaunchId()] = req, req
	}
	if !slices.Equal(first.GetKeys(), req.GetKeys()) || first.GetNodeType() != req.GetNodeType() ||
		first.GetNodeConfigJson() != req.GetNodeConfigJson() || first.GetType().GetLaunchDigest() != req.GetType().GetLaunchDigest() {
		j.fail(launchesOnce, "launch %s was repeated with other values: %v, then %v", req.GetLaunchId(), first, req)
	}
	if size := req.GetType().GetGroupSize(); size > 1 && int64(len(req.GetKeys()))%size != 0 {
		j.fail(obeys, "launch %s asks for a part of a group", req.GetLaunchId())
	}
}

// checkLaunch checks a machine as it comes to exist.
func (j *judge) checkLaunch(m *simworld.Machine) {
	c := j.claims[m.Key]
	switch {
	case strings.HasPrefix(m.Key, strayKey):
		return
	case c == nil:
		j.fail(launchesOnce, "%s was launched under a key that was never stored", m.ID)
		return
	case c.owner.machine != "":
		j.fail(launchesOnce, "%s got %s, and now %s too", c.owner.GetId(), c.owner.machine, m.ID)
	}
	c.owner.machine = m.ID
	j.checkPause(m, "launched")
	// A call that reaches the cloud after its instance was written off starts a stray, which convergence accounts for.
	if c.owner.GetState() == apiv1.Node_REQUESTED {
		j.checkLimits(m, c.lastBefore(j.sent[m.Key]).Add(-longestWrite))
	}
}

// lastBefore is when the newest attempt was claimed that a call made at this time can rest on.
func (c *claim) lastBefore(sent time.Time) time.Time {
	for _, at := range slices.Backward(c.attempts) {
		if !at.After(sent) {
			return at
		}
	}
	return sent
}

func (r *run) noteLaunch(req *apiv1.LaunchRequest, sent time.Time) {
	r.sim.Do(func(*simworld.World, time.Time) {
		for _, key := range req.GetKeys() {
			r.judge.sent[key] = sent
		}
	})
}

// checkLimits counts real machines against the limits that stood when the launch was claimed, or any since.
// It leaves out those that the ledger could not have counted then.
func (j *judge) checkLimits(launched *simworld.Machine, claimed time.Time) {
	var ofType, workers int
	var price float64
	for _, m := range j.world.Machines() {
		in := j.owner(m)
		if in == nil || in.countedAt.After(claimed) {
			continue
		}
		// Nothing tells the price of a machine that was adopted after its type had left the config.
		if in.GetInstance().PricePerHour != nil || j.rules().GetNodeTypes()[m.NodeType] != nil {
			price += prices[m.NodeType]
		}
		if counts(in.GetState()) {
			workers++
			if m.NodeType == launched.NodeType {
				ofType++
			}
		}
	}
	all := j.rulesSince(claimed.Add(-time.Second)) // a schedule takes effect with the next tick
	within := func(r rules) bool {
		return ofType <= r.maxOf(launched.NodeType) && workers <= int(r.GetMaxWorkers()) && price <= r.priceCap()+1e-6
	}
	if r := j.rules(); !slices.ContainsFunc(all, within) {
		j.fail(keepsLimits, "%s makes %d of %d %s, %d of %d workers and %.2f of %.2f an hour",
			launched.ID, ofType, r.maxOf(launched.NodeType), launched.NodeType, workers, r.GetMaxWorkers(), price, r.priceCap())
	}
}

// checkPurchase checks a decision to launch.
func (j *judge) checkPurchase(transitions []transition) {
	bought := map[string]bool{}
	for _, t := range transitions {
		bought[t.GetNodeType()] = bought[t.GetNodeType()] || t.entered(apiv1.Node_QUEUED)
	}
	if bought[metered] {
		j.checkNeed()
	}
	if bought[broken] && len(j.world.Demand().GetGangs()) > 0 {
		for _, t := range transitions {
			t.forGangTry = t.forGangTry || t.entered(apiv1.Node_QUEUED) && t.GetNodeType() != metered
		}
	}
	if bought[broken] {
		// Its shortest rest is 30 seconds, and a new config may end one.
		j.brokenBuys++
		if most := 5 + 2*len(j.configs) + int(time.Since(j.start)/(25*time.Second)) + len(j.work); j.brokenBuys > most {
			j.fail(keepsScaling, "the broken type was bought %d times", j.brokenBuys)
		}
	}
	j.noteReserved()
	unhindered := !j.reservedFailed && time.Since(j.reservedSpent) > planExpires+2*longestWrite
	if bought[plain] && unhindered && j.rules().priceCap() > 100 && j.settings.period == nil {
		j.fail(obeys, "%s was bought while %s, of higher priority, had room", plain, reserved)
	}
}

func (j *judge) noteReserved() {
	held := 0
	for _, in := range j.instances {
		if in.GetNodeType() == reserved && counts(in.GetState()) {
			held++
		}
	}
	if held >= j.rules().maxOf(reserved) {
		j.reservedSpent = time.Now()
	}
}

// slotCount is the pieces of metered work, waiting and running, from a time on.
type slotCount struct {
	since  time.Time
	pieces int64
}

func (j *judge) slotsNow() int64 {
	if len(j.slots) == 0 {
		return 0
	}
	return j.slots[len(j.slots)-1].pieces
}

// countSlots takes the count from the world, after work was added or cancelled.
func (j *judge) countSlots() {
	var pieces int64
	for _, r := range j.world.Demand().GetDemand() {
		pieces += int64(r.GetResources()["slot"]) * r.GetCount()
	}
	for _, n := range j.world.Nodes() {
		pieces += int64(n.GetUsed()["slot"])
	}
	j.slots = append(j.slots, slotCount{time.Now(), pieces})
}

// oldestNews is the age of the oldest truth that a decision may rest on.
const oldestNews = longestLag + longestDelay + staleAfter + planExpires + longestWrite

// checkNeed fails if the metered type has more sound machines, present and to come, than its work has lately needed.
func (j *judge) checkNeed() {
	if time.Since(j.tornAt) < oldestNews {
		return // a node that the reports lack is no room
	}
	var peak, supply int64
	for _, s := range slices.Backward(j.slots) {
		if peak = max(peak, s.pieces); time.Since(s.since) > oldestNews {
			break
		}
	}
	for _, in := range j.instances {
		m := j.world.Machine(in.GetInstance().GetMachineId())
		sound := in.GetInstance().GetMachineId() == "" || m != nil && (m.Phase == simworld.Booting || m.Phase == simworld.Alive)
		// A node that has drifted is no room once a plan may replace it.
		digest := in.GetInstance().GetLaunchDigest()
		sound = sound && (j.settings.drift == "" || digest == "" || digest == j.rules().GetNodeTypes()[metered].GetLaunchDigest())
		if in.GetNodeType() == metered && isRoom(in.GetState()) && sound && time.Since(in.countedAt) > planExpires+2*longestWrite {
			supply++
		}
	}
	if need := (peak + slotsPerNode - 1) / slotsPerNode; supply > need {
		j.fail(launchesOnce, "%d %s were bought for %d pieces, which need %d", supply, metered, peak, need)
	}
}
