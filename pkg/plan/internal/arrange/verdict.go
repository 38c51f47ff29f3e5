package arrange

import (
	"encoding/binary"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Finding is what stands in the way of an unmet request.
type Finding uint8

const (
	// Invalid means that the request, or its gang, makes no sense.
	Invalid Finding = iota
	// Stuck means that the framework holds the request on a node.
	Stuck
	// AwaitsRetry means that nothing may be launched for the gang yet.
	AwaitsRetry
	// FitsNowhere means that no type that may be launched holds Shape, and no host would if it were empty.
	FitsNowhere
	// HostsFull means that only hosts could hold Shape, such as Host, and they have no room left.
	HostsFull
	// Blocked means that Offerings hold the work, and that a limit or a rest keeps enough of them from being launched.
	Blocked
	// Missed means that the request had room and did not start, and is kept from where that happened.
	Missed
	// Deferred means that its node is bought once the gangs have been placed.
	Deferred
	// Yields means that the gang's batch is asked for once other work has had its launches.
	Yields
)

// Verdict is why something is unmet.
type Verdict struct {
	Cause   apiv1.Unmet_Cause
	Finding Finding
	Shape   *input.Shape
	Host    *input.Host
	// Offerings has first those that the cause is about, and may name one twice.
	Offerings []*input.Offering
	Resting   []*input.Offering
	// Doubted is a type that might hold Shape after all, and Probing says that a node of it is on its way.
	Doubted *input.Offering
	Probing bool
	// WouldUse is the spare hosts that an UNAVAILABLE gang would use once the resting types return.
	WouldUse []*input.Host
}

// judge finds verdicts on a finished layout, once for each shape and for gangs that are alike.
type judge struct {
	*Layout
	byShape     map[*input.Shape]*Verdict
	byGang      map[string]*Verdict
	byOfferings map[string]*Verdict // shapes that the same offerings hold share a verdict

	// The room that each of the world's rooms would have if it were empty, once it is needed.
	emptied      []pack.Node
	emptiedIndex *input.Index
}

// verdictOn judges a request of which so many pieces are served.
func (j *judge) verdictOn(r *input.Request, served int64) *Verdict {
	v := j.sharedVerdictOn(r)
	if r.Miss().GetCount() > 0 && (served > 0 || v.Finding == FitsNowhere || v.Finding == HostsFull) {
		return &Verdict{Cause: apiv1.Unmet_MISSED, Finding: Missed}
	}
	return v
}

func (j *judge) sharedVerdictOn(r *input.Request) *Verdict {
	if j.byShape == nil {
		j.byShape, j.byGang, j.byOfferings = map[*input.Shape]*Verdict{}, map[string]*Verdict{}, map[string]*Verdict{}
	}
	switch g := r.Gang; {
	case r.Invalid != nil || g != nil && g.Invalid != nil:
		return &Verdict{Cause: apiv1.Unmet_INFEASIBLE, Finding: Invalid}
	case r.IsStuck():
		return &Verdict{Cause: apiv1.Unmet_STUCK, Finding: Stuck}
	case g != nil && g.AwaitsRetry:
		return &Verdict{Cause: apiv1.Unmet_UNAVAILABLE, Finding: AwaitsRetry}
	case g != nil && j.market.yielding[g]:
		uses, _ := j.tryGang(g, false)
		return &Verdict{Cause: apiv1.Unmet_DEFERRED, Finding: Yields, WouldUse: uses}
	case g != nil:
		if j.byGang[g.Key] == nil {
			j.byGang[g.Key] = j.judgeGang(g)
		}
		return j.byGang[g.Key]
	}
	if j.byShape[r.Shape] == nil {
		j.byShape[r.Shape] = j.judgeShape(r.Shape)
	}
	return j.byShape[r.Shape]
}

// holders returns the types that could ever be launched for any of some pieces.
func (j *judge) holders(pieces ...input.Pieces) (offerings []*input.Offering) {
	for _, t := range j.world.Offerings {
		if t.Launchable() && holds(t, pieces...) {
			offerings = append(offerings, t)
		}
	}
	return offerings
}

func (j *judge) judgeShape(s *input.Shape) *Verdict {
	if j.deferred[s] {
		return &Verdict{Cause: apiv1.Unmet_DEFERRED, Finding: Deferred}
	}
	offerings := j.holders(s.Times(1))
	if len(offerings) == 0 {
		return j.judgeUnlaunchable(s)
	}
	j.key = j.key[:0]
	for _, t := range offerings {
		j.key = binary.AppendUvarint(j.key, uint64(t.Index))
	}
	if j.byOfferings[string(j.key)] == nil {
		j.byOfferings[string(j.key)] = j.judgeOfferings(offerings)
	}
	return j.byOfferings[string(j.key)]
}

// judgeOfferings finds what keeps the offerings that hold a shape from being launched.
func (j *judge) judgeOfferings(offerings []*input.Offering) *Verdict {
	var resting, dear []*input.Offering
	for _, t := range offerings {
		switch limit := j.allowanceOf(t).Admit(t.GroupSize, t.Price); {
		case limit == policy.PriceLimit:
			dear = append(dear, t)
		case limit == policy.NoLimit && t.Availability == 0:
			resting = append(resting, t)
		}
	}
	switch {
	case len(resting) > 0:
		return &Verdict{Cause: apiv1.Unmet_UNAVAILABLE, Finding: Blocked, Offerings: slices.Concat(resting, offerings), Resting: resting}
	case len(dear) > 0:
		return &Verdict{Cause: apiv1.Unmet_PRICE_CAP, Finding: Blocked, Offerings: slices.Concat(dear, offerings)}
	}
	return &Verdict{Cause: apiv1.Unmet_LIMIT, Finding: Blocked, Offerings: offerings}
}

// judgeUnlaunchable judges a shape that no type can be launched for.
func (j *judge) judgeUnlaunchable(s *input.Shape) *Verdict {
	if j.emptied == nil {
		j.emptied, j.emptiedIndex = make([]pack.Node, len(j.world.Rooms)), j.world.NewIndex(len(j.world.Rooms))
		for at, h := range j.world.Rooms {
			if j.emptied[at] = j.world.Emptied(h); j.emptiedIndex != nil {
				j.emptiedIndex.Set(at, &j.emptied[at])
			}
		}
	}
	for at := j.emptiedIndex.Next(s, 0); at < len(j.emptied); at = j.emptiedIndex.Next(s, at+1) {
		if j.emptied[at].Fit(&s.Piece, 1) > 0 {
			v := &Verdict{Cause: apiv1.Unmet_NODES_FULL, Finding: HostsFull, Shape: s, Host: j.world.Rooms[at]}
			if slices.ContainsFunc(j.world.Offerings, func(t *input.Offering) bool { return holds(t, s.Times(1)) }) {
				v.Cause = apiv1.Unmet_LIMIT // a type would hold it, but for its max_workers
			}
			return v
		}
	}
	return &Verdict{Cause: apiv1.Unmet_INFEASIBLE, Finding: FitsNowhere, Shape: s}
}

// judgeGang learns what stands in a gang's way by trying it with one kind of limit set aside.
func (j *judge) judgeGang(g *input.Gang) *Verdict {
	for _, w := range g.Pieces {
		if len(j.holders(w)) == 0 && j.capacity(w.Shape, w.Count) < w.Count {
			return j.judgeUnlaunchable(w.Shape)
		}
	}
	offerings := j.holders(g.Pieces...)
	resting := slices.DeleteFunc(slices.Clone(offerings), func(t *input.Offering) bool { return t.Availability > 0 })
	if len(resting) > 0 {
		if uses, fits := j.tryGang(g, false); fits {
			return &Verdict{Cause: apiv1.Unmet_UNAVAILABLE, Finding: Blocked, Offerings: resting, Resting: resting, WouldUse: uses}
		}
	}
	if policy.PriceCap(j.world.Config) < infinity {
		if _, fits := j.tryGang(g, true); fits {
			return &Verdict{Cause: apiv1.Unmet_PRICE_CAP, Finding: Blocked, Offerings: offerings}
		}
	}
	return &Verdict{Cause: apiv1.Unmet_LIMIT, Finding: Blocked, Offerings: offerings}
}

// tryGang says whether a gang would fit if no type rested, and on which spare hosts. It leaves the layout as it was.
func (j *judge) tryGang(g *input.Gang, ignorePrice bool) (uses []*input.Host, fits bool) {
	start := j.mark()
	j.ignoreRests, j.ignorePrice = true, ignorePrice
	fits = j.mayHold(g) && j.serveWhole(g.Pieces)
	for _, c := range j.journal[start.changes:] {
		if h := c.was.host; h != nil && h.Spare() {
			uses = append(uses, h)
		}
	}
	j.ignoreRests, j.ignorePrice = false, false
	j.rollBack(start)
	return uses, fits
}
