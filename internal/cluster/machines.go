package cluster

import (
	"cmp"
	"slices"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// listLag is how long a new machine may be missing from the provider's lists.
	listLag = 5 * time.Minute
	// listFlicker is how long a new machine that was listed may be missing again.
	listFlicker = 30 * time.Second
	// listCounts is how long a list is evidence that a launch produced nothing.
	listCounts = 2 * time.Minute
)

// listing is what is known of the provider's lists.
type listing struct {
	at       time.Time
	asOfTick uint64
	err      string
	warnings []*apiv1.Warning
}

// ReportMachines binds, adopts and forgets machines by one list of the provider's.
func (c *Cluster) ReportMachines(now time.Time, req *internalv1.ReportMachinesRequest) {
	c.now = now
	l := &c.listing
	asOf := req.GetAsOfTick()
	if asOf > c.NextTick() {
		asOf = l.asOfTick // the tick is of a ledger that was lost, and dates nothing here
	}
	if asOf < l.asOfTick {
		return
	}
	if l.err != req.GetError() || !sameMessages(l.warnings, req.GetWarnings()) {
		l.err, l.warnings, c.changed = req.GetError(), req.GetWarnings(), true
	}
	if l.err != "" {
		return
	}
	// A keyless provider's lists never lag, so a machine that the last one lacked has only just started.
	areNew := req.GetKeyless() && now.Sub(l.at) < listFlicker
	l.at, l.asOfTick = now, asOf

	listed := make(map[string]bool, len(req.GetMachines()))
	var strangers []*apiv1.Machine
	for _, m := range req.GetMachines() {
		if listed[m.GetId()] {
			continue
		}
		listed[m.GetId()] = true
		if !c.recognise(m, asOf) {
			strangers = append(strangers, m)
		}
	}
	c.takeStrangers(strangers, req.GetKeyless(), areNew)
	for _, in := range c.ledger.all {
		if machine := in.info.GetMachineId(); machine != "" && !listed[machine] && exists(in.state) {
			c.followAbsence(in, asOf, req.GetKeyless())
		}
	}
	c.trimQueue()
}

// recognise follows a listed machine that the ledger knows by id or by key.
func (c *Cluster) recognise(m *apiv1.Machine, asOf uint64) bool {
	in := c.ledger.byMachine[m.GetId()]
	switch {
	case in == nil:
		if in = c.ledger.byKey(m.GetKey()); in == nil || in.state != policy.Requested || !c.has(safeguard.CountOnce) {
			return false
		}
		c.bind(in, m)
	case !policy.Ended(in.state):
	case asOf < in.info.GetStateTick():
		return true // the list is older than the machine's end
	case in.info.GetTerminateSentTick() == 0:
		return m.GetStatus() == apiv1.Machine_TERMINATING // it was only believed gone
	default:
		c.edit(in).TerminateSentTick = 0
		c.move(in, policy.Reappear)
		in.machineEnding = m.GetStatus() == apiv1.Machine_TERMINATING
		c.link(m.GetId())
	}
	c.followListed(in, m)
	return true
}

// takeStrangers finds instances for machines that the ledger does not know.
func (c *Cluster) takeStrangers(strangers []*apiv1.Machine, keyless, areNew bool) {
	var waiting map[string][]*instance
	if keyless && len(strangers) > 0 {
		waiting = c.ledger.requested()
	}
	// The members of a group must claim neighbours in the queue.
	slices.SortFunc(strangers, func(a, b *apiv1.Machine) int {
		return cmp.Or(cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetId(), b.GetId()))
	})
	for _, m := range strangers {
		queue, ending := waiting[m.GetNodeType()], m.GetStatus() == apiv1.Machine_TERMINATING
		switch n := c.reports.nodeOf(m.GetId()); {
		case n != nil && n.report.GetHead():
		case len(queue) > 0 && !ending:
			waiting[m.GetNodeType()] = queue[1:]
			c.bind(queue[0], m)
			c.followListed(queue[0], m)
		case c.ledger.hasUnansweredLaunch(m.GetNodeType()) && c.has(safeguard.CountOnce):
			// The launch may yet answer with this machine.
		case len(c.ledger.all) < 2*maxWorkers:
			c.adopt(m, areNew)
		}
	}
}

