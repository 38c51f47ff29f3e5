package record

import (
	"fmt"
	"testing"
)

func TestMovingPricesAreNoChangeOfTheConfig(t *testing.T) {
	priced := func(price float64, more string) string {
		return fmt.Sprintf(`"config_digest": "%[1]v", "config": {"node_types": {
			"spot": {"price_per_hour": %[1]v, "price_source": "history"}, "gpu": {"offerings": {"a": {"price_per_hour": %[1]v} %s}}}}`, price, more)
	}
	s := newScene(t, "")
	s.show(1, priced(1, ""))
	s.expect(1, priced(2, ""))
	s.expect(1, priced(3, `, "b": {}`), "config: the config changed: gpu gained 1 offering (b)")
}

func TestARivalIsComparedWithThePriceOfTheOffering(t *testing.T) {
	s := newScene(t, `"dry_run": true, "config": {"node_types": {"gpu": {"price_per_hour": 3, "offerings": {"a": {"price_per_hour": 1}}}}}`)
	s.show(2, `"last_decision": {"plan": {"launch": [{"node_type": "gpu", "offering": "a", "count": 1}]}}`)
	const bought = `"last_decision": {}, "nodes": [{"id": "n", "node_type": "gpu", "state": "RUNNING"}]`
	s.show(1, bought)
	s.expect(6, bought, "difference: the other autoscaler bought 1 gpu at 3.00 an hour, where tickscale wanted 1 gpu at 1.00 an hour")
}
