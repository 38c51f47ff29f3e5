// Package consolidate finds busy nodes whose work could be housed for less. It picks sets of nodes that look wasteful,
// asks package arrange where their work would go, and takes the sets whose saving pays for the move.
//
// Its effort does not grow with the cluster: past one pass over the nodes, it asks a bounded number of questions about
// a bounded number of hosts.
package consolidate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// Move is a set of hosts that go, and where their work goes.
type Move struct {
	ID    string
	Step  apiv1.Move_Step
	Hosts []*input.Host
	// Launches is the replacements that are yet to be launched, by offering, or nil.
	Launches []int64
	// Saving is by how much the price per hour falls, and Cost what the overlap and the restart come to.
	Saving, Cost float64
	// Wait is what keeps a move that pays from beginning, or from going on.
	Wait Wait
}

// Wait is why a move takes no step.
type Wait uint8

// The waits.
const (
	NoWait Wait = iota
	// OnlyAdvice means that the mode is not `move`.
	OnlyAdvice
	// OutsideWindows means that the settings allow no move at this time.
	OutsideWindows
	// Paused means that the last moves saved nothing.
	Paused
	// OverBudget means that enough nodes are moving or draining already.
	OverBudget
	// Booting means that its replacements have yet to join.
	Booting
)

// Verdict is what the search made of one busy host.
type Verdict struct {
	// Pin is what keeps its work in place, and Piece the work that is to blame, if any. The pin may be that of another
	// Host, with which it shares a gang.
	Pin   policy.Pin
	Piece *apiv1.Work
	Host  *input.Host
	// Needed says that min_workers keeps it, or that waiting or moving work is to go there.
	Needed bool
	// Move is the best that was found for it alone, or the one that it is part of. It is nil if the work fits nowhere
	// else, or if the host was not Asked about.
	Move  *Move
	Asked bool
	// Pays says that Move is among the result's.
	Pays bool
}

// Result is what one search found.
type Result struct {
	Settings policy.Consolidation
	Moves    []*Move
	// Verdicts is by node id.
	Verdicts map[string]*Verdict
	// NextAt is when time alone may change the result, or zero.
	NextAt time.Time
}

type search struct {
	Result
	world    *input.World
	now      time.Time
	rehouser *arrange.Rehouser
	running  map[string][]input.Pieces
	gate     *policy.Gate
	// mayMove is how many more nodes may be in moves, and mayGo the same for each type's min_workers.
	mayMove int64
	mayGo   []int64
	// barred is why no move may take a step now.
	barred Wait
	toll   float64
}

// Search looks for moves in a world that needs no launch. ended is the hosts that its plan ends anyway. With onlyAdvice,
// no move takes a step. It returns nil if the waiting work does need a launch.
func Search(world *input.World, ended []*input.Host, onlyAdvice bool) *Result {
	s := &search{world: world, now: world.Snapshot.GetTime().AsTime()}
	s.Settings, s.Verdicts = policy.ConsolidationOf(world.Config), map[string]*Verdict{}
	units, underWay := s.shortlist(s.movableUnits(ended)), s.underWay()
	if len(units)+len(underWay) == 0 {
		return &s.Result
	}
	if !s.prepare(units, underWay, ended) {
		return nil
	}
	s.barred, s.toll = s.whyBarred(onlyAdvice), tollOf(s.world)
	for _, id := range slices.Sorted(maps.Keys(underWay)) {
		s.goOn(id, underWay[id], onlyAdvice)
	}
	s.takeBest(s.candidates(units))
	return &s.Result
}