func (c *Cluster) adopt(m *apiv1.Machine, isNew bool) {
	state := policy.Allocated
	info := &apiv1.Instance{
		MachineId: m.GetId(), Address: m.GetAddress(), LaunchDigest: m.GetLaunchDigest(), Listed: true,
		Reason: "adopted: the provider lists it, and the ledger did not",
	}
	if m.GetStatus() == apiv1.Machine_TERMINATING {
		state, info.TerminateSentTick = policy.Terminating, c.NextTick()
	}
	in := c.create(m.GetNodeType(), m.GetGroup(), state, info)
	if !isNew {
		in.doubtedAt = c.now // it may have joined long ago
	}
	c.link(m.GetId())
	c.followListed(in, m)
}

// bind gives a REQUESTED instance its machine.
func (c *Cluster) bind(in *instance, m *apiv1.Machine) {
	info := c.edit(in)
	info.MachineId, info.Address = m.GetId(), m.GetAddress()
	in.group = cmp.Or(m.GetGroup(), in.group)
	c.ledger.byMachine[m.GetId()] = in
	c.move(in, policy.Allocate)
	c.link(m.GetId())
}

func (c *Cluster) followListed(in *instance, m *apiv1.Machine) {
	in.unlistedSince = time.Time{}
	if address := cmp.Or(m.GetAddress(), in.info.GetAddress()); !in.info.GetListed() || address != in.info.GetAddress() {
		info := c.edit(in)
		info.Listed, info.Address = true, address
	}
	c.followMachine(in, m)
}

// followMachine lets an instance follow what the provider says of its machine.
func (c *Cluster) followMachine(in *instance, m *apiv1.Machine) {
	in.machineEnding = m.GetStatus() == apiv1.Machine_TERMINATING
	cause := m.GetFailure()
	if cause == nil && in.machineEnding {
		cause = failure(apiv1.Failure_LOST, "the provider is ending its machine unasked")
	}
	interrupted := cause.GetClass() == apiv1.Failure_INTERRUPTED
	switch {
	case cause == nil:
		if in.state == policy.Allocated && m.GetStatus() == apiv1.Machine_INSTALLING {
			c.move(in, policy.Install)
		}
	case policy.Booting(in.state):
		c.fail(in, policy.Stop, cause)
	case (in.state == policy.Running || in.state == policy.StopRequested) && (in.machineEnding || interrupted):
		in.machineEnding = true
		c.interrupt(in, cause)
		c.move(in, policy.Drain)
	case interrupted:
		in.machineEnding = true
		c.interrupt(in, cause)
	}
}

// followAbsence decides whether a machine that the list lacks is gone. It never leads to a call that ends one.
// A keyless provider's lists never lag.
func (c *Cluster) followAbsence(in *instance, asOf uint64, keyless bool) {
	if in.unlistedSince.IsZero() {
		in.unlistedSince = c.now
	}
	info := in.info
	mayLag := !keyless && !info.GetListed() && c.now.Sub(info.GetStateSince().AsTime()) < listLag
	mayFlicker := !keyless && c.now.Sub(in.unlistedSince) < listFlicker
	switch sent := info.GetTerminateSentTick(); {
	case asOf < info.GetStateTick():
	case in.state == policy.Terminating && sent > 0:
		if asOf >= sent {
			c.move(in, policy.Vanish)
		}
	case in.state == policy.Terminating:
		// The provider may never agree to end a machine that someone has removed by hand.
		if !in.node.alive() && !mayLag && c.now.Sub(in.unlistedSince) >= listFlicker {
			c.move(in, policy.Vanish)
		}
	case in.node.alive() || c.staleReason() != "":
		// A live node outranks a list that lags.
	case mayLag || (policy.Booting(in.state) && mayFlicker):
	default:
		c.fail(in, policy.Vanish, failure(apiv1.Failure_LOST, "the provider no longer lists its machine"))
	}
}
