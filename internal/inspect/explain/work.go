package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const mostNamed = 6

// Work says where some like pieces run.
type Work struct {
	Label       string   `json:"label"`
	Description string   `json:"description"`
	Count       int64    `json:"count,string"`
	Nodes       []string `json:"nodes"`
	Facts       []string `json:"facts"`
}

// bears says whether a name is that of some work or of its job. Of a name such as "shop:Model", either part will do.
func bears(name, workName string, owner *apiv1.Owner) bool {
	first, second, _ := strings.Cut(workName, ":")
	return slices.Contains([]string{workName, first, second, owner.GetJob(), owner.GetJobName()}, name)
}

// addWork adds the running pieces that bear a name, and their nodes.
func (e *explainer) addWork(report *Report, name string) (found bool) {
	rows, hosts := map[[2]string]int{}, map[*apiv1.Node]bool{}
	for _, node := range e.snapshot.GetNodes() {
		for _, piece := range node.GetWork() {
			if name == "" || name != piece.GetId() && name != piece.GetGang() && name != piece.GetPool() && !bears(name, piece.GetName(), piece.GetOwner()) {
				continue
			}
			needs := resources.DescribeRequest(&apiv1.Request{Resources: piece.GetResources(), Selector: piece.GetSelector()})
			key := [2]string{status.PieceLabel(piece), needs}
			if _, known := rows[key]; !known {
				rows[key] = len(report.Work)
				report.Work = append(report.Work, Work{Label: key[0], Description: needs, Facts: pieceFacts(piece)})
			}
			row := &report.Work[rows[key]]
			if row.Count++; len(row.Nodes) == 0 || row.Nodes[len(row.Nodes)-1] != node.GetId() {
				row.Nodes = append(row.Nodes, node.GetId())
			}
			hosts[node] = true
		}
	}
	e.addNodes(report, func(node *apiv1.Node) bool { return hosts[node] })
	return len(rows) > 0
}

func pieceFacts(piece *apiv1.Work) []string {
	facts := []string{"cannot be moved"}
	if piece.GetMovable() {
		facts[0] = "is moved if its node must go"
	}
	if namespace := piece.GetOwner().GetNamespace(); namespace != "" {
		facts = append(facts, "runs in the namespace "+namespace)
	}
	metadata := piece.GetOwner().GetMetadata()
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		facts = append(facts, "has "+key+"="+metadata[key])
	}
	return facts
}

// workFacts names what holds a node, and on one that is being emptied, what has no room yet.
func workFacts(node *apiv1.Node) (facts []string) {
	if all := status.DescribeWork(node.GetWork(), func(*apiv1.Work) bool { return true }); len(all) > 0 {
		facts = append(facts, "is held by "+render.List(all, mostNamed))
	}
	unhoused := status.DescribeWork(node.GetWork(), func(piece *apiv1.Work) bool { return !policy.HasRoom(node, piece) })
	switch {
	case node.GetRoom() == nil || len(unhoused) == 0:
	case node.GetRoom().GetComing():
		facts = append(facts, "waits for room for "+render.List(unhoused, mostNamed))
	default:
		facts = append(facts, "can get no room for "+render.List(unhoused, mostNamed))
	}
	return facts
}
