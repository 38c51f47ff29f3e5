// Package plan decides which nodes to launch and which to end.
package plan

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// Options ask for the parts of a plan that the scheduler does not need.
type Options struct {
	// Placements says where each served request would go.
	Placements bool
	// Explain says why each live node stays.
	Explain bool
}

// Decide plans one snapshot under its own config.
func Decide(*apiv1.Snapshot, Options) *apiv1.Plan { return &apiv1.Plan{} }
