package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/resources"
)

// rank is the order in which requests are served where limits force a choice.
type rank uint8

const (
	rankMinimum rank = iota
	rankGang
	rankDemand
	rankHeadroom
	ranks
)

var rankNames = [ranks]string{"minimum", "gangs", "demand", "headroom"}

// mostPieces bounds one shape's count, so that sums over shapes fit 64 bits. Requests past it make a second shape.
const mostPieces = 10_000_000_000_000_000

// workload is the requests of a snapshot, merged into shapes.
type workload struct {
	space   resources.Space
	shapes  []*shape // in an order that does not depend on the snapshot's
	asks    []*ask   // in the snapshot's order, by rank
	gangs   []*gang
	filters []filter
	floors  bool // some shape is of the layer Floor

	byKey       map[string]*shape
	filterByKey map[string]int
	spreadByID  map[string][]*gang // the STRICT_SPREAD gangs
	key         []byte
}

// ask is one request of the snapshot.
type ask struct {
	*apiv1.Request
	rank     rank
	index    int
	gang     *gang
	count    int64
	selector resources.Selector
	invalid  error
	shape    *shape // nil if it is not packed
	served   int64
}

// shape is all the pieces of one rank that need the same of a node.
type shape struct {
	pack.Shape
	rank  rank
	index int
	key   string
	count int64
	asks  []*ask  // whose pieces these are, in order; for a STRICT_PACK gang, its first bundle stands for it
	size  float64 // the largest share that a piece takes of the largest node
	needs []pack.Part
}

// filter is selectors that must all hold.
type filter []resources.Selector

// want is a number of pieces to serve.
type want struct {
	*shape
	count int64
}

func readWorkload(snapshot *apiv1.Snapshot) *workload {
	w := &workload{}
	w.addAsks(rankMinimum, nil, snapshot.GetMinimum())
	w.addGangs(snapshot.GetGangs())
	w.addAsks(rankDemand, nil, snapshot.GetDemand())
	w.addAsks(rankHeadroom, nil, snapshot.GetConfig().GetHeadroom())
	if len(w.asks) == 0 {
		return w
	}
	w.numberResources()
	w.byKey = map[string]*shape{}
	for _, a := range w.asks {
		if a.gang == nil && a.invalid == nil && !a.stuck() {
			w.merge(a, a.count, w.space.Need(a.GetResources()))
		}
	}
	for _, g := range w.gangs {
		w.mergeGang(g)
	}
	slices.SortStableFunc(w.shapes, func(a, b *shape) int { return strings.Compare(a.key, b.key) })
	for i, s := range w.shapes {
		s.index = i
		w.compile(s)
	}
	return w
}

func (w *workload) addAsks(r rank, g *gang, requests []*apiv1.Request) {
	asks := make([]ask, len(requests))
	for i, request := range requests {
		a := &asks[i]
		*a = ask{Request: request, rank: r, index: i, gang: g, count: resources.Count(request)}
		if a.count == 0 {
			continue
		}
		if a.invalid = resources.ValidateRequest(request); a.invalid == nil {
			a.selector, a.invalid = resources.SelectorOf(request)
		}
		w.asks = append(w.asks, a)
	}
}

// numberResources numbers the resources in the order of their names, so that the order of requests changes nothing.
func (w *workload) numberResources() {
	if len(w.asks) == 1 {
		return
	}
	all := map[string]float64{}
	for _, a := range w.asks {
		for name, quantity := range a.GetResources() {
			if a.invalid == nil && resources.FromFloat(quantity) > 0 {
				all[name] = 1
			}
		}
	}
	for _, g := range w.gangs {
		if g.tag != "" {
			all[g.tag] = 1
		}
	}
	w.space.Need(all)
}

// merge adds pieces of a plain request to their shape.
func (w *workload) merge(a *ask, count int64, need resources.Need) {
	w.key = a.selector.AppendKey(need.AppendKey(append(w.key[:0], byte(a.rank))))
	if s := w.shapeOfKey(a, count); s.needs == nil {
		s.needs = []pack.Part{{Need: need, Count: 1}}
	}
}

// shapeOfKey adds an ask's pieces to the shape with the key w.key.
func (w *workload) shapeOfKey(a *ask, count int64) *shape {
	s := w.byKey[string(w.key)]
	if s == nil || s.count > mostPieces {
		s = &shape{rank: a.rank, key: string(w.key)}
		w.byKey[s.key] = s
		w.shapes = append(w.shapes, s)
	}
	s.asks, s.count, a.shape = append(s.asks, a), s.count+count, s
	return s
}

// compile makes the form of a shape that is packed.
func (w *workload) compile(s *shape) {
	first := s.asks[0]
	if first.gang.packsStrictly() {
		largestFirst := slices.Clone(s.needs)
		slices.SortStableFunc(largestFirst, func(a, b pack.Part) int {
			return cmp.Compare(deviceShare(first.gang.bundles[b.ID]), deviceShare(first.gang.bundles[a.ID]))
		})
		s.Shape = pack.NewCompound(w.filterOf(first.gang.bundles), largestFirst, s.needs)
		return
	}
	layer := pack.Work
	if s.rank == rankMinimum {
		layer, w.floors = pack.Floor, true
	}
	s.Shape = pack.NewShape(layer, w.filterOf(s.asks[:1]), s.needs[0].Need)
}

// filterOf returns the number of the filter that joins the asks' selectors.
func (w *workload) filterOf(asks []*ask) int {
	w.key = w.key[:0]
	for _, a := range asks {
		w.key = a.selector.AppendKey(w.key)
	}
	if len(w.key) == 0 {
		return pack.NoFilter
	}
	index, known := w.filterByKey[string(w.key)]
	if !known {
		if w.filterByKey == nil {
			w.filterByKey = map[string]int{}
		}
		index = len(w.filters)
		w.filterByKey[string(w.key)] = index
		f := make(filter, len(asks))
		for i, a := range asks {
			f[i] = a.selector
		}
		w.filters = append(w.filters, f)
	}
	return index
}

func (f filter) matches(labels ...map[string]string) bool {
	for _, selector := range f {
		if !selector.Matches(labels...) {
			return false
		}
	}
	return true
}

func (a *ask) stuck() bool { return a.rank == rankDemand && a.GetStuck() != nil }

// name is the request's name in a plan.
func (a *ask) name() string {
	if a.gang != nil {
		return "gangs/" + strconv.Itoa(a.gang.index) + "/" + strconv.Itoa(a.index)
	}
	return rankNames[a.rank] + "/" + strconv.Itoa(a.index)
}
