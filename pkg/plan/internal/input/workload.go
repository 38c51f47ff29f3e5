package input

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Rank is the order in which requests are served where limits force a choice.
type Rank uint8

// The ranks, and their number.
const (
	RankMinimum Rank = iota
	RankGang
	RankDemand
	RankHeadroom
	Ranks
)

// layer is the account of a node's room from which pieces of the rank are taken.
func (r Rank) layer() pack.Layer {
	if r == RankMinimum {
		return pack.Floor
	}
	return pack.Work
}

var lists = [Ranks]policy.List{policy.Minimum, policy.Gangs, policy.Demand, policy.Headroom}

// mostPieces bounds one shape's count, so that sums over shapes fit 64 bits. Requests past it make a second shape.
const mostPieces = 10_000_000_000_000_000

// Workload is the requests of a snapshot, merged into shapes.
type Workload struct {
	space      resources.Space
	Shapes     []*Shape   // in an order that does not depend on the snapshot's
	Requests   []*Request // in the snapshot's order, by rank
	Gangs      []*Gang
	conditions conditions
	scales     []scale // for an Index
	hasMisses  bool    // some request is kept from where it has missed
	hasMinimum bool    // some shape is of the layer Floor

	byKey      map[string]*Shape
	spreadByID map[string][]*Gang // the STRICT_SPREAD gangs
	key        []byte
}

// Request is one request of the snapshot.
type Request struct {
	*apiv1.Request
	Rank       Rank
	Index      int   // in its list, or in its gang
	Serial     int   // in Workload.Requests
	Gang       *Gang // nil unless it is a bundle
	Wanted     int64 // pieces
	Conditions resources.Selector
	Invalid    error
	Shape      *Shape // nil if it is invalid or stuck, or a later bundle of a STRICT_PACK gang
}

// Shape is all the pieces of one rank that need the same of a node.
type Shape struct {
	Piece pack.Shape
	Parts []pack.Part // of one piece; several only for a STRICT_PACK gang
	Uses  []pack.Use  // of Piece
	Rank  Rank
	Index int   // in Workload.Shapes, or -1 for the mean of a Class
	Total int64 // pieces
	// Requests is whose pieces these are, in order. The first bundle of a STRICT_PACK gang stands for the gang.
	Requests []*Request
	// Size is the largest share that a piece takes of the largest node. It only orders shapes.
	Size float64

	key     string
	reaches [mostScales]uint8 // how many marks of each scale a node must reach to hold a piece
}

func readWorkload(snapshot *apiv1.Snapshot) *Workload {
	w := &Workload{}
	w.addRequests(RankMinimum, nil, snapshot.GetMinimum())
	w.addGangs(snapshot)
	w.addRequests(RankDemand, nil, snapshot.GetDemand())
	w.addRequests(RankHeadroom, nil, snapshot.GetConfig().GetHeadroom())
	if len(w.Requests) == 0 {
		return w
	}
	w.numberResources()
	w.byKey, w.Shapes = make(map[string]*Shape, len(w.Requests)), make([]*Shape, 0, len(w.Requests))
	for _, a := range w.Requests {
		if a.Gang == nil && a.Invalid == nil && !a.IsStuck() {
			w.merge(a, a.Packed(), w.space.Need(a.GetResources()))
		}
	}
	for _, g := range w.Gangs {
		w.mergeGang(g)
	}
	slices.SortFunc(w.Shapes, func(a, b *Shape) int {
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return cmp.Compare(a.Requests[0].Serial, b.Requests[0].Serial)
	})
	for i, s := range w.Shapes {
		s.Index = i
		w.compile(s)
		s.Uses = s.Piece.Uses()
	}
	w.makeScales()
	return w
}

func (w *Workload) addRequests(r Rank, g *Gang, requests []*apiv1.Request) {
	w.Requests = slices.Grow(w.Requests, len(requests))
	block := make([]Request, len(requests))
	for i, request := range requests {
		a := &block[i]
		*a = Request{Request: request, Rank: r, Index: i, Serial: len(w.Requests), Gang: g, Wanted: resources.Count(request)}
		if a.Wanted == 0 {
			continue
		}
		if a.Invalid = resources.ValidateRequest(request); a.Invalid == nil {
			a.Conditions, a.Invalid = resources.SelectorOf(w.withMiss(a))
		}
		w.Requests = append(w.Requests, a)
	}
}

// numberResources numbers the resources in the order of their names, so that the order of requests changes nothing.
func (w *Workload) numberResources() {
	if len(w.Requests) == 1 {
		return
	}
	all := map[string]float64{}
	for _, a := range w.Requests {
		for name, quantity := range a.GetResources() {
			if a.Invalid == nil && resources.FromFloat(quantity) > 0 {
				all[name] = 1
			}
		}
	}
	for _, g := range w.Gangs {
		if g.tag != "" {
			all[g.tag] = 1
		}
	}
	w.space.Need(all)
}

// merge adds pieces of a plain request to their shape.
func (w *Workload) merge(a *Request, count int64, need resources.Need) {
	w.key = a.Conditions.AppendKey(need.AppendKey(append(w.key[:0], byte(a.Rank))))
	if s := w.shapeOfKey(a, count); s.Parts == nil {
		s.Parts = []pack.Part{{Need: need, Count: 1}}
	}
}

// shapeOfKey adds a request's pieces to the shape with the key w.key.
func (w *Workload) shapeOfKey(a *Request, count int64) *Shape {
	s := w.byKey[string(w.key)]
	if s == nil || s.Total > mostPieces {
		s = &Shape{Rank: a.Rank, key: string(w.key)}
		w.byKey[s.key] = s
		w.Shapes = append(w.Shapes, s)
	}
	s.Requests, s.Total, a.Shape = append(s.Requests, a), s.Total+count, s
	return s
}

// compile makes the form of a shape that is packed.
func (w *Workload) compile(s *Shape) {
	first := s.Requests[0]
	if first.Gang.PacksStrictly() {
		largestFirst := slices.Clone(s.Parts)
		slices.SortStableFunc(largestFirst, func(a, b pack.Part) int {
			return cmp.Compare(deviceShare(first.Gang.Requests[b.ID]), deviceShare(first.Gang.Requests[a.ID]))
		})
		s.Piece = pack.NewCompound(w.conditions.filterOf(first.Gang.Requests), largestFirst, s.Parts)
		return
	}
	w.hasMinimum = w.hasMinimum || s.Rank == RankMinimum
	s.Piece = pack.NewShape(s.Rank.layer(), w.conditions.filterOf(s.Requests[:1]), s.Parts[0].Need)
}

// Resources returns how many resources the shapes need. They are numbered from 0.
func (w *Workload) Resources() int { return w.space.Len() }

// IsStuck says whether the framework holds the request on a node, so that no launch would help it.
func (a *Request) IsStuck() bool { return a.Rank == RankDemand && a.GetStuck() != nil }

// Name is the request's name in a plan.
func (a *Request) Name() string {
	if a.Gang != nil {
		return policy.BundleName(a.Gang.Index, a.Index)
	}
	return policy.RequestName(lists[a.Rank], a.Index)
}
