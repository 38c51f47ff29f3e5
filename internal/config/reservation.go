package config

import (
	"maps"
	"slices"
)

// warnOfUnpricedReservations looks for EC2 capacity that is paid for whether or not it runs. It needs the prices.
func (r *reader) warnOfUnpricedReservations() {
	const key = "CapacityReservationSpecification"
	for _, name := range slices.Sorted(maps.Keys(r.file.Launch)) {
		launch, nodeType := r.file.Launch[name], r.file.Config.GetNodeTypes()[name]
		reservation, _ := launch.NodeConfig[key].(map[string]any)
		reserved := reservation["CapacityReservationTarget"] != nil || reservation["CapacityReservationPreference"] == "capacity-reservations-only"
		if reserved && nodeType != nil && nodeType.PricePerHour == nil && nodeType.GetAccepts() == nil && name != r.file.Config.GetHeadNodeType() {
			r.warn(launch.NodeConfigLines[key], "node type "+quote(name)+" uses reserved capacity but is priced as on-demand, "+
				"so other types may be bought while it idles: give it a low price_per_hour under metadata.tickscale.node_types")
		}
	}
}
