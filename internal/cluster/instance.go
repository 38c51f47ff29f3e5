package cluster

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// instance is one entry of the ledger.
type instance struct {
	id, nodeType, group string
	state               policy.State
	protected           bool
	info                *apiv1.Instance // change it through Cluster.edit
	shared              bool            // a snapshot or the store holds info
	lapsed              *apiv1.Instance // as it was under a drain that got no answer, and may yet take effect

	// The rest is not stored. After a restart the clocks begin again, which only delays a time-out.
	node          *node         // its node, alive or dead, if one is reported
	likelyNode    *node         // a node that joined before the launch call returned
	waited        time.Duration // in this state, not counting stale or paused time
	missingFor    time.Duration
	missingSince  time.Time
	unlistedSince time.Time
	doubtedAt     time.Time // when reports that lacked its node may last have begun to be partial
	unclaimedAt   time.Time // when a worker that no instance claims was last reported beside it, or may have been hidden
	machineEnding bool
	awaited       bool      // it joined lately under the last leader, and the reports since may all be older than that
	counted       bool      // its termination is in the totals, should its machine be listed again
	idleFloor     time.Time // the idle clock starts no earlier
	activityTick  uint64    // the first tick to show its present spell of work or idleness
	askAgainAt    time.Time
	heldBackBy    apiv1.Termination_Cause // the limit for which the last repeat of its launch was refused
}

func instanceFrom(record *apiv1.Node) *instance {
	in := &instance{
		id:        record.GetId(),
		nodeType:  record.GetNodeType(),
		group:     record.GetGroup(),
		state:     record.GetState(),
		protected: record.GetProtected(),
		info:      cmp.Or(record.GetInstance(), &apiv1.Instance{}),
		shared:    true,
	}
	if in.state == policy.Running && in.info.GetDrain() != nil {
		in.lapsed, in.info = in.info, proto.CloneOf(in.info)
		clearEnd(in.info)
	}
	return in
}

// stored returns what the store keeps of the instance. There, a drain on a RUNNING instance is one that has lapsed.
func (in *instance) stored() *apiv1.Node {
	record := in.record()
	if in.state == policy.Running && in.lapsed != nil {
		info := proto.CloneOf(in.info)
		info.Drain, info.EndCause, info.EndReason = in.lapsed.GetDrain(), in.lapsed.GetEndCause(), in.lapsed.GetEndReason()
		record.Instance = info
	}
	return record
}

// clearEnd takes back all that was to end an instance.
func clearEnd(info *apiv1.Instance) {
	info.Drain, info.EndCause, info.EndReason, info.Failure = nil, apiv1.Termination_UNSPECIFIED, "", nil
}

// record returns the ledger's part of the instance's node.
func (in *instance) record() *apiv1.Node {
	in.shared = true
	return &apiv1.Node{
		Id: in.id, NodeType: in.nodeType, Group: in.group, State: in.state, Protected: in.protected, Instance: in.info,
	}
}

func (in *instance) key() string {
	return in.info.GetLaunch().GetId() + "-" + strconv.Itoa(int(in.info.GetLaunchIndex()))
}

func (in *instance) adopted() bool { return in.info.GetDecisionTick() == 0 }

func (in *instance) joined() bool { return in.info.GetJoinedAt() != nil }

func (in *instance) joinedLately(now time.Time) bool {
	return now.Sub(in.info.GetJoinedAt().AsTime()) < settleWithin
}

// missing says whether the reports lack a node that should be in them.
func (in *instance) missing() bool { return in.node == nil && policy.Active(in.state) }

// overdue says whether the deadline of a forced drain has passed.
func (in *instance) overdue(now time.Time) bool {
	deadline := in.info.GetDrain().GetDeadline()
	return deadline != nil && !now.Before(deadline.AsTime())
}

func (in *instance) idle() bool { return in.node != nil && in.node.idle() }

func (in *instance) idleSince() time.Time {
	if !in.idle() {
		return time.Time{}
	}
	if in.idleFloor.After(in.node.idleSince) {
		return in.idleFloor
	}
	return in.node.idleSince
}

// Event is one change of an instance's state, for logs and traces.
type Event struct {
	From policy.State
	// Node is the instance's record after the change.
	Node *apiv1.Node
}

// TakeEvents returns the changes of state since the last call or, if there was none, since the last but one Cut.
func (c *Cluster) TakeEvents() []Event {
	events := c.events
	c.events, c.view.eventsAtCut = nil, 0
	return events
}

// edit returns the instance's record for changing.
func (c *Cluster) edit(in *instance) *apiv1.Instance {
	if in.shared {
		in.info, in.shared = proto.CloneOf(in.info), false
	}
	c.ledger.unsaved[in.id] = struct{}{}
	c.ledger.unshown[in] = struct{}{}
	return in.info
}

// create adds an instance to the ledger.
func (c *Cluster) create(nodeType, group string, state policy.State, info *apiv1.Instance) *instance {
	now := timestamppb.New(c.now)
	info.CreatedAt, info.StateSince, info.StateTick = now, now, c.NextTick()
	if t := c.nodeType(nodeType); t != nil {
		info.PricePerHour = proto.Float64(plan.Price(t))
	}
	in := &instance{nodeType: nodeType, group: group, state: state, info: info}
	for in.id == "" || c.ledger.byID[in.id] != nil {
		in.id = cmp.Or(nodeType, "worker") + "-" + c.opts.NewID()
	}
	c.ledger.add(in)
	c.events = append(c.events, Event{Node: in.record()})
	return in
}

// move applies an event, after the edits that go with it. One that the table does not allow is reported and skipped.
func (c *Cluster) move(in *instance, event policy.Event) {
	to, err := policy.Next(in.state, event)
	if err != nil {
		c.noteOddity(in.id, err.Error())
		return
	}
	from, info := in.state, c.edit(in)
	c.ledger.setState(in, to)
	in.waited = 0
	info.StateSince, info.StateTick = timestamppb.New(c.now), c.NextTick()
	if !policy.Ended(from) && to == policy.Terminated {
		c.countTermination(in)
	}
	c.events = append(c.events, Event{From: from, Node: in.record()})
}

// condemn records the rule that ends an instance, unless one does already.
func (c *Cluster) condemn(in *instance, cause apiv1.Termination_Cause, reason string) {
	if in.info.GetEndCause() == apiv1.Termination_UNSPECIFIED {
		info := c.edit(in)
		info.EndCause, info.EndReason = cause, reason
	}
}

// fail applies an event that the instance did not ask for. Failing before the join rests its type.
func (c *Cluster) fail(in *instance, event policy.Event, failure *apiv1.Failure) {
	if c.opts.DryRun { // the other autoscaler's ends look just like failures
		c.move(in, event)
		return
	}
	if in.info.GetEndCause() == apiv1.Termination_UNSPECIFIED {
		c.edit(in).Failure = failure
		c.condemn(in, apiv1.Termination_FAILED, failure.GetMessage())
		c.countFailure(in, failure)
	}
	pending := policy.Pending(in.state)
	c.move(in, event)
	if pending {
		c.rest(in, failure)
	}
}

func (c *Cluster) withdraw(in *instance, cause apiv1.Termination_Cause, reason string) {
	c.condemn(in, cause, reason)
	c.move(in, policy.Withdraw)
}

func failure(class apiv1.Failure_Class, format string, args ...any) *apiv1.Failure {
	return &apiv1.Failure{Class: class, Message: fmt.Sprintf(format, args...)}
}
