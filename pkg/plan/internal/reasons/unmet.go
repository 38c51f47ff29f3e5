package reasons

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Unmet returns a row for each request that comes short.
func (r *Writer) Unmet() (rows []*apiv1.Unmet) {
	sentences, resting := map[*arrange.Verdict]string{}, map[*arrange.Verdict][]string{}
	for i := range r.outcome.Shortfalls {
		s := &r.outcome.Shortfalls[i]
		if sentences[s.Verdict] == "" {
			sentences[s.Verdict], resting[s.Verdict] = r.whyUnmet(s.Request, s.Verdict), r.nextToTry(s.Verdict.Resting)
		}
		row := &apiv1.Unmet{
			Request: s.Request.Name(), Id: s.Request.GetId(), Shape: s.Request.Request, Count: new(s.Count),
			Cause: s.Verdict.Cause, Reason: sentences[s.Verdict], RestingTypes: resting[s.Verdict],
		}
		if g := s.Request.Gang; g != nil {
			row.GangId, row.GivesBackNodes = g.GetId(), r.fates.GivesBack(s)
		}
		rows = append(rows, row)
	}
	return rows
}

const whole = "the gang is served whole or not at all"

func (r *Writer) whyUnmet(request *input.Request, v *arrange.Verdict) string {
	g := request.Gang
	switch {
	case v.Finding == arrange.Invalid && g != nil:
		return "the gang is not valid: " + g.Invalid.Error()
	case v.Finding == arrange.Invalid:
		return "the request is not valid: " + request.Invalid.Error()
	case v.Finding == arrange.Stuck:
		return r.whyStuck(request)
	case v.Finding == arrange.Missed:
		return whyMissed(request.Miss())
	case v.Finding == arrange.Deferred:
		return "its node is launched once the waiting gangs have been placed, since the framework would give that node to them"
	case v.Finding == arrange.Yields:
		return whole + "; its type has been refused lately, so other work, which needs fewer machines at once, is launched first"
	case v.Finding == arrange.AwaitsRetry:
		return whole + "; it got only a part of its nodes and gave them back, so it is tried again at " +
			g.GetRetryAt().AsTime().UTC().Format(time.RFC3339) + ", or when a setting changes other than a price"
	case v.Finding != arrange.Blocked && g != nil && len(g.Pieces) > 1:
		return fmt.Sprintf("%s, and its bundle %d %s", whole, v.Shape.Requests[0].Index, r.whyUnlaunchable(v))
	case v.Finding != arrange.Blocked:
		return r.whyUnlaunchable(v)
	case g == nil:
		return r.obstacles(v.Offerings)
	case v.Cause == apiv1.Unmet_UNAVAILABLE:
		return whole + "; " + r.obstacles(v.Offerings)
	case v.Cause == apiv1.Unmet_PRICE_CAP:
		return whole + "; its nodes would take the price past " + r.describeCap()
	}
	return whole + "; " + r.describeShortage(g, v.Offerings)
}

func (r *Writer) whyStuck(a *input.Request) string {
	id := a.GetStuck().GetNodeId()
	var free []string
	if node := r.frameworkNode(id); node != nil {
		id = node.GetId()
		layouts := node.GetDevicesNow()
		if len(layouts) == 0 {
			layouts = node.GetDevices()
		}
		for _, layout := range layouts {
			if a.GetResources()[layout.GetResource()] > 0 {
				free = append(free, describeFree(layout))
			}
		}
	}
	reason := "it is held on node " + id + ", where no single device has room for it"
	if len(free) > 0 {
		reason += " (" + strings.Join(free, "; ") + ")"
	}
	reason += ", and would not move to a new node"
	if remedy := a.GetStuck().GetRemedy(); remedy != "" {
		reason += "; " + remedy
	}
	return reason
}

func (r *Writer) frameworkNode(id string) *apiv1.Node {
	if r.byFrameworkID == nil {
		r.byFrameworkID = make(map[string]*apiv1.Node, len(r.world.Snapshot.GetNodes()))
		for _, node := range r.world.Snapshot.GetNodes() {
			r.byFrameworkID[node.GetId()] = node
			r.byFrameworkID[node.GetFrameworkId()] = node
		}
	}
	return r.byFrameworkID[id]
}

func describeFree(layout *apiv1.Devices) string {
	shares := make([]string, len(layout.GetUsed()))
	for i, used := range layout.GetUsed() {
		shares[i] = max(0, resources.Unit-resources.FromFloat(used)).String()
	}
	return "free share of each " + layout.GetResource() + ": " + strings.Join(shares, ", ")
}

// mostResting bounds the names in one row.
const mostResting = 64

// nextToTry names resting offerings. Of too many it names those that have rested longest, which are tried first.
func (r *Writer) nextToTry(resting []*input.Offering) (names []string) {
	for _, t := range resting {
		names = append(names, t.Name)
	}
	if states := r.world.Snapshot.GetTypeStates(); len(names) > mostResting {
		slices.SortStableFunc(names, func(a, b string) int {
			return states[a].GetFailedAt().AsTime().Compare(states[b].GetFailedAt().AsTime())
		})
		names = names[:mostResting]
	}
	return names
}
