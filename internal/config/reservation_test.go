package config

import "testing"

func TestAReservationWantsAPrice(t *testing.T) {
	const reserved = `cluster_name: c
max_workers: 2
provider: {type: aws, cache_stopped_nodes: false}
head_node_type: head
available_node_types:
  head: {node_config: {}}
  gpu:
    node_config:
      CapacityReservationSpecification: {CapacityReservationTarget: {CapacityReservationId: cr-1}} # here
`
	checkWarned(t, reserved, "price_per_hour")
	if file := mustParse(t, reserved+"metadata: {tickscale: {node_types: {gpu: {price_per_hour: 0}}}}"); len(file.Warnings) > 0 {
		t.Errorf("with a price, the warnings are %v", file.Warnings)
	}
}
