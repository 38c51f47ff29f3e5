package display

import (
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Retirement says what becomes of the work on retired nodes.
func Retirement(nodes []*apiv1.Node) string {
	const mostNamed = 8
	page := render.NewPage(0)
	for _, node := range nodes {
		moved := status.DescribeWork(node.GetWork(), (*apiv1.Work).GetMovable)
		lost := status.DescribeWork(node.GetWork(), func(piece *apiv1.Work) bool {
			return !piece.GetMovable() && piece.GetKind() != apiv1.Work_HELPER
		})
		if len(node.GetWork()) == 0 && policy.Busy(node) {
			lost = []string{"all that runs there, which the framework does not name"}
		}
		if len(moved) > 0 {
			page.Text(1, "%s: will be moved: %s", node.GetId(), render.List(moved, mostNamed))
		}
		if len(lost) > 0 {
			page.Text(1, "%s: will be lost unless it ends by the deadline: %s", node.GetId(), render.List(lost, mostNamed))
		}
	}
	return page.String()
}
