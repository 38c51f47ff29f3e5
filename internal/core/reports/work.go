package reports

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

func checkWork(node *apiv1.ReportedNode, inDelta bool) error {
	if node.GetSameWork() && (!inDelta || len(node.GetWork()) > 0) {
		return errors.New("same_work needs a base_version, and no work")
	}
	seen := make(map[string]bool, len(node.GetWork()))
	for _, piece := range node.GetWork() {
		if seen[piece.GetId()] {
			return fmt.Errorf("work id %q is repeated", piece.GetId())
		}
		seen[piece.GetId()] = true
		if piece.GetStartedAt() != nil && !piece.GetStartedAt().IsValid() {
			return fmt.Errorf("work %q: started_at is not a valid time", piece.GetId())
		}
		if err := resources.ValidateRequest(&apiv1.Request{Resources: piece.GetResources(), Selector: piece.GetSelector()}); err != nil {
			return fmt.Errorf("work %q: %w", piece.GetId(), err)
		}
	}
	return nil
}

// admitWork says why the work in a section cannot be taken beside what is held.
func (r *Reports) admitWork(src *source, section *apiv1.NodesSection) error {
	pieces := r.pieces
	if section.BaseVersion == nil {
		for _, n := range src.nodes {
			pieces -= len(n.work())
		}
	}
	for _, id := range section.GetRemovedIds() {
		pieces -= len(src.nodes[id].work())
	}
	for _, reported := range section.GetNodes() {
		switch n := src.nodes[reported.GetId()]; {
		case section.BaseVersion == nil:
		case !reported.GetSameWork():
			pieces -= len(n.work())
		case n == nil:
			return fmt.Errorf("node %q has same_work, and is not in the base version", reported.GetId())
		}
		pieces += len(reported.GetWork())
	}
	if pieces > maxPieces {
		return fmt.Errorf("all sources together would list %d pieces of work; the limit is %d", pieces, maxPieces)
	}
	return nil
}

func (n *Node) work() []*apiv1.Work {
	if n == nil {
		return nil
	}
	return n.report.GetWork()
}

// withKeptWork returns a node's next report with the pieces that it has already in place of their equals. So recent
// snapshots hold each piece once, and a delta can tell by pointers that the work is the same.
func (n *Node) withKeptWork(reported *apiv1.ReportedNode) *apiv1.ReportedNode {
	if !reported.GetSameWork() && (len(n.work()) == 0 || len(reported.GetWork()) == 0) {
		return reported
	}
	next := shallow.Copy(reported)
	next.Work, next.SameWork = n.work(), false
	if reported.GetSameWork() {
		return next
	}
	known := make(map[string]*apiv1.Work, len(n.work()))
	for _, piece := range n.work() {
		known[piece.GetId()] = piece
	}
	next.Work = make([]*apiv1.Work, len(reported.GetWork()))
	for i, piece := range reported.GetWork() {
		if next.Work[i] = piece; proto.Equal(known[piece.GetId()], piece) {
			next.Work[i] = known[piece.GetId()]
		}
	}
	return next
}

// samePieces says whether two lists name the same work, in whatever order, but for the framework's own helpers.
func samePieces(a, b []*apiv1.Work) bool {
	ids := func(work []*apiv1.Work) map[string]bool {
		set := make(map[string]bool, len(work))
		for _, piece := range work {
			if piece.GetKind() != apiv1.Work_HELPER {
				set[piece.GetId()] = true
			}
		}
		return set
	}
	return slices.Equal(a, b) || maps.Equal(ids(a), ids(b))
}

// ListsWork says whether any node has listed work.
func (r *Reports) ListsWork() bool { return r.pieces > 0 }
