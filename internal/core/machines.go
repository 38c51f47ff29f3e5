package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/dirty"
	"github.com/tickscale/tickscale/internal/core/evidence"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// listCounts is how long a list is evidence that a launch produced nothing.
const listCounts = 2 * time.Minute

// listing is what is known of the provider's lists.
type listing struct {
	at       time.Time // of the last that succeeded
	asOfTick uint64
	err      string
	warnings []*apiv1.Warning
}

func (l *listing) old(now time.Time) bool { return now.Sub(l.at) >= listCounts }

func (req Machines) apply(c *Core, _ *Reply) error {
	l, now, asOf := &c.listing, c.clock.Now(), req.GetAsOfTick()
	if asOf > c.clock.NextTick() {
		asOf = l.asOfTick // the tick is of a ledger that was lost, and dates nothing here
	}
	if asOf < l.asOfTick {
		return nil
	}
	if l.err != req.GetError() || !dirty.SameList(l.warnings, req.GetWarnings()) {
		l.err, l.warnings = req.GetError(), req.GetWarnings()
		c.flags.Show()
	}
	if l.err != "" {
		return nil
	}
	// A keyless provider's lists never lag, so a machine that the last one lacked has only just started.
	justStarted := req.GetKeyless() && now.Sub(l.at) < evidence.ListFlicker
	l.at, l.asOfTick = now, asOf
	c.observe() // a report since the last tick may have lacked nodes

	listed := make(map[string]bool, len(req.GetMachines()))
	var unknown []*apiv1.Machine
	for _, m := range req.GetMachines() {
		if !listed[m.GetId()] && !c.recognise(m, asOf) {
			unknown = append(unknown, m)
		}
		listed[m.GetId()] = true
	}
	c.adoptUnknown(unknown, req.GetKeyless(), justStarted)
	list := evidence.List{AsOf: asOf, Exact: req.GetKeyless(), Stale: c.staleReason() != ""}
	for _, in := range c.ledger.All() {
		if machine := in.Info().GetMachineId(); machine != "" && !listed[machine] && policy.Exists(in.State()) {
			c.followUnlisted(in, list)
		}
	}
	c.trimQueue()
	return nil
}

// recognise follows a listed machine that the ledger knows by id or by key.
func (c *Core) recognise(m *apiv1.Machine, asOf uint64) bool {
	in, keyed := c.ledger.ByMachine(m.GetId()), c.ledger.ByKey(m.GetKey())
	switch {
	case keyed != nil && keyed.State() == policy.Requested && (in == nil || c.takeOver(in, keyed)):
		in = keyed
		c.bind(in, m)
	case in == nil:
		return false
	case listedForAnother(m, in) && keyed != nil && keyed.Info().GetMachineId() == m.GetId():
		return true // the list still shows the machine's earlier life
	case policy.Exists(in.State()):
	case asOf < in.Info().GetStateTick():
		return true // the list is older than the machine's end
	case in.Info().GetTerminateSentTick() == 0:
		return m.GetStatus() == apiv1.Machine_TERMINATING // it was only believed gone
	default:
		c.ledger.Edit(in).TerminateSentTick = 0
		c.move(in, policy.Reappear)
		in.MachineEnding = m.GetStatus() == apiv1.Machine_TERMINATING
		c.link(m.GetId())
	}
	c.followListed(in, m)
	return true
}

// adoptUnknown finds instances for machines that the ledger does not know.
func (c *Core) adoptUnknown(unknown []*apiv1.Machine, keyless, justStarted bool) {
	var waiting map[string][]*instance
	if keyless && len(unknown) > 0 {
		waiting = c.ledger.Requested()
	}
	// The members of a group must claim neighbours in the queue.
	slices.SortFunc(unknown, func(a, b *apiv1.Machine) int {
		return cmp.Or(cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetId(), b.GetId()))
	})
	for _, m := range unknown {
		switch queue := waiting[m.GetNodeType()]; {
		case c.reports.NodeOf(m.GetId(), nil).Head():
		case len(queue) > 0 && m.GetStatus() != apiv1.Machine_TERMINATING:
			waiting[m.GetNodeType()] = queue[1:]
			c.bind(queue[0], m)
			c.followListed(queue[0], m)
		case c.ledger.HasUnansweredLaunch(m.GetNodeType()):
			// The launch may yet answer with this machine.
		case len(c.ledger.All()) < maxRecords:
			c.adopt(m, justStarted)
		}
	}
}

