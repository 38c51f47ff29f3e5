package system

import (
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

func (r *run) setStock(machines int) {
	r.sim.Do(func(w *simworld.World, _ time.Time) {
		for name := range listPrices {
			w.SetStock(name, 0)
		}
		w.SetStock("small", machines)
	})
}

// giveBackSeven submits a gang of eight where seven can be had, and returns three minutes after its hold.
func (r *run) giveBackSeven() {
	r.setStock(7)
	gang := &apiv1.Gang{Strategy: apiv1.Gang_STRICT_SPREAD, Bundles: []*apiv1.Request{request(8, amounts{"CPU": 3}, "")}}
	r.submit(simworld.Job{Name: "gang", Gang: gang, Duration: simworld.Forever})
	r.sleep(plan.GangHold - time.Minute)
	r.expect(converges, "small", 7, 0)
	r.sleep(4 * time.Minute)
	r.expect(converges, "small", 0, 0)
}

func TestAGangThatGetsSevenOfEightNodesIsTriedEverMoreRarely(t *testing.T) {
	story(t, nil, func(r *run) {
		r.giveBackSeven()
		var tries []time.Duration
		for had := false; time.Since(r.start) < 125*time.Minute && r.sleep(5*time.Second); {
			r.sim.Do(func(w *simworld.World, _ time.Time) {
				has := len(w.Machines()) > 0
				if has && !had {
					tries = append(tries, time.Since(r.start).Truncate(10*time.Minute))
				}
				had = has
			})
		}
		if len(tries) != 3 || tries[0] != 30*time.Minute || tries[1] != time.Hour || tries[2] != 2*time.Hour {
			r.fail(launchesOnce, "the gang's nodes were bought again after %v", tries)
		}
		r.setStock(8)
		r.sleep(time.Hour)
		r.expect(converges, "small", 8, 8)
	})
}

func TestANewConfigEndsAGangsPause(t *testing.T) {
	story(t, nil, func(r *run) {
		r.giveBackSeven()
		r.setStock(8)
		r.operator.change(func(s *settings) { s.maxWorkers++ })
		r.sleep(2 * time.Minute)
		r.expect(converges, "small", 8, 8)
	})
}
