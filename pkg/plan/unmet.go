package plan

import (
	"fmt"
	"slices"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// verdict is why something is unmet.
type verdict struct {
	cause   apiv1.Unmet_Cause
	reason  string
	resting []string
	uses    []*host // for a gang that is UNAVAILABLE, the spare nodes that it would use
}

// unmet shares each shape's placed pieces among its requests, and gives a reason for each request that comes short.
func (l *layout) unmet() (rows []*apiv1.Unmet) {
	served := l.served()
	byShape := map[*shape]verdict{}
	byGang := map[string]verdict{}
	for _, a := range l.asks {
		switch {
		case a.gang != nil && l.admitted[a.gang.index]:
			a.served = a.count
		case a.gang == nil && a.shape != nil:
			a.served = min(a.count, served[a.shape.index])
			served[a.shape.index] -= a.served
		}
		if a.served == a.count {
			continue
		}
		v := l.verdictOn(a, byShape, byGang)
		count := max(1, a.count-a.served)
		row := &apiv1.Unmet{
			Request: a.name(), Count: &count, Cause: v.cause, Reason: v.reason, Id: a.GetId(), Shape: a.Request, RestingTypes: v.resting,
		}
		if a.gang != nil {
			row.GangId = a.gang.GetId()
			if a == a.gang.bundles[0] {
				l.hold(a.gang, v, row)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (l *layout) verdictOn(a *ask, byShape map[*shape]verdict, byGang map[string]verdict) verdict {
	switch {
	case a.gang != nil && a.gang.invalid != nil:
		return verdict{cause: apiv1.Unmet_INFEASIBLE, reason: "the gang is not valid: " + a.gang.invalid.Error()}
	case a.invalid != nil:
		return verdict{cause: apiv1.Unmet_INFEASIBLE, reason: "the request is not valid: " + a.invalid.Error()}
	case a.stuck():
		return verdict{cause: apiv1.Unmet_STUCK, reason: l.whyStuck(a)}
	case a.gang != nil && l.awaitsRetry(a.gang):
		return retryVerdict(a.gang)
	case a.gang != nil:
		v, known := byGang[a.gang.key]
		if !known {
			v = l.judgeGang(a.gang)
			byGang[a.gang.key] = v
		}
		return v
	}
	v, known := byShape[a.shape]
	if !known {
		v = l.judgeShape(a.shape)
		byShape[a.shape] = v
	}
	return v
}

// holders returns the types that could ever be launched for any of some wants.
func (l *layout) holders(wants ...want) (types []*nodeType) {
	for _, t := range l.types {
		if t.max >= t.group && holdsAny(&t.node, wants) {
			types = append(types, t)
		}
	}
	return types
}

func (l *layout) judgeShape(s *shape) verdict {
	types := l.holders(want{s, 1})
	if len(types) == 0 {
		return l.judgeUnlaunchable(s)
	}
	var resting, dear []*nodeType
	for _, t := range types {
		switch l.blockOn(t, t.group) {
		case blockRest:
			resting = append(resting, t)
		case blockPrice:
			dear = append(dear, t)
		}
	}
	switch {
	case len(resting) > 0:
		return verdict{cause: apiv1.Unmet_UNAVAILABLE, reason: l.obstacles(slices.Concat(resting, types)), resting: namesOf(resting)}
	case len(dear) > 0:
		return verdict{cause: apiv1.Unmet_PRICE_CAP, reason: l.obstacles(slices.Concat(dear, types))}
	}
	return verdict{cause: apiv1.Unmet_LIMIT, reason: l.obstacles(types)}
}

// judgeGang learns what stands in a gang's way by trying it with one kind of limit set aside.
func (l *layout) judgeGang(g *gang) verdict {
	for _, w := range g.wants {
		if len(l.holders(w)) == 0 && l.capacity(w.shape, w.count) < w.count {
			v := l.judgeUnlaunchable(w.shape)
			if len(g.wants) > 1 {
				v.reason = fmt.Sprintf("the gang is served whole or not at all, and its bundle %d %s", w.asks[0].index, v.reason)
			}
			return v
		}
	}
	types := l.holders(g.wants...)
	resting := slices.DeleteFunc(slices.Clone(types), func(t *nodeType) bool { return t.availability > 0 })
	const whole = "the gang is served whole or not at all; "
	if len(resting) > 0 {
		if uses, fits := l.tryGang(g, true, false); fits {
			return verdict{apiv1.Unmet_UNAVAILABLE, whole + l.obstacles(resting), namesOf(resting), uses}
		}
	}
	if l.priceCap() < infinity {
		if _, fits := l.tryGang(g, true, true); fits {
			return verdict{cause: apiv1.Unmet_PRICE_CAP, reason: whole + "its nodes would take the price past " + l.describeCap()}
		}
	}
	return verdict{cause: apiv1.Unmet_LIMIT, reason: whole + l.describeShortage(g, types)}
}

// tryGang says whether a gang would fit with some limits set aside, and on which spare nodes. It changes nothing.
func (l *layout) tryGang(g *gang, ignoreRests, ignorePrice bool) (uses []*host, fits bool) {
	start := l.mark()
	l.ignoreRests, l.ignorePrice = ignoreRests, ignorePrice
	fits = l.mayHold(g) && l.serveWhole(g.wants)
	for _, c := range l.journal[start.changes:] {
		if h := c.was.host; h != nil && h.spare() {
			uses = append(uses, h)
		}
	}
	l.ignoreRests, l.ignorePrice = false, false
	l.rollBack(start)
	return uses, fits
}

func (l *layout) whyStuck(a *ask) string {
	id := a.GetStuck().GetNodeId()
	var free []string
	if node := l.frameworkNode(id); node != nil {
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

func (c *cluster) frameworkNode(id string) *apiv1.Node {
	if c.byFrameworkID == nil {
		c.byFrameworkID = make(map[string]*apiv1.Node, len(c.snapshot.GetNodes()))
		for _, node := range c.snapshot.GetNodes() {
			c.byFrameworkID[node.GetId()] = node
			c.byFrameworkID[node.GetFrameworkId()] = node
		}
	}
	return c.byFrameworkID[id]
}

func describeFree(layout *apiv1.Devices) string {
	shares := make([]string, len(layout.GetUsed()))
	for i, used := range layout.GetUsed() {
		shares[i] = max(0, resources.Unit-resources.FromFloat(used)).String()
	}
	return "free share of each " + layout.GetResource() + ": " + strings.Join(shares, ", ")
}

func namesOf(types []*nodeType) []string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.name
	}
	return names
}
