package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// ApplyDelta returns the snapshot that a delta makes of base. It modifies neither, and the result
// shares memory with both. Fields that are newer than this SDK are left out.
func ApplyDelta(base *apiv1.Snapshot, delta *apiv1.Delta) (*apiv1.Snapshot, error) {
	if base == nil || delta == nil {
		return nil, errors.New("a delta needs a snapshot to apply to")
	}
	if delta.GetBaseTick() != base.GetTick() {
		return nil, fmt.Errorf("a delta on tick %d does not apply to tick %d", delta.GetBaseTick(), base.GetTick())
	}
	nodes, err := mergeNodes(base.GetNodes(), delta)
	if err != nil {
		return nil, err
	}
	next := shallow.Copy(base)
	to, values := next.ProtoReflect(), delta.GetValues().ProtoReflect()
	for _, path := range delta.GetReplaced().GetPaths() {
		field := to.Descriptor().Fields().ByName(protoreflect.Name(path))
		if field == nil {
			continue
		}
		if to.Clear(field); values.Has(field) {
			to.Set(field, values.Get(field))
		}
	}
	next.Nodes = nodes
	return next, nil
}

// mergeNodes applies a delta's changes to a list. All are sorted by id.
func mergeNodes(nodes []*apiv1.Node, delta *apiv1.Delta) ([]*apiv1.Node, error) {
	changed, removed, sameWork := delta.GetChangedNodes(), delta.GetRemovedNodeIds(), delta.GetSameWorkNodeIds()
	if len(changed) == 0 && len(removed) == 0 {
		return nodes, nil
	}
	byID := func(a, b *apiv1.Node) int { return strings.Compare(a.GetId(), b.GetId()) }
	if !slices.IsSortedFunc(changed, byID) || !slices.IsSorted(removed) || !slices.IsSorted(sameWork) {
		return nil, errors.New("a delta's nodes are not sorted by id")
	}
	merged := make([]*apiv1.Node, 0, len(nodes)+len(changed))
	// skipTo keeps the nodes before id, and drops and returns the one with that id.
	skipTo := func(id string) (old *apiv1.Node) {
		i, found := slices.BinarySearchFunc(nodes, id, func(n *apiv1.Node, id string) int { return strings.Compare(n.GetId(), id) })
		merged = append(merged, nodes[:i]...)
		if found {
			old = nodes[i]
			i++
		}
		nodes = nodes[i:]
		return old
	}
	for len(changed) > 0 || len(removed) > 0 {
		if len(changed) == 0 || len(removed) > 0 && removed[0] <= changed[0].GetId() {
			skipTo(removed[0])
			removed = removed[1:]
			continue
		}
		node, old := changed[0], skipTo(changed[0].GetId())
		if _, keepsWork := slices.BinarySearch(sameWork, node.GetId()); keepsWork {
			node = shallow.Copy(node)
			node.Work = old.GetWork()
		}
		merged, changed = append(merged, node), changed[1:]
	}
	return append(merged, nodes...), nil
}
