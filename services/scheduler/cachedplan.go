package scheduler

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// retry is how soon a plan whose actions changed nothing is made again: the ledger may have deferred them.
const retry = 2 * time.Second

// cachedPlan is a plan, and how long it would come out the same.
type cachedPlan struct {
	snapshot  *apiv1.Snapshot
	plan      *apiv1.Plan
	until     time.Time // when it may first differ, on the snapshots' clock; zero for never
	committed time.Time
}

func newCachedPlan(snapshot *apiv1.Snapshot, decided *apiv1.Plan) *cachedPlan {
	s := &cachedPlan{snapshot: snapshot, plan: decided, until: plan.NextChange(snapshot)}
	if again := snapshot.GetTime().AsTime().Add(retry); hasActions(decided) && (s.until.IsZero() || again.Before(s.until)) {
		s.until = again
	}
	return s
}

// holdsFor says whether a later snapshot has the same inputs, and no time-out has fallen due in between.
func (s *cachedPlan) holdsFor(later *apiv1.Snapshot) bool {
	if s == nil {
		return false
	}
	earlier, now := s.snapshot, later.GetTime().AsTime()
	if now.Before(earlier.GetTime().AsTime()) || !s.until.IsZero() && !now.Before(s.until) {
		return false
	}
	return sameList(earlier.GetDemand(), later.GetDemand()) &&
		sameList(earlier.GetGangs(), later.GetGangs()) &&
		sameList(earlier.GetMinimum(), later.GetMinimum()) &&
		sameList(earlier.GetNodes(), later.GetNodes()) &&
		same(earlier.GetConfig(), later.GetConfig()) &&
		earlier.GetConfigUnsettled() == later.GetConfigUnsettled() &&
		same(earlier.GetConsolidating(), later.GetConsolidating()) &&
		same(earlier.GetFramework(), later.GetFramework()) &&
		maps.Equal(earlier.GetAvailability(), later.GetAvailability()) &&
		maps.EqualFunc(earlier.GetTypeStates(), later.GetTypeStates(), same)
}

type message interface {
	comparable
	proto.Message
}

// same is quick for what a delta left alone, since the two snapshots then share it.
func same[M message](a, b M) bool { return a == b || proto.Equal(a, b) }

func sameList[M message](a, b []M) bool { return slices.EqualFunc(a, b, same) }
