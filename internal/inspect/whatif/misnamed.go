package whatif

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/spelling"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Misnamed warns of each type that a snapshot's workers name, and that is one slip away from a type of the config.
// The planner takes it for a type that was removed.
func Misnamed(snapshot *apiv1.Snapshot, config *apiv1.Config) (warnings []string) {
	const mostTypes = 20 // each is compared with every configured one
	known, seen := slices.Sorted(maps.Keys(config.GetNodeTypes())), map[string]bool{}
	for _, node := range snapshot.GetNodes() {
		name := node.GetNodeType()
		if config.GetNodeTypes()[name] != nil || seen[name] || !policy.IsWorker(node) || policy.Ended(node.GetState()) {
			continue
		}
		if seen[name] = true; len(seen) > mostTypes {
			break
		}
		if meant := spelling.Closest(strings.TrimSpace(name), known); meant != "" {
			warnings = append(warnings, fmt.Sprintf(
				"warning: node %q has the type %q, which the config lacks, so nodes of it are ended as those of a removed type; did you mean %q?",
				node.GetId(), name, meant))
		}
	}
	return warnings
}
