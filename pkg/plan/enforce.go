package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// endOutdated ends the nodes whose type left the config.
func (c *cluster) endOutdated() {
	if c.config == nil { // none is loaded yet, which removes no type
		return
	}
	for _, h := range c.victims(func(h *host) bool { return h.kind == nil }) {
		c.force(h, apiv1.Termination_OUTDATED, fmt.Sprintf("its type, %s, is no longer in the config", h.GetNodeType()))
	}
}

// endOverLimits ends just enough nodes to meet each type's max_workers, and then the cluster's.
func (c *cluster) endOverLimits() {
	if slices.ContainsFunc(c.types, func(t *nodeType) bool { return t.live > t.max }) {
		c.endOverTypeLimits()
	}
	var workers int64
	for _, h := range c.hosts {
		if h.worker && !h.doomed() {
			workers++
		}
	}
	if workers <= c.maxWorkers() {
		return
	}
	reason := fmt.Sprintf("the cluster has %s and its max_workers is %d", plural(workers, "worker"), c.maxWorkers())
	for _, h := range c.victims(func(*host) bool { return true }) {
		if workers > c.maxWorkers() {
			workers -= c.force(h, apiv1.Termination_CLUSTER_LIMIT, reason)
		}
	}
}

func (c *cluster) endOverTypeLimits() {
	excess, reasons := make([]int64, len(c.types)), make([]string, len(c.types))
	for i, t := range c.types {
		if excess[i] = t.live - t.max; excess[i] > 0 {
			reasons[i] = fmt.Sprintf("%s has %s and its max_workers is %d", t.name, plural(t.live, "worker"), t.max)
		}
	}
	for _, h := range c.victims(func(h *host) bool { return h.kind != nil && excess[h.kind.index] > 0 }) {
		if i := h.kind.index; excess[i] > 0 {
			excess[i] -= c.force(h, apiv1.Termination_TYPE_LIMIT, reasons[i])
		}
	}
}

// endDrifted ends the running nodes that were launched under other settings, if the config asks for that.
func (c *cluster) endDrifted() {
	policy := c.config.GetReplaceDrifted()
	if policy != apiv1.Config_WHEN_IDLE && policy != apiv1.Config_WITHIN_BUDGET {
		return
	}
	for _, h := range c.victims(func(h *host) bool { return h.GetDrifted() && h.kind != nil }) {
		unit := c.unit(h)
		busy := countBusy(unit)
		switch {
		case h.doomed() || slices.ContainsFunc(unit, (*host).pending):
		case h.kind.availability == 0 || busy > 0 && policy == apiv1.Config_WHEN_IDLE:
		case busy > 1 && c.config.MaxBusyDraining == nil:
			keep(unit, fmt.Sprintf("it has drifted, and its group has %d busy nodes; they are replaced once they are idle, or max_busy_draining allows so many", busy))
		case busy > 0 && c.config.MaxBusyDraining == nil && c.draining > 0:
			h.reason = "it has drifted, and waits its turn: busy nodes are replaced one at a time unless max_busy_draining is set"
		default:
			c.force(h, apiv1.Termination_DRIFTED, fmt.Sprintf("the launch settings of %s have changed since it started", h.kind.name))
		}
	}
}

// doomed says whether a rule ends the node, now or once the disruption budget allows.
func (h *host) doomed() bool { return h.ended || h.reason != "" }

// force ends a node with its group, needed or not, and returns how many nodes that makes.
// Nodes that must wait for the disruption budget count too, so that no others go in their place. A group that is
// larger than the whole budget would wait for as long as it works, so it stays, and does not count.
func (c *cluster) force(h *host, cause apiv1.Termination_Cause, reason string) int64 {
	if h.doomed() {
		return 0
	}
	unit := c.unit(h)
	busy, budget := countBusy(unit), c.config.MaxBusyDraining
	if budget != nil && *budget > 0 && busy > *budget {
		keep(unit, fmt.Sprintf("it would go (%s), but its group has %d busy nodes and max_busy_draining is %d", reason, busy, *budget))
		return 0
	}
	if budget != nil && busy > 0 && c.draining+busy > *budget {
		waits := fmt.Sprintf("it must go (%s) and waits for the disruption budget: max_busy_draining is %d, with %d draining and %d more to drain here",
			reason, *budget, c.draining, busy)
		for _, member := range unit {
			member.reason = waits
		}
		return int64(len(unit))
	}
	c.draining += busy
	for _, member := range unit {
		c.end(member, cause, reason)
	}
	return int64(len(unit))
}

// keep says why a group stays, as room, though a rule would end it.
func keep(unit []*host, why string) {
	for _, member := range unit {
		member.spared = why
	}
}

func countBusy(unit []*host) (n int64) {
	for _, member := range unit {
		if member.busy {
			n++
		}
	}
	return n
}

func (c *cluster) end(h *host, cause apiv1.Termination_Cause, reason string) {
	h.ended = true
	if h.kind != nil {
		h.kind.live--
	}
	c.terminations = append(c.terminations, &apiv1.Termination{Id: h.GetId(), Cause: cause, Reason: reason})
}

// victims returns the chosen nodes that may be ended, in the order in which they go: pending ones, then the longest
// idle, then the least used. A group stands where its last member would.
func (c *cluster) victims(chosen func(*host) bool) []*host {
	var ranked []victim
	for _, h := range c.hosts {
		if h.endable() && !h.doomed() && chosen(h) {
			ranked = append(ranked, victim{h, h.usedShare()})
		}
	}
	slices.SortFunc(ranked, compareVictims)
	var hosts []*host
	var seen map[string]bool
	for _, v := range slices.Backward(ranked) {
		if group := v.GetGroup(); group != "" {
			if seen == nil {
				seen = map[string]bool{}
			}
			again := seen[group]
			if seen[group] = true; again || slices.ContainsFunc(c.unit(v.host), (*host).GetProtected) {
				continue
			}
		}
		hosts = append(hosts, v.host)
	}
	slices.Reverse(hosts)
	return hosts
}

type victim struct {
	*host
	used float64
}

func compareVictims(a, b victim) int {
	return cmp.Or(
		cmp.Compare(a.stage(), b.stage()),
		cmp.Compare(b.idle, a.idle),
		cmp.Compare(a.used, b.used),
		strings.Compare(a.GetId(), b.GetId()),
	)
}

// stage is how much would be lost with the node: least while QUEUED, most once it is busy.
func (h *host) stage() int {
	switch {
	case h.busy:
		return int(apiv1.Node_RUNNING) + 1
	case h.pending():
		return int(h.GetState())
	}
	return int(apiv1.Node_RUNNING)
}

// usedShare is the largest share in use of any resource, in the newest report.
func (h *host) usedShare() (share float64) {
	used := h.GetUsedNow()
	if len(used) == 0 {
		used = h.GetUsed()
	}
	for name, quantity := range used {
		if total := h.total()[name]; total > 0 {
			share = max(share, quantity/total)
		}
	}
	return share
}
