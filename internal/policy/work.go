package policy

import (
	"slices"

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
