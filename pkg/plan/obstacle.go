package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// block is what keeps more nodes of a type from being launched. Where several do, the first listed counts.
type block uint8

const (
	blockNone block = iota
	blockTypeLimit
	blockClusterLimit
	blockPrice
	blockRest
)

func (l *layout) blockOn(t *nodeType, count int64) block {
	slots, budget := l.allowance()
	switch {
	case l.typeAllows(t) < count:
		return blockTypeLimit
	case slots < count:
		return blockClusterLimit
	case pack.Affordable(count, budget, t.price, 1) < count:
		return blockPrice
	case t.availability == 0:
		return blockRest
	}
	return blockNone
}

// typeAllows returns how many nodes a type's max_workers allows beyond this plan's.
func (l *layout) typeAllows(t *nodeType) int64 {
	for i, o := range l.offers {
		if slices.Contains(o.members, t) {
			return min(l.headroom[t.index], o.limit-l.bought[i])
		}
	}
	return l.headroom[t.index]
}

// obstacle says why more nodes of a type cannot be launched, or returns "".
func (l *layout) obstacle(t *nodeType, count int64) string {
	switch l.blockOn(t, count) {
	case blockTypeLimit:
		return fmt.Sprintf("%s is limited by its max_workers of %d", t.name, t.max)
	case blockClusterLimit:
		return fmt.Sprintf("the cluster is limited by its max_workers of %d", l.maxWorkers())
	case blockPrice:
		return fmt.Sprintf("%d more %s at %s would take the price past %s", count, t.name, perHour(float64(count)*t.price), l.describeCap())
	case blockRest:
		return l.describeRest(t)
	}
	return ""
}

// obstacles says what keeps the first few of some types from being launched.
func (l *layout) obstacles(types []*nodeType) string {
	var texts []string
	for _, t := range types {
		text := l.obstacle(t, t.group)
		if text == "" || slices.Contains(texts, text) {
			continue
		}
		if len(texts) == mostListed {
			texts = append(texts, "no other type that holds it can be launched either")
			break
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(texts, "; "), "the limits leave no room for it")
}

func (l *layout) describeCap() string {
	_, budget := l.allowance()
	return fmt.Sprintf("max_price_per_hour, which is %s with %s taken", perHour(l.priceCap()), perHour(max(0, l.priceCap()-budget)))
}

func (c *cluster) describeRest(t *nodeType) string {
	text := t.name + " is resting after a failed launch"
	state := c.snapshot.GetTypeStates()[t.name]
	if message := state.GetFailure().GetMessage(); message != "" {
		text += fmt.Sprintf(" (%.120s)", message)
	}
	if until := state.GetRestUntil(); until != nil {
		text += ", until " + until.AsTime().Format(time.TimeOnly) + " UTC"
	}
	return text
}

// describeShortage says what the limits leave for a gang that does not fit within them.
func (l *layout) describeShortage(g *gang, types []*nodeType) string {
	var bundles, allowed int64
	for _, a := range g.bundles {
		bundles += a.count
	}
	limits := make([]string, len(types))
	for i, t := range types {
		allowed += l.typeAllows(t)
		limits[i] = fmt.Sprintf("%d more %s (max_workers %d)", l.typeAllows(t), t.name, t.max)
	}
	text := "the free room is too little for its " + plural(bundles, "bundle")
	if g.tag != "" {
		text += ", each on a node of its own"
	}
	if slots, _ := l.allowance(); slots < allowed || len(types) == 0 {
		return fmt.Sprintf("%s, and the cluster's max_workers of %d allows only %s", text, l.maxWorkers(), plural(max(0, slots), "more node"))
	}
	if allowed == 0 {
		return text + ", and " + l.obstacles(types)
	}
	return text + ", and the limits allow only " + listed(limits)
}
