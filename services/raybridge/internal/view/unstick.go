package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/pkg/resources"
)

// MaxAttempts is how many pushes in a row may move nothing before a shape is given up.
const MaxAttempts = 3

// Filler is a placement group that takes the leftovers of a node's devices for a moment. The node's sum then
// no longer fits the stuck work, and its raylet passes the work on.
type Filler struct {
	NodeID   string
	Resource string
	Shares   []float64 // one bundle each
}

// Unsticker decides when to push stuck work off its nodes, and when to stop trying.
type Unsticker struct {
	span    time.Duration
	efforts map[string]*effort
	pushing *effort
}

// effort is what has been tried for one shape. It lasts while the shape waits.
type effort struct {
	shape     *Shape
	openSince time.Time                   // since when the work has had somewhere to go
	exits     map[string]resources.Amount // their use of the device at the last push
	failures  int                         // pushes that have moved nothing so far
	judgeAt   time.Time                   // when the last push will have shown its effect
	givenUp   bool
}

// NewUnsticker returns an Unsticker for a cluster whose state lags by the span.
func NewUnsticker(span time.Duration) *Unsticker {
	return &Unsticker{span: span, efforts: map[string]*effort{}}
}

// Observe takes the next reading and its stuck shapes.
func (u *Unsticker) Observe(r *Reading, stuckShapes []*StuckShape) {
	if len(stuckShapes)+len(u.efforts) == 0 {
		return
	}
	waiting, open := map[string]bool{}, map[string]bool{}
	for _, w := range r.Demand {
		waiting[w.Shape.key] = true
	}
	for _, stuck := range stuckShapes {
		if u.efforts[stuck.Shape.key] == nil {
			u.efforts[stuck.Shape.key] = &effort{shape: stuck.Shape}
		}
		open[stuck.Shape.key] = len(stuck.exits) > 0
	}
	maps.DeleteFunc(u.efforts, func(key string, _ *effort) bool { return !waiting[key] })
	for key, e := range u.efforts {
		if !open[key] {
			e.openSince = time.Time{}
		} else if e.openSince.IsZero() {
			e.openSince = r.At
		}
		if e.moved(r) {
			e.failures, e.exits = 0, nil
		}
		e.givenUp = e.givenUp || e.failures >= MaxAttempts && e != u.pushing && !r.At.Before(e.judgeAt)
	}
}

func (e *effort) moved(r *Reading) bool {
	for id, before := range e.exits {
		if n := r.Node(id); n != nil && n.used(e.shape.device) > before {
			return true
		}
	}
	return false
}

// Next begins a push if one is due, and returns its fillers. No other begins until Done is called.
func (u *Unsticker) Next(stuckShapes []*StuckShape, now time.Time) []Filler {
	if u.pushing != nil {
		return nil
	}
	for _, stuck := range stuckShapes {
		e := u.efforts[stuck.Shape.key]
		if e.givenUp || e.openSince.IsZero() || now.Sub(e.openSince) < u.span || now.Before(e.judgeAt) {
			continue
		}
		e.failures++
		e.judgeAt, e.exits = now.Add(u.span), map[string]resources.Amount{}
		for _, n := range stuck.exits {
			e.exits[n.ID()] = n.used(stuck.Shape.device)
		}
		if fillers := stuck.fillers(); len(fillers) > 0 {
			u.pushing = e
			return fillers
		}
	}
	return nil
}

// Done ends the push. One that was left to another copy of the bridge counts too, since it has the same effect.
func (u *Unsticker) Done(now time.Time) {
	if u.pushing != nil {
		u.pushing.judgeAt, u.pushing = now.Add(u.span), nil
	}
}

// Remedy is empty while a stuck shape may buy a node, which is until it is given up.
func (u *Unsticker) Remedy(stuck *StuckShape) string {
	if e := u.efforts[stuck.Shape.key]; e == nil || !e.givenUp {
		return ""
	}
	return fmt.Sprintf("--ray-unstick-gpus failed to move it %d times and has stopped; cancel it and submit it again", MaxAttempts)
}

// GivenUp describes the shapes that are no longer pushed, sorted.
func (u *Unsticker) GivenUp() []string {
	var shapes []string
	for _, e := range u.efforts {
		if e.givenUp {
			shapes = append(shapes, e.shape.String())
		}
	}
	return sortedSet(shapes)
}

// fillers covers every trap, or the work would only move from one to the next.
func (j *StuckShape) fillers() []Filler {
	var fillers []Filler
	for _, t := range j.traps {
		for _, layout := range t.devices {
			need := resources.FromFloat(j.Shape.amounts[layout.GetResource()])
			if shares := leftovers(layout.GetUsed(), need); len(shares) > 0 {
				fillers = append(fillers, Filler{t.node.ID(), layout.GetResource(), shares})
				break
			}
		}
	}
	return fillers
}

// leftovers returns the fewest free shares of partly used devices without which less than the need is free.
func leftovers(used []float64, need resources.Amount) []float64 {
	var free resources.Amount
	var partial []resources.Amount
	for _, share := range used {
		rest := resources.Unit - resources.FromFloat(share)
		if free += rest; rest > 0 && rest < resources.Unit {
			partial = append(partial, rest)
		}
	}
	slices.SortFunc(partial, func(a, b resources.Amount) int { return cmp.Compare(b, a) })
	var taken []float64
	for _, rest := range partial {
		taken = append(taken, rest.Float())
		if free -= rest; free < need {
			return taken
		}
	}
	return nil
}
