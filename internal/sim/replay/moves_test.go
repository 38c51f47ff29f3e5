package replay_test

import (
	"math"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// A node of 8 CPUs at 4 an hour runs 6 CPUs for an hour and 2 for ten. A node of 2 CPUs costs 1.5. Boots take no time.
func TestAMoveIsBilledAsOnPaper(t *testing.T) {
	work, err := workload.Parse("w.csv", []byte("arrival,duration,cpu,restartable\n0,1h,6,no\n0,10h,2,YES\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	setup := func(mode apiv1.Consolidation_Mode) replay.Setup {
		return replay.Setup{Config: &apiv1.Config{Consolidation: &apiv1.Consolidation{Mode: mode, MinAge: durationpb.New(5 * time.Minute)}, NodeTypes: map[string]*apiv1.NodeType{
			"large": {Resources: map[string]float64{"CPU": 8}, PricePerHour: new(4.0)},
			"small": {Resources: map[string]float64{"CPU": 2}, PricePerHour: new(1.5)},
		}}}
	}
	s := replay.Scenario{Start: replay.DefaultStart, Jobs: work.Jobs, Placement: simworld.AsRay}
	got := run(t, s, setup(apiv1.Consolidation_ADVISE), setup(apiv1.Consolidation_MOVE))
	const fiveMinutes = 5.0 / 60 // the idle time-out, min_age and the restart
	for i, want := range []struct {
		cost, stranded float64
		moved          int64
	}{
		{4 * (10 + fiveMinutes), 3 * 9, 0},
		// The large node goes after min_age and the restart. The small one runs from min_age until the delayed end, and idles.
		{4*(1+2*fiveMinutes) + 1.5*(9+fiveMinutes), 3 * 2 * fiveMinutes, 1},
	} {
		if math.Abs(got[i].Cost-want.cost) > 0.01 || math.Abs(got[i].StrandedCost-want.stranded) > 0.01 || got[i].Moved != want.moved {
			t.Errorf("result %d = %+v with %d moved, want %+v", i, got[i].Usage, got[i].Moved, want)
		}
	}
}

func TestAServiceStopsItsReplicasOnTimeHoweverLongTheyWaited(t *testing.T) {
	work, err := workload.Parse("w.csv", []byte("arrival,duration,cpu,count,service\n0,1h,8,2,web\n30m,1m,8,1,web\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	s := replay.Scenario{Start: replay.DefaultStart, Jobs: work.Jobs, BootTime: 2 * time.Minute, Placement: simworld.AsRay}
	got := run(t, s, replay.Setup{Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"a": {Resources: map[string]float64{"CPU": 8}}}}})[0]
	if got.Finished != 3 || got.Unserved != 0 || math.Round(got.Seconds/60) != 65 || !work.Jobs[0].Restartable {
		t.Errorf("%d finished and %d did not, in %v s", got.Finished, got.Unserved, got.Seconds)
	}
}
