package policy

import (
	"slices"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// NeedsRoom says whether a piece of work asks anything of the node that it would go to.
func NeedsRoom(piece *apiv1.Work) bool {
	return piece.GetKind() != apiv1.Work_HELPER && (anyUsed(piece.GetResources()) || len(piece.GetSelector()) > 0)
}

// HasRoom says whether a piece on a node that is being emptied could start elsewhere now.
func HasRoom(node *apiv1.Node, piece *apiv1.Work) bool {
	return !NeedsRoom(piece) || node.GetRoom() != nil && !slices.Contains(node.GetRoom().GetUnhoused(), piece.GetName())
}

// RequestsFor returns the requests that ask for room for some of a node's work, with equal pieces as one.
func RequestsFor(nodeID string, work []*apiv1.Work) (requests []*apiv1.Request, gangs []*apiv1.Gang) {
	alike, gangByID := map[string]*apiv1.Request{}, map[string]*apiv1.Gang{}
	for _, piece := range work {
		request := &apiv1.Request{
			Id: ReplacementID(nodeID), Replaces: nodeID, Name: piece.GetName(), Owner: piece.GetOwner(),
			Resources: piece.GetResources(), Selector: piece.GetSelector(),
		}
		if strategy := piece.GetGangStrategy(); strategy == apiv1.Gang_STRICT_PACK || strategy == apiv1.Gang_STRICT_SPREAD {
			gang := gangByID[piece.GetGang()]
			if gang == nil {
				gang = &apiv1.Gang{Id: piece.GetGang(), Strategy: strategy, Name: piece.GetName(), Owner: piece.GetOwner()}
				gangByID[piece.GetGang()], gangs = gang, append(gangs, gang)
			}
			gang.Bundles = append(gang.Bundles, request)
			continue
		}
		// Marshalling fails only on invalid UTF-8, which no decoded message holds.
		key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request)
		if first := alike[string(key)]; first != nil {
			*first.Count++
			continue
		}
		request.Count = new(int64(1))
		alike[string(key)], requests = request, append(requests, request)
	}
	return requests, gangs
}

// ReplacementID is the id of the requests that stand for a node's work.
func ReplacementID(nodeID string) string { return "replacement for " + nodeID }
