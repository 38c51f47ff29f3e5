package core

import (
	"cmp"

	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/core/warnings"
	"github.com/tickscale/tickscale/internal/policy"
)

// A worker that reports the wrong machine id, such as a host name, looks like a stranger, and its machine like one
// that never joins. A lookalike is an unclaimed node that could be such a machine's.

func couldBe(n *reports.Node, in *instance) bool {
	return !n.Head() && couldHaveType(n, in) && !n.FirstSeen().Before(in.CreatedAt())
}

// couldHaveType allows for a node that names no type, like the workers of Ray's v1 autoscaler.
func couldHaveType(n *reports.Node, in *instance) bool {
	nodeType := n.Report().GetNodeType()
	return nodeType == "" || nodeType == in.Type()
}

// linkByAddress gives a lookalike to the instance at its address, if no other node or machine has that address.
func (c *Core) linkByAddress() {
	byAddress := map[string]*reports.Node{}
	for _, n := range c.reports.Unclaimed() {
		if address := n.Report().GetAddress(); address != "" && !n.Head() {
			byAddress[address] = n
		}
	}
	if len(byAddress) == 0 {
		return
	}
	var candidates []*instance
	machines := map[string]int{}
	for _, in := range c.ledger.All() {
		if address := in.Info().GetAddress(); byAddress[address] != nil && policy.Exists(in.State()) {
			machines[address]++
			// An adopted machine is older than its record.
			if n := byAddress[address]; in.Node == nil && (couldBe(n, in) || in.Adopted() && couldHaveType(n, in)) {
				candidates = append(candidates, in)
			}
		}
	}
	if len(candidates) == 0 {
		return
	}
	nodes := c.reports.LiveAddresses()
	for _, in := range candidates {
		if address := in.Info().GetAddress(); machines[address] == 1 && nodes[address] == 1 {
			n, named := byAddress[address], byAddress[address].MachineID()
			c.reports.Relink(n, in.Info().GetMachineId())
			c.link(named, n.MachineID())
		}
	}
}

// lookalikes has, by the type that they report, the unclaimed worker that was seen last.
type lookalikes map[string]*reports.Node

func (c *Core) lookalikes(pick func(*reports.Node) bool) lookalikes {
	newest := lookalikes{}
	for _, n := range c.reports.Unclaimed() {
		nodeType := n.Report().GetNodeType()
		if other := newest[nodeType]; !n.Head() && pick(n) &&
			(other == nil || cmp.Or(n.FirstSeen().Compare(other.FirstSeen()), cmp.Compare(n.MachineID(), other.MachineID())) > 0) {
			newest[nodeType] = n
		}
	}
	return newest
}

// of returns a node that could be a booting instance's, or nil.
func (l lookalikes) of(in *instance) *reports.Node {
	for _, nodeType := range []string{in.Type(), ""} {
		if n := l[nodeType]; n != nil && policy.Booting(in.State()) && couldBe(n, in) {
			return n
		}
	}
	return nil
}

// warnOfLookalikes names one machine of each type. A node may well join before its launch call returns.
func (c *Core) warnOfLookalikes(w *warnings.List) {
	if c.ledger.CountAll(policy.Booting) == 0 || c.opts.DryRun {
		return
	}
	all, warned := c.lookalikes(func(*reports.Node) bool { return true }), map[string]bool{}
	for _, in := range c.ledger.All() {
		if n := all.of(in); n != nil && !warned[in.Type()] && !c.ledger.HasUnansweredLaunch(in.Type()) {
			warned[in.Type()] = true
			w.Add("machine_id_unknown", in.ID(), "a node has joined under the machine id %q, which the provider does not list. It may be "+
				"machine %s, which seems not to have joined and is kept while that node is busy. Have each worker report its "+
				"provider's id; under Ray, in RAY_CLOUD_INSTANCE_ID", n.MachineID(), in.Info().GetMachineId())
		}
	}
}