// prepare reads the world again with shapes for the work that may move, and points the units at its hosts.
func (s *search) prepare(units []*unit, underWay map[string]*parts, ended []*input.Host) bool {
	lists := [][]*input.Host{}
	for _, u := range units {
		lists = append(lists, u.hosts)
	}
	for _, id := range slices.Sorted(maps.Keys(underWay)) {
		lists = append(lists, underWay[id].sources)
	}
	var nodes []*apiv1.Node
	for _, h := range slices.Concat(lists...) {
		nodes = append(nodes, h.Node)
	}
	s.gate = policy.GateOf(s.world.Snapshot)
	for _, h := range ended {
		s.gate.Begin([]*apiv1.Node{h.Node})
	}
	world, running := input.ReadWithRunning(s.world.Snapshot, nodes)
	ended = slices.Clone(ended)
	for _, p := range underWay {
		lists = append(lists, p.replacements)
	}
	for _, list := range append(lists, ended) {
		for i, h := range list {
			list[i] = world.Hosts[h.Index]
		}
	}
	s.world, s.running = world.Ending(ended), running
	var workers int64
	for _, t := range s.world.Types {
		workers += s.world.RoomWorkers[t.Index]
		s.mayGo = append(s.mayGo, s.world.RoomWorkers[t.Index]-t.Min)
	}
	s.mayMove = policy.MostMoving(s.world.Config, workers)
	for _, node := range s.world.Snapshot.GetNodes() {
		if role := policy.RoleOf(node); role == apiv1.MovePart_WAITING || role == apiv1.MovePart_LEAVING {
			s.mayMove--
		}
	}
	s.rehouser = arrange.NewRehouser(s.world, slices.Concat(lists...))
	return s.rehouser != nil
}

func (s *search) whyBarred(onlyAdvice bool) Wait {
	windows := s.world.Config.GetConsolidation().GetWindows()
	switch pausedUntil := s.world.Snapshot.GetConsolidating().GetPausedUntil(); {
	case !s.Settings.Moves:
		return OnlyAdvice
	case len(windows) > 0 && !schedule.AnyHolds(windows, s.now):
		s.wake(schedule.NextEdge(windows, s.now))
		return OutsideWindows
	case pausedUntil != nil:
		s.wake(pausedUntil.AsTime())
		return Paused
	case onlyAdvice:
		return OnlyAdvice
	}
	return NoWait
}

func (s *search) wake(at time.Time) {
	if !at.IsZero() && (s.NextAt.IsZero() || at.Before(s.NextAt)) {
		s.NextAt = at
	}
}

// parts is the hosts of a move whose nodes wait for their replacements.
type parts struct{ sources, replacements []*input.Host }

func (s *search) underWay() map[string]*parts {
	byID := map[string]*parts{}
	for _, h := range s.world.Hosts {
		if part := h.GetInstance().GetMove(); part.GetRole() == apiv1.MovePart_WAITING {
			byID[part.GetId()] = cmp.Or(byID[part.GetId()], &parts{})
			byID[part.GetId()].sources = append(byID[part.GetId()].sources, h)
		}
	}
	for _, h := range s.world.Hosts {
		if part := h.GetInstance().GetMove(); part.GetRole() == apiv1.MovePart_REPLACEMENT && byID[part.GetId()] != nil {
			byID[part.GetId()].replacements = append(byID[part.GetId()].replacements, h)
		}
	}
	return byID
}

// goOn keeps the room of a move whose replacements boot. Once they have joined, it drains the move or drops it.
func (s *search) goOn(id string, p *parts, onlyAdvice bool) {
	m := &Move{ID: id, Hosts: p.sources}
	q, possible := s.question(p.sources)
	q.Own = p.replacements
	if slices.ContainsFunc(p.replacements, (*input.Host).Pending) || onlyAdvice {
		if m.Wait = Booting; possible {
			s.keep(q)
		}
		s.note(m)
		return
	}
	m.Step = apiv1.Move_DROP
	if possible && len(q.Own) > 0 && !slices.ContainsFunc(p.sources, s.pinned) && s.gate.Hold(nodesOf(p.sources), apiv1.Termination_CONSOLIDATED) == 0 {
		if priced := s.price(q, true); priced != nil && s.stillPays(priced) {
			m.Step, m.Saving = apiv1.Move_DRAIN, priced.Saving
			s.keep(q)
			s.gate.Begin(nodesOf(p.sources))
			s.note(m)
		}
	}
	s.Moves = append(s.Moves, m)
}

