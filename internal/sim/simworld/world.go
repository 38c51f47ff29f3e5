// Package simworld models a cloud and a framework that runs work on its machines.
//
// A World does no I/O and reads no clock: time comes with each call, and the cloud's luck through
// Options.Fate. The same calls give the same history. It is not safe for concurrent use.
//
// The framework keeps its own accounts of room, as a real one does, so that it checks the planner rather than repeats it.
package simworld

import (
	"container/heap"
	"math/rand/v2"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Options shape a world. Neither function may call the world, but to read it.
type Options struct {
	// Fate decides what becomes of each new machine, or group of machines. Nil means that all join at once.
	// It is told the type's name, or TYPE@OFFERING if the launch names an offering.
	Fate func(name string) Fate
	// Observe is told of all that happens, in order.
	Observe func(Event)
	// Placement is how the framework chooses nodes.
	Placement Placement
	// ListsWork makes reports list the pieces on each node.
	ListsWork bool
	// RestartTime is how long the copy of a piece that is moved takes to be as far as the piece.
	RestartTime time.Duration
}

// World is a cloud and a framework. Every method that takes a time first advances the world to it.
type World struct {
	opts   Options
	now    time.Time
	timers timerHeap
	timed  uint64

	machines  map[string]*Machine // by id, while they exist
	byKey     map[launchKey]*Machine
	spentKeys []spentKey
	existing  map[string]int // by node type, and by TYPE@OFFERING
	stock     map[string]int
	serial    int

	nodes    map[string]*Machine // by node id, while they are reported
	open     openNodes
	changed  map[string]struct{}
	loosened []*Machine // nodes that gained room since work was last placed

	jobs          map[JobID]*job
	lastJob       JobID
	queues        []*queue
	queueOf       map[string]*queue
	gangs         []*job
	services      map[string][]*job // by name and shape
	turn          uint64            // the rank from which the next replica looks for a node
	minimum       []*apiv1.Request
	demandVersion uint64
	waiting       int64
	running       int64
	dice          *rand.Rand // for Ray's choices; always seeded alike
}

// New returns a world with no machines and no work.
func New(opts Options) *World {
	return &World{
		opts:     opts,
		dice:     rand.New(rand.NewPCG(1, 2)), //nolint:gosec // a repeatable model
		machines: map[string]*Machine{},
		byKey:    map[launchKey]*Machine{},
		existing: map[string]int{},
		stock:    map[string]int{},
		nodes:    map[string]*Machine{},
		changed:  map[string]struct{}{},
		jobs:     map[JobID]*job{},
		services: map[string][]*job{},
		queueOf:  map[string]*queue{},
	}
}

// Advance lets all happen that is due by now, each thing at its own time. An earlier time than the last changes nothing.
func (w *World) Advance(now time.Time) {
	for len(w.timers) > 0 && !w.timers[0].at.After(now) {
		w.setNow(w.timers[0].at)
		for len(w.timers) > 0 && !w.timers[0].at.After(w.now) {
			heap.Pop(&w.timers).(timer).fire()
		}
		w.placeWaiting()
	}
	w.setNow(now)
}

// NextEvent returns the first time at which Advance may have something to do.
func (w *World) NextEvent() (time.Time, bool) {
	if len(w.timers) == 0 {
		return time.Time{}, false
	}
	return w.timers[0].at, true
}

// Counts is the size of a world.
type Counts struct {
	// Machines counts the cloud's machines that exist.
	Machines int
	// Waiting and Running count pieces of work.
	Waiting, Running int64
}

// Counts returns the world's size, in constant time.
func (w *World) Counts() Counts {
	return Counts{Machines: len(w.machines), Waiting: w.waiting, Running: w.running}
}

func (w *World) setNow(now time.Time) {
	if now.After(w.now) {
		w.now = now
	}
}

func (w *World) at(when time.Time, fire func()) {
	w.timed++
	heap.Push(&w.timers, timer{at: when, order: w.timed, fire: fire})
}

type timer struct {
	at    time.Time
	order uint64
	fire  func()
}

type timerHeap []timer

func (h timerHeap) Len() int      { return len(h) }
func (h timerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(x any)   { *h = append(*h, x.(timer)) }

func (h timerHeap) Less(i, j int) bool {
	if c := h[i].at.Compare(h[j].at); c != 0 {
		return c < 0
	}
	return h[i].order < h[j].order
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last] = timer{}
	*h = (*h)[:last]
	return t
}
