package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// recheckWanted is how often a layout that matters to waiting work is checked while its sum stands still.
	recheckWanted = 10 * time.Second
	// A layout that does not add up is checked again after a quarter of the time that this has lasted, within these bounds.
	recheckSoonest, recheckLatest = time.Second, 30 * time.Second
)

// Inventory keeps the usage of single devices, which Ray's state lacks, and says which nodes to ask for it.
// The zero value is ready.
type Inventory struct{ records map[string]*record }

type record struct {
	asked    *Node // as it was when the holdings were fetched
	askedAt  time.Time
	holdings []Holding
	source   string

	node       *Node // for which the rest was worked out
	reported   *apiv1.ReportedNode
	doubtSince time.Time // zero while the holdings explain the node's sums
}

// Due returns the nodes to ask now: first those on which waiting work would fit by their sums, then
// those with a fraction in use, each the longest unasked first.
func (inv *Inventory) Due(r *Reading) []*Node {
	var f fitter
	for shape := range r.shapes() {
		if shape.device != "" {
			f.add(shape)
		}
	}
	var wanted, others []*Node
	for _, n := range r.Nodes {
		if len(n.partial) == 0 {
			continue
		}
		rec := inv.records[n.ID()]
		outdated := rec == nil || rec.outdated(n, r.At)
		switch {
		case !outdated && r.At.Sub(rec.askedAt) < recheckWanted:
		case n.TakesWork() && f.anyFitsBySums(n):
			wanted = append(wanted, n)
		case outdated && n.hasFractions():
			others = append(others, n)
		}
	}
	byAge := func(a, b *Node) int { return inv.askedAt(a).Compare(inv.askedAt(b)) }
	slices.SortStableFunc(wanted, byAge)
	slices.SortStableFunc(others, byAge)
	return append(wanted, others...)
}

func (inv *Inventory) askedAt(n *Node) time.Time {
	if rec := inv.records[n.ID()]; rec != nil {
		return rec.askedAt
	}
	return time.Time{}
}

func (f *fitter) anyFitsBySums(n *Node) bool {
	if len(f.shapes) == 0 {
		return false
	}
	room := f.room(n, n.Reported.GetUsed(), nil)
	for i := range f.shapes {
		if f.fits(i, n, &room) {
			return true
		}
	}
	return false
}

func (n *Node) hasFractions() bool {
	return slices.ContainsFunc(n.partial, func(resource string) bool { return n.used(resource)%resources.Unit != 0 }) ||
		slices.ContainsFunc(n.bundles, func(b bundle) bool { return b.amount < resources.Unit })
}

func (rec *record) outdated(n *Node, now time.Time) bool {
	if !sameSums(rec.asked, n) {
		return true
	}
	return !rec.doubtSince.IsZero() && now.Sub(rec.askedAt) >= min(max(rec.askedAt.Sub(rec.doubtSince)/4, recheckSoonest), recheckLatest)
}

func sameSums(a, b *Node) bool {
	return a == b || slices.Equal(a.partial, b.partial) && slices.Equal(a.bundles, b.bundles) &&
		!slices.ContainsFunc(a.partial, func(resource string) bool { return a.used(resource) != b.used(resource) })
}

// Learn takes what a source said about a node that Due returned.
func (inv *Inventory) Learn(n *Node, holdings []Holding, source string, now time.Time) {
	if inv.records == nil {
		inv.records = map[string]*record{}
	}
	rec := cmp.Or(inv.records[n.ID()], &record{})
	if rec.asked != nil && !sameSums(rec.asked, n) && rec.source == source && !slices.Equal(rec.holdings, holdings) {
		rec.doubtSince = time.Time{} // a node whose work keeps changing is not one whose sources are wrong
	}
	rec.asked, rec.askedAt, rec.holdings, rec.source, rec.node = n, now, holdings, source, nil
	inv.records[n.ID()] = rec
}

// Nodes returns the reading's nodes, in its order, with their devices. One that has not changed is the same
// pointer as before.
func (inv *Inventory) Nodes(r *Reading) []*apiv1.ReportedNode {
	for id, rec := range inv.records {
		switch n := r.Node(id); {
		case n == nil || len(n.partial) == 0 || !n.hasFractions() && !sameSums(rec.asked, n):
			delete(inv.records, id)
		case n != rec.node:
			rec.layOut(n, r.At)
		}
	}
	list := make([]*apiv1.ReportedNode, len(r.Nodes))
	for i, n := range r.Nodes {
		list[i] = n.Reported
		if rec := inv.records[n.ID()]; rec != nil {
			list[i] = rec.reported
		}
	}
	return list
}

func (rec *record) layOut(n *Node, now time.Time) {
	rec.node, rec.reported = n, proto.CloneOf(n.Reported)
	allExact := true
	for _, resource := range n.partial {
		layout, exact := layoutOf(n, resource, rec.holdings)
		if layout != nil {
			rec.reported.Devices = append(rec.reported.Devices, layout)
		}
		allExact = allExact && exact
	}
	if allExact {
		rec.doubtSince = time.Time{}
	} else if rec.doubtSince.IsZero() {
		rec.doubtSince = now
	}
}

// Doubts has a sentence for each node whose sums the sources have failed to explain for this long, sorted.
func (inv *Inventory) Doubts(patience time.Duration) []string {
	var doubts []string
	for _, rec := range inv.records {
		if rec.node != nil && !rec.doubtSince.IsZero() && rec.askedAt.Sub(rec.doubtSince) >= patience {
			doubts = append(doubts, fmt.Sprintf("the devices in use on node %s do not add up by %s", rec.node.name(), rec.source))
		}
	}
	return sortedSet(doubts)
}