func (s *search) pinned(h *input.Host) bool {
	pin, _ := s.Settings.PinOf(h.Node, s.now)
	return h.IsBusy && (pin != policy.NoPin || s.Verdicts[h.GetId()] != nil && s.Verdicts[h.GetId()].Pin != policy.NoPin)
}

// question gathers the work on some hosts, and says whether they may all go.
func (s *search) question(hosts []*input.Host) (q arrange.Question, possible bool) {
	going := map[*input.Type]int64{}
	for _, h := range hosts {
		pieces, makesSense := s.running[h.GetId()]
		if going[h.Type]++; !makesSense || h.Type == nil || !s.rehouser.Free(h) {
			return q, false
		}
		// With offerings, a cheaper node of the same type can take a host's place in min_workers.
		if len(h.Type.Offerings) == 1 && going[h.Type] > s.mayGo[h.Type.Index] {
			return q, false
		}
		q.Pieces = append(q.Pieces, pieces...)
	}
	q.Hosts = hosts
	return q, true
}

func (s *search) keep(q arrange.Question) arrange.Answer {
	answer, _ := s.rehouser.Keep(q)
	for _, h := range q.Hosts {
		s.mayGo[h.Type.Index]--
	}
	return answer
}

func (s *search) note(m *Move) {
	for _, h := range m.Hosts {
		s.Verdicts[h.GetId()] = &Verdict{Move: m, Asked: true, Pays: true}
	}
}

// takeBest takes the sets that pay, the best first. Each is priced again, since those before it have taken room.
func (s *search) takeBest(sets [][]*input.Host) {
	var paying []*Move
	for _, hosts := range sets {
		q, possible := s.question(hosts)
		var m *Move
		if possible {
			m = s.price(q, false)
		}
		if m != nil && m.Saving > 0 && s.toll > 0 {
			s.wake(s.now.Add(time.Hour)) // the toll falls with time
		}
		if m != nil && s.gain(m) > 0 {
			if m = s.price(q, true); m != nil && s.gain(m) > 0 {
				paying = append(paying, m)
			}
		}
		for _, h := range hosts {
			if v := s.Verdicts[h.GetId()]; !v.Asked { // a unit is first asked about alone
				v.Asked, v.Needed, v.Move = true, !possible, m
			}
		}
	}
	slices.SortStableFunc(paying, func(a, b *Move) int { return cmp.Compare(s.merit(b), s.merit(a)) })
	for _, was := range paying {
		q, possible := s.question(was.Hosts)
		if !possible {
			continue
		}
		if m := s.price(q, true); m != nil && s.gain(m) > 0 {
			m.Launches = s.keep(q).Launches
			s.begin(m)
			s.note(m)
			s.Moves = append(s.Moves, m)
		}
	}
	for _, m := range paying {
		for _, h := range m.Hosts {
			v := s.Verdicts[h.GetId()]
			v.Needed = v.Needed || !v.Pays // a better move has taken it, or its room
		}
	}
}

// begin gives a new move its first step, if it may take one.
func (s *search) begin(m *Move) {
	nodes := nodesOf(m.Hosts)
	switch {
	case s.barred != NoWait:
		m.Wait = s.barred
	case int64(len(nodes)) > s.mayMove || s.gate.Hold(nodes, apiv1.Termination_CONSOLIDATED) != apiv1.Hold_UNSPECIFIED:
		m.Wait = OverBudget
	default:
		m.ID, m.Step = fmt.Sprintf("move-%d-%d", s.world.Snapshot.GetTick(), len(s.Moves)), apiv1.Move_DRAIN
		if m.Launches != nil {
			m.Step = apiv1.Move_LAUNCH
		}
		s.mayMove -= int64(len(nodes))
		s.gate.Begin(nodes)
	}
}

func nodesOf(hosts []*input.Host) (nodes []*apiv1.Node) {
	for _, h := range hosts {
		nodes = append(nodes, h.Node)
	}
	return nodes
}
