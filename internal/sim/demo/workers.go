package demo

import (
	"fmt"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// phase is how the demo draws a worker.
type phase struct{ name, mark string }

var (
	busy     = phase{"busy", "█"}
	idle     = phase{"idle", "▒"}
	starting = phase{"starting", "░"}
	stopping = phase{"stopping", "·"}
)

func phaseOf(node *apiv1.Node) (p phase, exists bool) {
	switch state := node.GetState(); {
	case policy.Ended(state):
		return phase{}, false
	case policy.Pending(state):
		return starting, true
	case !policy.Live(state):
		return stopping, true
	case node.GetIdleSince() != nil:
		return idle, true
	default:
		return busy, true
	}
}

// describeWorkers draws one mark for each worker, and returns how many there are.
func describeWorkers(s *apiv1.Snapshot) (line string, workers int) {
	counts, price := map[phase]int{}, 0.0
	for _, node := range s.GetNodes() {
		if p, exists := phaseOf(node); exists {
			counts[p]++
			workers++
			price += policy.NodePrice(s.GetConfig(), node)
		}
	}
	var bar string
	var parts []string
	for _, p := range []phase{busy, idle, starting, stopping} {
		if counts[p] > 0 {
			bar += strings.Repeat(p.mark, counts[p])
			parts = append(parts, fmt.Sprintf("%d %s", counts[p], p.name))
		}
	}
	if workers == 0 {
		parts = append(parts, "none")
	}
	var waiting int64
	for _, request := range s.GetDemand() {
		waiting += resources.Count(request)
	}
	if waiting > 0 {
		parts = append(parts, fmt.Sprintf("%d tasks wait", waiting))
	}
	return fmt.Sprintf("%-14s $%5.2f/h  %s", bar, price, strings.Join(parts, ", ")), workers
}
