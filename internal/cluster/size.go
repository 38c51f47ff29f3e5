package cluster

import (
	"maps"

	"github.com/tickscale/tickscale/internal/safeguard"
)

// sizeSlack is half the smallest amount, so that rounding never makes a node small.
const sizeSlack = 0.00005

// observeSize learns from a joining node whether its type is smaller than the config says.
// Otherwise work that needs the stated size would buy one useless node after another.
func (c *Cluster) observeSize(in *instance) {
	total := in.node.report.GetTotal()
	if len(total) == 0 || c.drifted(in) || !c.has(safeguard.ObservedSize) {
		return
	}
	var known, observed map[string]float64
	if t := c.types[in.nodeType]; t != nil {
		known = t.observed
	}
	for name, stated := range c.nodeType(in.nodeType).GetResources() {
		if size := max(total[name], known[name]); size < stated-sizeSlack {
			if observed == nil {
				observed = map[string]float64{}
			}
			observed[name] = size
		}
	}
	if !maps.Equal(observed, known) {
		c.editType(in.nodeType).observed = observed
	}
}
