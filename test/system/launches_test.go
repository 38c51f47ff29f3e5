package system

import (
	"cmp"
	"fmt"
	"maps"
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
		first.GetOffering() != req.GetOffering() || first.GetAllOrNothing() != req.GetAllOrNothing() ||
		first.GetNodeConfigJson() != req.GetNodeConfigJson() || first.GetType().GetLaunchDigest() != req.GetType().GetLaunchDigest() {
		j.fail(launchesOnce, "launch %s was repeated with other values: %v, then %v", req.GetLaunchId(), first, req)
	}
	if size := req.GetType().GetGroupSize(); size > 1 && int64(len(req.GetKeys()))%size != 0 {
		j.fail(obeys, "launch %s asks for a part of a group", req.GetLaunchId())
	}
}

// checkLaunch checks a machine as it comes to exist.
func (j *judge) checkLaunch(m *simworld.Machine) {
	if strings.HasPrefix(m.Key, strayKey) {
		return
	}
	j.checkPause(m, "launched")
	if m.Offering != "" {
		j.count(offeringsBought)
	}
	c := j.claims[m.Key]
	switch {
	case isReplica(m):
	case c == nil:
		j.fail(launchesOnce, "%s was launched under a key that was never stored", m.ID)
		return
	case c.owner.machine != "":
		j.fail(launchesOnce, "%s got %s, and now %s too", c.owner.GetId(), c.owner.machine, m.ID)
	default:
		c.owner.machine = m.ID
	}
	switch in := j.owner(m); {
	case in != nil && isReplica(m):
		j.checkLimits(m, in.requestedAt, standingRequest)
	case in != nil:
		j.checkLimits(m, c.lastBefore(j.sent[m.Key]), oldLimit)
	case !j.allows(lateLaunch, inFlight):
		j.fail(launchesOnce, "%s was launched, and no instance waits for it", m.ID)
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

// checkLimits counts the real machines against the limits as one more starts, whose launch was claimed at a time.
func (j *judge) checkLimits(launched *simworld.Machine, claimed time.Time, older *allowance) {
	since, all := time.Now().Add(-promptly), true
	var excess string
	within := func() bool {
		// A schedule takes effect with the next tick.
		return slices.ContainsFunc(j.rulesSince(since.Add(-idleTick)), func(r rules) bool {
			excess = j.excessWith(launched, r, func(in *record) bool {
				_, priced := r.price(cmp.Or(in, &record{}))
				return all || in != nil && !in.countedAt.After(claimed.Add(-longestWrite)) && priced
			})
			return excess == ""
		})
	}
	if within() {
		return
	}
	if j.justifies(older, time.Since(claimed)+inFlight) {
		if since = claimed.Add(-longestWrite); within() {
			j.use(older)
			return
		}
	}
	if all = false; !within() || !j.allows(uncounted, ever) {
		j.fail(keepsLimits, "%s makes %s", launched.ID, excess)
	}
}

// excessWith says how the chosen machines are over a limit, or is empty. A stray has no record.
func (j *judge) excessWith(launched *simworld.Machine, r rules, chosen func(*record) bool) string {
	var ofType, workers int
	var price float64
	for _, m := range j.world.Machines() {
		in := j.owner(m)
		if !chosen(in) {
			continue
		}
		if in == nil {
			in = &record{Node: &apiv1.Node{NodeType: m.NodeType, State: apiv1.Node_RUNNING}}
		}
		each, _ := r.price(in)
		price += cmp.Or(each, listPrices[m.NodeType])
		if counts(in.GetState()) && !m.Terminating {
			workers++
			if m.NodeType == launched.NodeType {
				ofType++
			}
		}
	}
	if ofType <= r.maxOf(launched.NodeType) && workers <= int(r.GetMaxWorkers()) && price <= r.priceCap()+1e-6 {
		return ""
	}
	return fmt.Sprintf("%d of %d %s, %d of %d workers and %.2f of %.2f an hour",
		ofType, r.maxOf(launched.NodeType), launched.NodeType, workers, r.GetMaxWorkers(), price, r.priceCap())
}

// checkPurchase checks a decision to launch.
func (j *judge) checkPurchase(transitions []transition) {
	bought := map[string][]*record{}
	for _, t := range transitions {
		if t.entered(apiv1.Node_QUEUED) && t.GetInstance().GetMove() != nil {
			j.checkReplacement(t.GetInstance().GetMove().GetId())
		} else if t.entered(apiv1.Node_QUEUED) {
			bought[t.GetNodeType()] = append(bought[t.GetNodeType()], t.record)
		}
		if t.GetNodeType() == broken {
			j.backoff.noteTransition(t, j.rules())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bought)) {
		j.checkNeed(name, bought[name])
	}
	if bought[broken] != nil {
		j.checkBackoff()
		j.markGangTry(bought)
	}
	if j.noteReserved(); bought[plain] != nil {
		j.checkPriority()
	}
}

func (j *judge) markGangTry(bought map[string][]*record) {
	for _, gang := range j.world.Demand().GetGangs() {
		suits := func(name string) bool {
			t := j.settings.nodeType(name)
			return wantOf(gang).each(t.Resources, t.Labels) > 0
		}
		for name, records := range bought {
			for _, in := range records {
				in.forGangTry = in.forGangTry || suits(broken) && suits(name)
			}
		}
	}
}

// checkPriority lets the plain type be bought only when the reserved one cannot be had, or may be too dear.
func (j *judge) checkPriority() {
	const planned = planExpires + 2*longestWrite
	capped := slices.ContainsFunc(j.rulesSince(time.Now().Add(-planned)), func(r rules) bool { return r.priceCap() < noCap })
	if age := time.Since(later(j.reservedSpent, j.reservedLastFull())); !capped && age > idleTick+promptly && (age > planned || !j.allows(oldView, oldestView)) {
		j.fail(obeys, "%s was bought while %s, of higher priority, had room", plain, reserved)
	}
}

// reservedLastFull is until when the reserved type's present instances, with those just bought, would have filled its
// max_workers. A plan may be from before a slot came free.
func (j *judge) reservedLastFull() time.Time {
	var freed []time.Time
	for _, in := range j.instances {
		if in.GetNodeType() == reserved && !counts(in.GetState()) {
			freed = append(freed, in.freedAt)
		}
	}
	slices.SortFunc(freed, func(a, b time.Time) int { return b.Compare(a) })
	if free := j.rules().maxOf(reserved) - j.countStored(reserved, counts); free > 0 && free <= len(freed) {
		return freed[free-1]
	}
	return time.Time{}
}

func (j *judge) noteReserved() {
	if j.countStored(reserved, counts) >= j.rules().maxOf(reserved) && time.Now().After(j.reservedSpent) {
		j.reservedSpent = time.Now()
	}
}

// backoff is the judge's own account of the rest that the broken type is due.
type backoff struct {
	failures    int
	failedAt    time.Time // of the last that counted
	lastFailure time.Time // only a launch that began after it counts
	wanted      bool      // since then, a plan has had work that only resting types could take, this one among them
}

// noteConfig forgets the failures of a type that now launches something else.
func (b *backoff) noteConfig(was, is *apiv1.Config) {
	if was.GetNodeTypes()[broken].GetLaunchDigest() != is.GetNodeTypes()[broken].GetLaunchDigest() {
		*b = backoff{}
	}
}

func (b *backoff) noteTransition(t transition, r rules) {
	created := t.GetInstance().GetCreatedAt().AsTime()
	failed := pending(t.was.GetState()) && !pending(t.GetState()) && t.GetInstance().GetEndCause() == apiv1.Termination_FAILED
	if !failed || t.adopted() || t.driftedFrom(r) || r.GetNodeTypes()[broken] == nil {
		return
	}
	if created.After(b.lastFailure) {
		if created.Sub(b.failedAt) >= longestRest {
			b.failures = 0 // it may have recovered in between
		}
		*b = backoff{failures: b.failures + 1, failedAt: time.Now()}
	}
	b.lastFailure = time.Now()
}

func (j *judge) noteUnmet(plan *apiv1.Plan) {
	for _, unmet := range plan.GetUnmet() {
		j.backoff.wanted = j.backoff.wanted || slices.Contains(unmet.GetRestingTypes(), broken)
	}
}

// checkBackoff lets the broken type be bought only after a rest, which doubles with each failure.
func (j *judge) checkBackoff() {
	b := j.backoff
	if b.failures == 0 {
		return
	}
	rested, due := time.Since(b.failedAt)+longestWrite, min(firstRest<<min(b.failures-1, 10), longestRest)
	if rested < due && (!b.wanted || rested < probeEvery || !j.allows(earlyTry, ever)) {
		j.fail(keepsScaling, "the broken type was bought %v after failure %d, and is due a rest of %v", rested, b.failures, due)
	}
}
