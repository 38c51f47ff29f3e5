package view

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// newsLasts is how long a decision is news, and how long a state must have been over to be news again.
	newsLasts = time.Minute
	// awaitName is how long the news of waiting work waits for that work's name.
	awaitName = 5 * time.Second
	// mostOfAKind bounds the lines about nodes, and those about waiting work.
	mostOfAKind  = 20
	maxNewsBytes = 1000
)

// News is a line for drivers. Its key stays the same for as long as it says the same thing.
type News struct{ Key, Text string }

// Herald finds what drivers should be told. The zero value is ready.
type Herald struct {
	now    time.Time
	news   []News
	spells map[string]spell
}

type spell struct {
	first, last time.Time
	due         bool
}

// Look returns the news in a snapshot, and the sorted keys of all that has been news lately.
func (h *Herald) Look(snapshot *apiv1.Snapshot) (news []News, keys []string) {
	if h.spells == nil {
		h.spells = map[string]spell{}
	}
	h.now, h.news = snapshot.GetTime().AsTime(), nil
	maps.DeleteFunc(h.spells, func(_ string, s spell) bool { return h.now.Sub(s.last) > newsLasts })
	h.decisions(snapshot)
	h.failures(snapshot)
	h.departures(snapshot)
	h.waiting(snapshot)
	for key, s := range h.spells {
		if s.due {
			keys = append(keys, key)
		}
	}
	return h.news, sortedSet(keys)
}

// add notes something that is true now. It is news once it has been so for the delay.
func (h *Herald) add(delay time.Duration, text string, identity ...any) {
	sum := sha256.Sum256(fmt.Appendln(nil, identity...))
	key := hex.EncodeToString(sum[:8])
	s, known := h.spells[key]
	if !known {
		s.first = h.now
	}
	s.last, s.due = h.now, h.now.Sub(s.first) >= delay
	if h.spells[key] = s; s.due && !slices.ContainsFunc(h.news, func(n News) bool { return n.Key == key }) {
		h.news = append(h.news, News{key, Clip(render.Clean(text), maxNewsBytes)})
	}
}

func (h *Herald) decisions(snapshot *apiv1.Snapshot) {
	for _, d := range slices.Backward(snapshot.GetRecentDecisions()) {
		if h.now.Sub(d.GetTime().AsTime()) > newsLasts {
			continue
		}
		launches := d.GetPlan().GetLaunch()
		for i, launch := range launches[:min(len(launches), mostOfAKind)] {
			text := fmt.Sprintf("Adding %d node(s) of type %s: %s.", launch.GetCount(), policy.OfferingIn(launch), launch.GetReason())
			h.add(0, text, "launch", snapshot.GetLedgerId(), d.GetTick(), i)
		}
		if rows := d.GetPlan().GetTerminate(); d.GetTerminated() > 0 && len(rows) > 0 {
			text := fmt.Sprintf("Removing %d node(s), among them %s: %s.", d.GetTerminated(), rows[0].GetId(), rows[0].GetReason())
			if d.GetTerminated() == 1 && len(rows) == 1 {
				text = fmt.Sprintf("Removing node %s: %s.", rows[0].GetId(), rows[0].GetReason())
			}
			h.add(0, text, "end", snapshot.GetLedgerId(), d.GetTick())
		}
	}
}

// failures tells of a type's offerings once for each class of failure, since hundreds may fail together.
func (h *Herald) failures(snapshot *apiv1.Snapshot) {
	typeOf := map[string]string{}
	for name, nodeType := range snapshot.GetConfig().GetNodeTypes() {
		for offering := range nodeType.GetOfferings() {
			typeOf[policy.Offering{Type: name, Name: offering}.String()] = name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(snapshot.GetTypeStates())) {
		if state := snapshot.GetTypeStates()[name]; policy.Unproven(state) {
			failure := state.GetFailure()
			h.add(0, fmt.Sprintf("Cannot get nodes of type %s (%s): %s.", name, render.Words(failure.GetClass()), failure.GetMessage()),
				"failure", cmp.Or(typeOf[name], name), failure.GetClass())
		}
	}
}

// departures tells of the nodes that leave without a decision.
func (h *Herald) departures(snapshot *apiv1.Snapshot) {
	told := 0
	for _, node := range snapshot.GetNodes() {
		cause := node.GetInstance().GetEndCause()
		if told < mostOfAKind && policy.Leaving(node.GetState()) && (cause == apiv1.Termination_RETIRED || cause == apiv1.Termination_FAILED) {
			h.add(0, fmt.Sprintf("Removing node %s: %s.", node.GetId(), node.GetInstance().GetEndReason()), "leave", node.GetId())
			told++
		}
	}
}

func (h *Herald) waiting(snapshot *apiv1.Snapshot) {
	switch {
	case status.WaitingCount(snapshot) == 0 && len(snapshot.GetMinimum()) == 0, snapshot.GetStale():
		return
	case snapshot.GetPaused():
		h.add(0, "Work waits, and no node is launched while scaling is paused.", "paused")
		return
	}
	unmet := snapshot.GetLastDecision().GetPlan().GetUnmet()
	for _, row := range unmet[:min(len(unmet), mostOfAKind)] {
		request, list := row.GetShape(), policy.ListOf(row.GetRequest())
		name, owner, needs := request.GetName(), request.GetOwner(), "{"+resources.DescribeRequest(request)+"}"
		if i := slices.IndexFunc(snapshot.GetGangs(), func(g *apiv1.Gang) bool { return g.GetId() == row.GetGangId() }); i >= 0 {
			gang := snapshot.GetGangs()[i]
			name, owner, needs = gang.GetName(), gang.GetOwner(), status.DescribeRequests(gang.GetBundles())
		}
		delay := time.Duration(0)
		switch {
		case request.GetReplaces() != "" || list == policy.Headroom:
			continue
		case list == policy.Minimum:
			name = "request_resources()"
		case name == "":
			name, delay = "Work", awaitName
		}
		h.add(delay, fmt.Sprintf("%s waits for %s: %s.", status.OfJob(name, owner), needs, row.GetReason()),
			"unmet", list == policy.Minimum, owner.GetJob(), needs, row.GetCause())
	}
}

// HeadAddress returns the head's IP address, or nothing.
func (r *Reading) HeadAddress() string {
	for _, n := range r.Nodes {
		if n.Reported.GetHead() {
			return n.Reported.GetAddress()
		}
	}
	return ""
}
