package system

import (
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

func TestAGangThatGetsSevenOfEightNodesReleasesThemAfterItsHold(t *testing.T) {
	story(t, nil, func(r *run) {
		stock := 7
		r.sim.Do(func(*simworld.World, time.Time) {
			r.fate = func(string) simworld.Fate {
				if stock--; stock < 0 {
					return simworld.Fate{Failure: &apiv1.Failure{Class: apiv1.Failure_STOCK_OUT, Message: "sold out"}}
				}
				return simworld.Fate{Boot: bootTime}
			}
		})
		gang := &apiv1.Gang{Strategy: apiv1.Gang_STRICT_SPREAD, Bundles: []*apiv1.Request{request(8, amounts{"CPU": 3}, "")}}
		r.submit(simworld.Job{Name: "gang", Gang: gang, Duration: simworld.Forever})
		r.sleep(plan.GangHold - time.Minute)
		r.expect(converges, "small", 7, 0)
		r.sleep(3 * time.Minute)
		r.expect(converges, "small", 0, 0)
		r.setFate(simworld.Fate{Boot: bootTime}) // so that the story can end with the gang served
	})
}
