package backoff

import "maps"

// SizeSlack is half the smallest amount, so that rounding never makes a node small.
const SizeSlack = 0.00005

// sizes is what a type's nodes have shown of its size. Only observed is stored, so after a restart it stands.
type sizes struct {
	observed           map[string]float64 // replaced, never modified
	firstSmallInstance string             // the instance that joined small, as long as no other has
	smallNodeSeenOnce  bool               // the last node to join was small, and was taken for an exception
}

// ObserveSize learns from a joining node whether its type is smaller than the config states. Otherwise work that
// needs the stated size would buy one useless node after another.
func (ts *Types) ObserveSize(name, instanceID string, stated, total map[string]float64) {
	if len(total) == 0 {
		return
	}
	var known, learnt sizes
	if t := ts.states[name]; t != nil {
		known = t.sizes
	}
	for resource, amount := range stated {
		if size := max(total[resource], known.observed[resource]); size < amount-SizeSlack {
			if learnt.observed == nil {
				learnt.observed = map[string]float64{}
			}
			learnt.observed[resource] = size
		}
	}
	if len(learnt.observed) > 0 && len(known.observed) == 0 && !known.smallNodeSeenOnce {
		learnt.firstSmallInstance = instanceID
	}
	if !maps.Equal(learnt.observed, known.observed) || known.firstSmallInstance != "" || known.smallNodeSeenOnce {
		ts.edit(name).sizes = learnt
	}
}

// ForgetOddSizes drops a size that only one node had, once that node is no longer active. Work that needs the stated
// size buys nothing meanwhile, so no larger node might ever join.
func (ts *Types) ForgetOddSizes(active func(instanceID string) bool) {
	for name, t := range ts.states {
		if t.firstSmallInstance != "" && !active(t.firstSmallInstance) {
			ts.edit(name).sizes = sizes{smallNodeSeenOnce: true}
		}
	}
}
