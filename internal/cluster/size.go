package cluster

import (
	"maps"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
)

// sizeSlack is half the smallest amount, so that rounding never makes a node small.
const sizeSlack = 0.00005

// sizes is what a type's nodes have shown of its size. Only observed is stored, so after a restart it stands.
type sizes struct {
	observed map[string]float64 // replaced, never modified
	witness  string             // the instance that joined small, if no other has
	excused  bool               // the last node to join was small, and was taken for an exception
}

// observeSize learns from a joining node whether its type is smaller than the config says.
// Otherwise work that needs the stated size would buy one useless node after another.
func (c *Cluster) observeSize(in *instance) {
	total := in.node.report.GetTotal()
	if len(total) == 0 || c.drifted(in) || !c.has(safeguard.ObservedSize) {
		return
	}
	var known sizes
	var observed map[string]float64
	if t := c.types[in.nodeType]; t != nil {
		known = t.sizes
	}
	for name, stated := range c.nodeType(in.nodeType).GetResources() {
		if size := max(total[name], known.observed[name]); size < stated-sizeSlack {
			if observed == nil {
				observed = map[string]float64{}
			}
			observed[name] = size
		}
	}
	learnt := sizes{observed: observed}
	if len(observed) > 0 && len(known.observed) == 0 && !known.excused {
		learnt.witness = in.id
	}
	if !maps.Equal(observed, known.observed) || known.witness != "" || known.excused {
		c.editType(in.nodeType).sizes = learnt
	}
}

// forgetOddSizes drops a size that only one node had, once that node is gone. Work that needs the stated size buys
// nothing meanwhile, so no larger node might ever join.
func (c *Cluster) forgetOddSizes() {
	for name, t := range c.types {
		if in := c.ledger.byID[t.witness]; t.witness != "" && (in == nil || !policy.Active(in.state)) {
			c.editType(name).sizes = sizes{excused: true}
		}
	}
}
