// Package review paces the search for moves, and keeps what the last one found.
//
// Invariants: a search falls due only when its result may differ from the last, and at most once an interval, so it
// costs a steady cluster nothing. Each move that saves nothing doubles the pause before the next. None of it is
// stored: a new leader waits min_age anyway, since it does not know how long the work has stayed the same.
package review

import (
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/dirty"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const longestPause = 6 * time.Hour

// Pacer is the state between searches.
type Pacer struct {
	clock *clock.Clock
	flags *dirty.Flags

	advice             []*apiv1.Move
	searchedAt, nextAt time.Time
	searchedTick       uint64

	// What the search depends on, and the last tick in which that changed.
	nodes        []*apiv1.Node
	config       *apiv1.Config
	availability map[string]float64
	changedTick  uint64

	moved       *apiv1.Consolidating // only its count of moved pieces
	wasted      int
	pausedUntil time.Time
}

// New returns a pacer for which a search is due.
func New(clk *clock.Clock, flags *dirty.Flags) *Pacer {
	return &Pacer{clock: clk, flags: flags, searchedAt: clk.Now()}
}

// Note takes in what the plan of a tick found.
func (p *Pacer) Note(tick uint64, review *apiv1.Review) {
	if review == nil {
		return
	}
	p.advice = slices.DeleteFunc(slices.Clone(review.GetMoves()), func(m *apiv1.Move) bool { return m.GetStep() != apiv1.Move_UNSPECIFIED })
	p.searchedAt, p.searchedTick, p.nextAt = p.clock.Now(), tick, clock.TimeOr(review.GetNextAt(), time.Time{})
	p.flags.Show()
}

// Moved counts pieces whose nodes a move has begun to drain.
func (p *Pacer) Moved(pieces int) {
	now := p.clock.Now()
	p.moved = &apiv1.Consolidating{Moved: policy.MovedLately(p.moved, now) + float64(pieces), MovedAt: clock.Stamp(now)}
}

// Saved ends the run of moves that saved nothing.
func (p *Pacer) Saved() { p.wasted = 0 }

// Wasted pauses moves, since one has saved nothing.
func (p *Pacer) Wasted(settings policy.Consolidation) {
	first := min(max(settings.MinAge, time.Minute), longestPause)
	p.pausedUntil = p.clock.Now().Add(min(first<<min(p.wasted, 10), longestPause))
	p.wasted++
}

// Show returns what a snapshot says of consolidation. readyAt, unless it is zero, is when a move's replacements had
// all joined, which calls for a search at once.
func (p *Pacer) Show(snapshot *apiv1.Snapshot, readyAt time.Time) *apiv1.Consolidating {
	if !slices.Equal(p.nodes, snapshot.GetNodes()) || p.config != snapshot.GetConfig() || !maps.Equal(p.availability, snapshot.GetAvailability()) {
		p.nodes, p.config, p.availability = snapshot.GetNodes(), snapshot.GetConfig(), snapshot.GetAvailability()
		p.changedTick = snapshot.GetTick()
	}
	interval := min(max(policy.ConsolidationOf(p.config).MinAge/4, 5*time.Second), time.Minute)
	due := p.nextAt
	if p.changedTick > p.searchedTick {
		due = p.searchedAt
	}
	if !due.IsZero() {
		due = clock.Later(due, p.searchedAt.Add(interval))
	}
	if !readyAt.IsZero() {
		due = readyAt
	}
	state := &apiv1.Consolidating{Advice: p.advice, SearchAt: clock.Stamp(due), Moved: p.moved.GetMoved(), MovedAt: p.moved.GetMovedAt()}
	if !p.clock.Reached(p.pausedUntil) {
		state.PausedUntil = clock.Stamp(p.pausedUntil)
	}
	return state
}
