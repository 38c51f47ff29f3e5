package system

import (
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// bootTime is how long a machine takes to join in a story.
const bootTime = 5 * time.Second

// story runs the system with no random fault. The judge watches it like any other run, and it must come to rest.
func story(t *testing.T, configure func(*settings), play func(*run)) {
	t.Parallel()
	s := script{settings: settings{maxWorkers: 40, types: catalogue()}, faults: map[fault]bool{}}
	if configure != nil {
		configure(&s.settings)
	}
	simulate(t, s, func(r *run) {
		r.setFate(simworld.Fate{Boot: bootTime})
		r.sleep(time.Second)
		play(r)
		r.converge()
	}).mustKeepPromises(t, s)
}

func (r *run) setFate(fate simworld.Fate) {
	r.sim.Do(func(*simworld.World, time.Time) { r.fate = func(string) simworld.Fate { return fate } })
}

// occupy submits endless work that takes so many whole metered nodes, and gives them time to join.
func (r *run) occupy(nodes int) {
	r.submit(simworld.Job{Name: "slots", Request: request(nodes*slotsPerNode, amounts{"slot": 1}, ""), Duration: simworld.Forever})
	r.sleep(2 * bootTime)
}

// expect fails the run unless the world has so many machines of a type, and so many of them busy.
func (r *run) expect(p promise, nodeType string, machines, busy int) {
	r.sim.Do(func(w *simworld.World, _ time.Time) {
		var have, haveBusy int
		for _, m := range w.Machines() {
			if m.NodeType == nodeType {
				have++
				if m.Busy() {
					haveBusy++
				}
			}
		}
		if have != machines || haveBusy != busy {
			r.fail(p, "there are %d %s, of which %d busy; want %d and %d", have, nodeType, haveBusy, machines, busy)
		}
	})
}

// expectWarning fails the run unless the snapshot has this warning and no other.
func (r *run) expectWarning(code string) {
	if warnings := r.snapshot().GetWarnings(); len(warnings) != 1 || warnings[0].GetCode() != code {
		r.fail(keepsScaling, "the warnings are %v, want %s", warnings, code)
	}
}

// awaitState returns as soon as the instance of a machine is stored in a state.
func (r *run) awaitState(machine string, state apiv1.Node_State) {
	began := time.Now()
	for reached := false; !reached && r.sleep(100*time.Millisecond); {
		r.sim.Do(func(*simworld.World, time.Time) {
			in := r.judge.byMachine[machine]
			reached = in != nil && in.GetState() == state
		})
		if time.Since(began) > r.settings.convergesWithin() {
			r.fail(converges, "%s never became %v", machine, state)
		}
	}
}

func (r *run) restartStateManager() {
	r.crash(r.process("state-manager-1"), "at rest")
	r.sleep(lease + time.Minute)
}

// The first machines. The head takes the first number.
const first, second = "sim-00002", "sim-00003"
