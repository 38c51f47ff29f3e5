package simulator

import (
	"math/rand/v2"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Scenario is timed work and the cloud's behaviour. The zero value has no work and a faultless cloud.
type Scenario struct {
	repeat    time.Duration
	bootTime  time.Duration
	failures  failureRates
	steps     []step // by time
	offerings map[string]*apiv1.Offering
}

type step struct {
	at time.Duration
	do func(p *player, w *simworld.World, now time.Time)
}

func (s *Scenario) fate(string) simworld.Fate {
	if rand.Float64() < s.failures.Throttled {
		return simworld.Fate{Failure: &apiv1.Failure{Class: apiv1.Failure_THROTTLED, Message: "the simulated cloud is throttling calls"}}
	}
	if rand.Float64() < s.failures.Unfilled {
		return simworld.Fate{Failure: &apiv1.Failure{Class: apiv1.Failure_UNFILLED, Message: "the simulated cloud filled the launch in part"}}
	}
	return simworld.Fate{Boot: s.bootTime, NeverJoins: rand.Float64() < s.failures.NeverJoins}
}

// player is the place in a scenario.
type player struct {
	scenario *Scenario
	round    time.Time // when it began; zero before the first
	done     int       // steps
	jobs     []simworld.JobID
}

// play takes the steps that are due. A new round first cancels what is left of the last, so work cannot pile up.
func (p *player) play(w *simworld.World, now time.Time) {
	if repeat := p.scenario.repeat; p.round.IsZero() || repeat > 0 && now.Sub(p.round) >= repeat {
		for _, id := range p.jobs {
			w.Cancel(now, id)
		}
		p.round, p.done, p.jobs = now, 0, nil
	}
	for steps := p.scenario.steps; p.done < len(steps) && steps[p.done].at <= now.Sub(p.round); p.done++ {
		steps[p.done].do(p, w, now)
	}
}

func (p *player) next() (time.Time, bool) {
	if p.done < len(p.scenario.steps) {
		return p.round.Add(p.scenario.steps[p.done].at), true
	}
	return p.round.Add(p.scenario.repeat), p.scenario.repeat > 0
}
