package consolidate

import (
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// usualBoot stands in for the boot time of a node that tickscale did not launch.
const usualBoot = 2 * time.Minute

// price works out what a move saves and costs, as planned or as foreseen. It returns nil if the work would not fit.
func (s *search) price(q arrange.Question, foreseen bool) *Move {
	answer, fits := s.rehouser.Ask(q)
	if !fits {
		return nil
	}
	if foreseen {
		answer.Price = s.rehouser.Foresee(q, answer)
	}
	m, overlap := &Move{Hosts: q.Hosts, Launches: answer.Launches, Saving: -answer.Price}, s.Settings.RestartTime
	for _, h := range q.Hosts {
		m.Saving += s.world.Price(h)
		m.Cost += float64(s.setBack(h) * s.Settings.RestartTime.Hours())
	}
	if answer.Launches != nil {
		overlap += bootTime(q.Hosts[0])
	}
	m.Cost += float64(answer.Price * overlap.Hours()) // both the old room and the new are paid for meanwhile
	return m
}

// setBack is the price per hour of the work on a host that loses time by a restart. A replica loses none, since the
// rest of its service goes on.
func (s *search) setBack(h *input.Host) float64 {
	if !slices.ContainsFunc(h.GetWork(), func(w *apiv1.Work) bool { return policy.NeedsRoom(w) && w.GetPool() == "" }) {
		return 0
	}
	return s.world.Price(h) * policy.Fullness(h.Size(), h.NewestUse())
}

// bootTime takes a host's own boot for that of its replacement.
func bootTime(h *input.Host) time.Duration {
	if in := h.GetInstance(); in.GetDecisionTick() != 0 && in.GetJoinedAt() != nil {
		return in.GetJoinedAt().AsTime().Sub(in.GetCreatedAt().AsTime())
	}
	return usualBoot
}

// leastSaving is the share of the old price below which a saving is too small to disturb work for.
const leastSaving = 0.05

// gain is what a move has earned by the end of the payback time. A move pays if that is above 0.
func (s *search) gain(m *Move) float64 {
	var least float64
	for _, h := range m.Hosts {
		share := leastSaving
		if policy.IsSpot(s.world.Listing(h)) && m.Launches != nil { // or a move would undo the spreading over pools
			share += arrange.SpotPremium
		}
		least += float64(share * s.world.Price(h))
	}
	if !(m.Saving > least) {
		return 0
	}
	return float64((m.Saving-float64(s.toll*piecesOn(m.Hosts)))*s.Settings.Payback.Hours()) - m.Cost
}

func piecesOn(hosts []*input.Host) (pieces float64) {
	for _, h := range hosts {
		for _, piece := range h.GetWork() {
			if piece.GetKind() != apiv1.Work_HELPER {
				pieces++
			}
		}
	}
	return pieces
}

// tollOf returns what a move must save an hour for each piece that it disturbs. That is the mean price of a piece,
// times the share of the work that has been moved lately. So a cluster that keeps shifting makes only its best moves.
func tollOf(world *input.World) float64 {
	var price float64
	for _, h := range world.Hosts {
		if h.IsWorker && h.Offering != nil && len(h.GetWork()) > 0 {
			price += world.Price(h)
		}
	}
	pieces := max(1, piecesOn(world.Hosts))
	share := policy.MovedLately(world.Snapshot.GetConsolidating(), world.Snapshot.GetTime().AsTime()) / pieces
	return share * (price / pieces)
}

// merit orders the moves that pay.
func (s *search) merit(m *Move) float64 { return s.gain(m) / max(1, piecesOn(m.Hosts)) }

// stillPays judges a move whose replacements have joined. It has passed the toll already.
func (s *search) stillPays(m *Move) bool {
	return float64(m.Saving*s.Settings.Payback.Hours()) > m.Cost
}