func (c *Core) adopt(m *apiv1.Machine, justStarted bool) {
	state := policy.Allocated
	info := &apiv1.Instance{
		MachineId: m.GetId(), Address: m.GetAddress(), LaunchDigest: m.GetLaunchDigest(), Listed: true,
		Offering: m.GetOffering(),
		Reason:   "adopted: the provider lists it, and the ledger did not",
	}
	if m.GetStatus() == apiv1.Machine_TERMINATING {
		state, info.TerminateSentTick = policy.Terminating, c.clock.NextTick()
	}
	in := c.create(m.GetNodeType(), m.GetGroup(), state, info)
	if !justStarted {
		in.Evidence.Suspect(c.clock.Now()) // it may have joined long ago
	}
	c.link(m.GetId())
	c.followListed(in, m)
}

// bind gives a REQUESTED instance its machine.
func (c *Core) bind(in *instance, m *apiv1.Machine) {
	c.ledger.Bind(in, m)
	c.move(in, policy.Allocate)
	c.link(m.GetId())
}

func (c *Core) followListed(in *instance, m *apiv1.Machine) {
	in.Evidence.MachineListed()
	c.followOffering(in, m)
	known := in.Info().GetAddress()
	if address := cmp.Or(m.GetAddress(), known); !in.Info().GetListed() || address != known {
		info := c.ledger.Edit(in)
		info.Listed, info.Address = true, address
	}
	c.followMachine(in, m)
}

// followOffering gives an instance the price and market that the provider now lists it under: its type may have had no
// offerings when it was launched, or its reservation may have ended. A new machine's listing may not be whole yet.
func (c *Core) followOffering(in *instance, m *apiv1.Machine) {
	listed := policy.Offering{Type: in.Type(), Name: m.GetOffering()}
	if listed != in.Offering() && listed.Listing(c.settings.Config()) != nil && (in.Offering().Name == "" || policy.Active(in.State())) {
		c.ledger.SetOffering(in, listed.Name)
	}
}

// followMachine lets an instance follow what the provider says of its machine.
func (c *Core) followMachine(in *instance, m *apiv1.Machine) {
	in.MachineEnding = m.GetStatus() == apiv1.Machine_TERMINATING
	cause := m.GetFailure()
	if cause == nil && in.MachineEnding {
		cause = failure(apiv1.Failure_LOST, "the provider is ending its machine unasked")
	}
	interrupted := cause.GetClass() == apiv1.Failure_INTERRUPTED
	switch state := in.State(); {
	case cause == nil:
		if state == policy.Allocated && m.GetStatus() == apiv1.Machine_INSTALLING {
			c.move(in, policy.Install)
		}
	case policy.Booting(state):
		// A set-up that was cut short may have got as far as the join. The provider says so again with each list.
		if in.MachineEnding || cause.GetClass() != apiv1.Failure_LOST || c.presence(in, c.evidenceView()) == evidence.Absent {
			c.fail(in, policy.Stop, cause)
		}
	case policy.TakesWork(state) && (in.MachineEnding || interrupted):
		in.MachineEnding = true
		c.interrupt(in, cause)
		c.move(in, policy.Drain)
	case interrupted:
		in.MachineEnding = true
		c.interrupt(in, cause)
	}
}

// followUnlisted forgets a machine that a list lacks, if that may be believed. It never leads to a call that ends one.
func (c *Core) followUnlisted(in *instance, list evidence.List) {
	list.NodeAlive = in.Node.Alive()
	switch {
	case !in.Evidence.MachineGone(c.clock.Now(), in.State(), in.Info(), list):
	case in.State() == policy.Terminating:
		c.move(in, policy.Vanish)
	default:
		c.fail(in, policy.Vanish, failure(apiv1.Failure_LOST, "the provider no longer lists its machine"))
	}
}
