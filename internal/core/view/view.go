// Package view keeps the list of nodes that snapshots show.
//
// Invariants: the list is sorted by id, a list that was handed out never changes, and a node that has not changed is
// the same pointer in the next list, which is what makes deltas cheap.
package view

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// View is the last snapshot's nodes, and the changes that the next will show. The zero value is empty.
type View struct {
	nodes   []*apiv1.Node
	changes map[string]*apiv1.Node // nil removes
}

// Put adds or replaces a node.
func (v *View) Put(node *apiv1.Node) { v.set(node.GetId(), node) }

// Remove drops a node, if it is there.
func (v *View) Remove(id string) { v.set(id, nil) }

func (v *View) set(id string, node *apiv1.Node) {
	if v.changes == nil {
		v.changes = map[string]*apiv1.Node{}
	}
	v.changes[id] = node
}

// Nodes returns the list with all changes so far.
func (v *View) Nodes() []*apiv1.Node {
	if len(v.changes) > 0 {
		v.nodes, v.changes = merge(v.nodes, v.changes), nil
	}
	return v.nodes
}

// merge returns a copy of a sorted list of nodes with the changes applied.
func merge(nodes []*apiv1.Node, changes map[string]*apiv1.Node) []*apiv1.Node {
	merged := make([]*apiv1.Node, 0, len(nodes)+len(changes))
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		i, found := slices.BinarySearchFunc(nodes, id, func(n *apiv1.Node, id string) int { return cmp.Compare(n.GetId(), id) })
		merged, nodes = append(merged, nodes[:i]...), nodes[i:]
		if found {
			nodes = nodes[1:]
		}
		if changes[id] != nil {
			merged = append(merged, changes[id])
		}
	}
	return append(merged, nodes...)
}
