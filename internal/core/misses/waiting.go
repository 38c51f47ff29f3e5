package misses

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/reports"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// key is what stays the same of a request or a gang from tick to tick.
type key struct {
	gang      bool
	id, shape string
}

// keyOf tells gangs apart by id. A request, or a gang with no id, goes by what its first piece needs.
func keyOf(gang bool, gangID string, shape *apiv1.Request) key {
	if gangID != "" {
		return key{gang: true, id: gangID}
	}
	// Marshalling fails only on invalid UTF-8, which no decoded message holds.
	wire, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&apiv1.Request{
		Resources: shape.GetResources(), Selector: shape.GetSelector(), Constraints: shape.GetConstraints(),
	})
	return key{gang: gang, shape: string(wire)}
}

// Waiting is the reported work, with its keys worked out only once they are needed.
type Waiting struct {
	demand reports.Demand

	requestKeys, gangKeys []key
	counts                map[key]int64
	reportedBy            map[sourced]bool
}

type sourced struct {
	key
	source string
}

// NewWaiting takes the reported work, without any miss that a reporter has set.
func NewWaiting(demand reports.Demand) *Waiting {
	demand.Requests = edited(demand.Requests, func(_ int, r *apiv1.Request) *apiv1.Request { return withMiss(r, nil, r.Count) })
	demand.Gangs = edited(demand.Gangs, func(_ int, g *apiv1.Gang) *apiv1.Gang { return gangWithMiss(g, nil) })
	return &Waiting{demand: demand}
}

// Is says whether these are the very lists that w was made of, and so need no new Waiting.
func (w *Waiting) Is(demand reports.Demand) bool {
	return w != nil && slices.Equal(w.demand.Requests, demand.Requests) && slices.Equal(w.demand.Gangs, demand.Gangs)
}

func (w *Waiting) count(k key) int64 {
	if w.counts == nil {
		w.counts, w.reportedBy = map[key]int64{}, map[sourced]bool{}
		for i, r := range w.demand.Requests {
			own := keyOf(false, "", r)
			w.requestKeys, w.counts[own] = append(w.requestKeys, own), w.counts[own]+resources.Count(r)
			w.reportedBy[sourced{own, w.demand.RequestSources[i]}] = true
		}
		for i, g := range w.demand.Gangs {
			var first *apiv1.Request
			if len(g.GetBundles()) > 0 {
				first = g.GetBundles()[0]
			}
			own := keyOf(true, g.GetId(), first)
			w.gangKeys, w.counts[own] = append(w.gangKeys, own), 1
			w.reportedBy[sourced{own, w.demand.GangSources[i]}] = true
		}
	}
	return w.counts[k]
}

// Show returns the work with its misses on it. Of a request that has missed only in part, the other pieces follow at
// the end of the list.
func (t *Tracker) Show(w *Waiting) ([]*apiv1.Request, []*apiv1.Gang) {
	left := map[key]int64{}
	for k, r := range t.records {
		if r.miss != nil && w.count(k) > 0 {
			left[k] = r.pieces
		}
	}
	if len(left) == 0 {
		return w.demand.Requests, w.demand.Gangs
	}
	var others []*apiv1.Request
	requests := edited(w.demand.Requests, func(i int, r *apiv1.Request) *apiv1.Request {
		k, all := w.requestKeys[i], resources.Count(r)
		missed := min(all, left[k])
		if missed == 0 {
			return r
		}
		if left[k] -= missed; missed < all {
			rest := proto.CloneOf(r)
			rest.Count, others = new(all-missed), append(others, rest)
		}
		return withMiss(r, t.records[k].miss, &missed)
	})
	gangs := edited(w.demand.Gangs, func(i int, g *apiv1.Gang) *apiv1.Gang {
		if k := w.gangKeys[i]; left[k] > 0 {
			return gangWithMiss(g, t.records[k].miss)
		}
		return g
	})
	return append(slices.Clip(requests), others...), gangs
}

func withMiss(r *apiv1.Request, miss *apiv1.Miss, count *int64) *apiv1.Request {
	if r.GetMiss() != miss {
		r = proto.CloneOf(r)
		r.Miss, r.Count = miss, count
	}
	return r
}

func gangWithMiss(g *apiv1.Gang, miss *apiv1.Miss) *apiv1.Gang {
	if g.GetMiss() != miss {
		g = proto.CloneOf(g)
		g.Miss = miss
	}
	return g
}

// edited returns a list with edit applied to each entry. It copies the list only if an entry changes.
func edited[M comparable](list []M, edit func(int, M) M) []M {
	result, copied := list, false
	for i, entry := range list {
		if changed := edit(i, entry); changed != entry {
			if !copied {
				result, copied = slices.Clone(list), true
			}
			result[i] = changed
		}
	}
	return result
}
