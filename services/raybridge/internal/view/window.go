package view

import (
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// backlogLag is how often Ray's drivers tell their raylet how many tasks they hold back.
const backlogLag = time.Second

// Span returns how long work that has started or ended may still show as waiting.
func Span(pullPeriod time.Duration) time.Duration { return pullPeriod + backlogLag }

// Window holds back demand that may be an echo of work that already runs.
//
// For a shape that some live node could run, it gives the least count seen within its span. Any other shape cannot
// be an echo, and goes through at once; what has gone through is not held back again when its first node joins.
type Window struct {
	span   time.Duration
	opened time.Time
	known  bool
	counts map[string]*least
	passed map[string]bool // gangs
}

// Settled is the demand that has outlasted the window.
type Settled struct {
	Demand []Waiting
	Gangs  []*apiv1.Gang
	// AsOf is the moment after which usage must not count against this demand.
	AsOf time.Time
}

// NewWindow returns a window that has seen nothing. One with no span holds nothing back.
func NewWindow(span time.Duration) *Window { return &Window{span: span} }

// Settle takes the next reading. A new window cannot tell an echo from work that has waited for hours, so until
// its span has passed, or nothing is in doubt, the demand is not known.
func (w *Window) Settle(r *Reading) (_ Settled, known bool) {
	if w.opened.IsZero() {
		w.opened = r.At
	}
	out := Settled{AsOf: r.At.Add(-w.span)}
	counts, passed := make(map[string]*least, len(r.Demand)), make(map[string]bool, len(r.Gangs))
	doubt := false
	for _, waiting := range r.Demand {
		history := w.counts[waiting.Shape.key]
		if !r.couldRun(waiting.Shape) {
			history = &least{{count: waiting.Count}}
		} else if history == nil {
			history = &least{{count: 0}}
		}
		counts[waiting.Shape.key] = history
		if count := history.add(waiting.Count, r.At, out.AsOf); count > 0 {
			out.Demand = append(out.Demand, Waiting{waiting.Shape, count})
		} else {
			doubt = true
		}
	}
	for _, gang := range r.Gangs {
		if w.passed[gang.id] || !r.couldRunAll(gang) || !gang.seenAt.After(out.AsOf) {
			passed[gang.id] = true
			out.Gangs = append(out.Gangs, gang.message())
		} else {
			doubt = true
		}
	}
	w.counts, w.passed = counts, passed
	w.known = w.known || !doubt || !w.opened.After(out.AsOf)
	return out, w.known
}

// least holds the counts that may yet be the window's least: each is higher and newer than the one before.
type least []sample

type sample struct {
	count int64
	until time.Time // when the next reading replaced it; unset for the newest
}

func (l *least) add(count int64, now, horizon time.Time) int64 {
	s := *l
	s[len(s)-1].until = now
	for len(s) > 0 && s[len(s)-1].count >= count {
		s = s[:len(s)-1]
	}
	for len(s) > 0 && !s[0].until.After(horizon) {
		s = s[1:]
	}
	*l = append(s, sample{count: count})
	return (*l)[0].count
}
