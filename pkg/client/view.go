package client

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/intern"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// View is what a framework looks like now. A nil part is unchanged, and an empty one means none.
// The parts of one view reach the server in one report.
type View struct {
	Nodes     *Nodes
	Demand    *apiv1.DemandSection
	Framework *apiv1.Framework
}

// Nodes is the nodes of a view.
type Nodes struct {
	// AsOf is when the usage was observed. Zero means when the server receives it.
	AsOf time.Time
	// List holds all nodes. The reporter works out what changed, and sends a node's work only when that has.
	List []*apiv1.ReportedNode
	// Partial says that List holds only new and changed nodes: the others stay, but for Removed.
	Partial bool
	// Removed holds the ids of nodes that are gone. It is read only with Partial.
	Removed []string
}

// section is what the two sections of a report have in common.
type section struct {
	setAt time.Time // when the caller last vouched for it; zero if it does not
	due   bool      // the next report should carry it
}

func (s *section) live(now time.Time, maxAge time.Duration) bool {
	return !s.setAt.IsZero() && (maxAge <= 0 || now.Sub(s.setAt) <= maxAge)
}

// nodeSet is the caller's nodes, and how they differ from what the server was last sent.
type nodeSet struct {
	section
	asOf    time.Time
	byID    map[string]*apiv1.ReportedNode // private copies, never modified
	touched map[string]bool                // changed or removed since the last take, and whether its work was too; kept only while synced
	version uint64
	parts   intern.Table
	synced  bool // the server is believed to hold version
}

// update takes in the caller's nodes, and tells whether any differ.
func (s *nodeSet) update(nodes *Nodes) (changed bool, err error) {
	listed := make(map[string]struct{}, len(nodes.List))
	for _, node := range nodes.List {
		if node.GetId() == "" {
			return false, status.Error(codes.InvalidArgument, "a node has no id")
		}
		if _, twice := listed[node.GetId()]; twice {
			return false, status.Errorf(codes.InvalidArgument, "node %q is listed twice", node.GetId())
		}
		listed[node.GetId()] = struct{}{}
	}
	touch := func(id string, newWork bool) {
		changed = true
		if s.synced {
			s.touched[id] = s.touched[id] || newWork
		}
	}
	candidates := maps.Keys(s.byID)
	if nodes.Partial {
		candidates = slices.Values(nodes.Removed)
	}
	for id := range candidates {
		if _, stays := listed[id]; !stays && s.byID[id] != nil {
			delete(s.byID, id)
			touch(id, true)
		}
	}
	for _, node := range nodes.List {
		if old := s.byID[node.GetId()]; !proto.Equal(old, node) {
			own := s.copyNode(node, old)
			s.byID[node.GetId()] = own
			touch(node.GetId(), !slices.Equal(old.GetWork(), own.GetWork()))
		}
	}
	s.asOf = nodes.AsOf
	return changed, nil
}

// copyNode returns a private copy of a node. It shares the pieces of work that the last copy has already.
func (s *nodeSet) copyNode(node, last *apiv1.ReportedNode) *apiv1.ReportedNode {
	bare := shallow.Copy(node)
	bare.Work, bare.SameWork = nil, false
	own := proto.CloneOf(bare)
	if node.GetSameWork() {
		own.Work = last.GetWork()
		return own
	}
	known := make(map[string]*apiv1.Work, len(last.GetWork()))
	for _, piece := range last.GetWork() {
		known[piece.GetId()] = piece
	}
	for _, piece := range node.GetWork() {
		kept := known[piece.GetId()]
		if !proto.Equal(kept, piece) {
			kept = proto.CloneOf(piece)
			s.parts.Share(kept)
		}
		own.Work = append(own.Work, kept)
	}
	return own
}

// take returns the next section to send, and assumes that it will arrive.
func (s *nodeSet) take() *apiv1.NodesSection {
	out := &apiv1.NodesSection{Version: s.version + 1}
	if !s.asOf.IsZero() {
		out.AsOf = timestamppb.New(s.asOf)
	}
	ids := maps.Keys(s.byID)
	if s.synced {
		out.BaseVersion = new(s.version)
		ids = maps.Keys(s.touched)
	}
	for _, id := range slices.Sorted(ids) {
		node := s.byID[id]
		if node == nil {
			out.RemovedIds = append(out.RemovedIds, id)
			continue
		}
		if s.synced && !s.touched[id] && len(node.GetWork()) > 0 {
			node = shallow.Copy(node)
			node.Work, node.SameWork = nil, true
		}
		out.Nodes = append(out.Nodes, node)
	}
	s.version, s.synced, s.due, s.touched = out.GetVersion(), true, false, map[string]bool{}
	return out
}

// demandSet is the caller's waiting work.
type demandSet struct {
	section
	asOf           *timestamppb.Timestamp
	work           *apiv1.DemandSection // a private copy without as_of, never modified
	unacknowledged bool                 // work has changed, and no report has delivered it
	version        uint64               // of work
	kept           uint64               // the version that the server is known to keep, or 0
}

// longBacklog is from how many requests and gangs on an unchanged demand is repeated by its version alone.
const longBacklog = 64

// update takes in the caller's demand, and tells whether it differs in more than its time.
func (s *demandSet) update(demand *apiv1.DemandSection) (changed bool) {
	s.asOf = proto.CloneOf(demand.GetAsOf())
	work := withAsOf(demand, nil)
	if proto.Equal(s.work, work) {
		return false
	}
	s.work, s.unacknowledged = proto.CloneOf(work), true
	s.version++
	return true
}

func (s *demandSet) waiting() bool { return len(s.work.GetDemand())+len(s.work.GetGangs()) > 0 }

// addTo puts the demand into a report, and says whether the server has yet to acknowledge it.
func (s *demandSet) addTo(request *apiv1.ReportRequest) (isNew bool) {
	isNew, s.unacknowledged, s.due = s.unacknowledged, false, false
	switch {
	case len(s.work.GetDemand())+len(s.work.GetGangs()) < longBacklog:
		request.Demand = withAsOf(s.work, s.asOf)
	case s.kept == s.version:
		request.SameDemand = &apiv1.SameDemand{AsOf: s.asOf, Version: s.version}
	default:
		request.Demand = withAsOf(s.work, s.asOf)
		request.Demand.Version = s.version
	}
	return isNew
}

// withAsOf returns a shallow copy with another time, and no version.
func withAsOf(demand *apiv1.DemandSection, asOf *timestamppb.Timestamp) *apiv1.DemandSection {
	out := shallow.Copy(demand)
	out.AsOf, out.Version = asOf, 0
	return out
}
