package plan

import (
	"fmt"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// endSpare ends the nodes that are idle past their time-out or still QUEUED, unless the layout uses them, a gang holds
// them or min_workers needs them.
func (l *layout) endSpare() {
	for i := range l.bins {
		if b := &l.bins[i]; b.host != nil && len(b.load) > 0 {
			b.host.loaded = &b.load[0]
		}
	}
	unneeded := func(h *host) bool { return h.spare() && h.loaded == nil && !h.doomed() }
	for _, h := range l.victims(unneeded) {
		unit := l.unit(h)
		if slices.ContainsFunc(unit, func(member *host) bool { return !unneeded(member) }) {
			continue
		}
		if t := h.kind; t.live+l.prepaid[t.index]-int64(len(unit)) < t.min {
			continue
		}
		for _, member := range unit {
			if member.tier == tierQueued {
				l.end(member, apiv1.Termination_UNNEEDED, "it is still queued, and no waiting work needs it any more")
			} else {
				l.end(member, apiv1.Termination_IDLE, fmt.Sprintf("idle for %s, past its time-out of %s",
					duration(member.idle), duration(member.kind.idleTimeout)))
			}
		}
	}
}

// kept says why each live node stays.
func (l *layout) kept() (kept []*apiv1.Kept) {
	for _, node := range l.snapshot.GetNodes() {
		if node.GetMissing() && isLive(node.GetState()) {
			kept = append(kept, &apiv1.Kept{Id: node.GetId(), Reason: "it is missing from the reports, and is ended unless it comes back"})
		}
	}
	for _, h := range l.hosts {
		if !h.ended {
			kept = append(kept, &apiv1.Kept{Id: h.GetId(), Reason: l.whyKept(h) + l.driftNote(h)})
		}
	}
	return kept
}

func (l *layout) whyKept(h *host) string {
	switch {
	case h.head:
		return "it is the head, which is never ended"
	case h.GetUnmanaged():
		return "no instance claims it, so it is never ended"
	case h.GetProtected():
		return "an operator has protected it; `tickscale unprotect` lifts that"
	case h.reason != "":
		return h.reason
	case h.spared != "":
		return h.spared
	case h.busy:
		return describeUse(h)
	case h.loaded != nil:
		return "it is needed for " + l.shapes[h.loaded.Item].describe()
	case h.tier == tierPending:
		return "it is starting; if nothing uses it, it goes after its idle time-out"
	case h.kind == nil:
		return "its type is not in the config, and its group has a protected node"
	case !h.spare() && h.kind.idleTimeout == never.Seconds():
		return fmt.Sprintf("idle for %s; %s has no idle time-out", duration(h.idle), h.kind.name)
	case h.kind.live <= h.kind.min:
		return fmt.Sprintf("the min_workers of %s is %d", h.kind.name, h.kind.min)
	case !h.spare():
		return fmt.Sprintf("idle for %s; it goes in %s, after its time-out of %s",
			duration(h.idle), duration(h.kind.idleTimeout-h.idle), duration(h.kind.idleTimeout))
	case h.GetGroup() != "":
		return fmt.Sprintf("its group, %s, ends only as a whole, and the rest of it is in use or needed", h.GetGroup())
	}
	return fmt.Sprintf("the min_workers of %s is %d", h.kind.name, h.kind.min)
}

func (l *layout) driftNote(h *host) string {
	switch {
	case !h.GetDrifted() || h.doomed() || h.spared != "" || !h.endable() || h.kind == nil:
		return ""
	case l.config.GetReplaceDrifted() == apiv1.Config_UNSPECIFIED:
		return "; it has drifted, and replace_drifted is not set"
	case h.kind.availability == 0:
		return "; it has drifted, and is not replaced while " + h.kind.name + " rests"
	}
	return "; it has drifted, and is replaced once it is idle"
}
