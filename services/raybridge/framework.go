package raybridge

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// framework describes Ray, and how it behaves where the planner must foresee that.
func framework(version, session string) *apiv1.Framework {
	return &apiv1.Framework{
		Name: Source, Version: version, SessionName: session,
		Placement: apiv1.Framework_GREEDY, ListsAllLabels: true, DetectsSize: true,
	}
}
