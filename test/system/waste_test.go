package system

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// truth is what the machines of a type really are, whatever the config says.
type truth struct {
	name string
	fate simworld.Fate
}

// waste counts machines, and knows those that have been of use.
type waste struct {
	launched map[string][]*simworld.Machine // by type
	useful   map[*simworld.Machine]bool
	finished int64
	refused  int
}

func (w *waste) observe(e simworld.Event) {
	if w.launched == nil {
		w.launched, w.useful = map[string][]*simworld.Machine{}, map[*simworld.Machine]bool{}
	}
	switch e.Kind {
	case simworld.Launched:
		w.launched[e.Machine.NodeType] = append(w.launched[e.Machine.NodeType], e.Machine)
	case simworld.Finished:
		w.useful[e.Machine], w.finished = true, w.finished+e.Count
	case simworld.Refused:
		w.refused++
	}
}

func (w *waste) wasted(nodeType string) (machines int) {
	for _, m := range w.launched[nodeType] {
		if !w.useful[m] {
			machines++
		}
	}
	return machines
}

// runUnder plays a world that differs from its config, with Ray's placement.
func runUnder(t *testing.T, s script, play func(*run)) {
	s.placement, s.faults = simworld.AsRay, map[fault]bool{}
	if s.truths == nil {
		s.truths = map[string]truth{}
	}
	simulate(t, s, func(r *run) {
		r.sim.Do(func(*simworld.World, time.Time) {
			r.fate = func(nodeType string) simworld.Fate {
				fate := s.truths[nodeType].fate
				fate.Boot = bootTime
				return fate
			}
		})
		r.sleep(time.Second)
		play(r)
	}).mustKeepPromises(t, s)
}

// awaitFinished fails the run unless so many pieces have run to their end in time.
func (r *run) awaitFinished(pieces int64, within time.Duration) {
	began := time.Now()
	for finished := int64(0); finished < pieces && r.sleep(5*time.Second); {
		r.sim.Do(func(*simworld.World, time.Time) { finished = r.judge.waste.finished })
		if finished < pieces && time.Since(began) > within {
			r.note("the last snapshot: %v", r.snapshot())
			r.fail(wastesLittle, "%d of %d pieces are done after %v", finished, pieces, within)
		}
	}
}

// expectLaunched fails the run unless the machines that a type has ever had are within a range.
func (r *run) expectLaunched(nodeType string, least, most int) {
	r.sim.Do(func(*simworld.World, time.Time) {
		if n := len(r.judge.waste.launched[nodeType]); n < least || n > most {
			r.fail(wastesLittle, "%d %s were launched, want %d to %d", n, nodeType, least, most)
		}
	})
}

func (r *run) expectAmongWarnings(code string) {
	if warnings := r.snapshot().GetWarnings(); !slices.ContainsFunc(warnings, func(w *apiv1.Warning) bool { return w.GetCode() == code }) {
		r.fail(wastesLittle, "the warnings are %v, want %s among them", warnings, code)
	}
}

// What the config says of every type in the seeded runs, and the ways in which that may be untrue.
var (
	statedSize   = amounts{"CPU": 4, "GPU": 1}
	statedLabels = map[string]string{"zone": "a"}
	untruths     = []truth{
		{"is lost within seconds", simworld.Fate{Lifetime: 3 * time.Second}},
		{"is lost within a minute", simworld.Fate{Lifetime: 50 * time.Second}},
		{"never joins", simworld.Fate{NeverJoins: true}},
		{"lacks its GPU", simworld.Fate{Resources: amounts{"CPU": 4}}},
		{"has fewer CPUs", simworld.Fate{Resources: amounts{"CPU": 2, "GPU": 1}}},
		{"is in another zone", simworld.Fate{Labels: map[string]string{"zone": "b"}}},
		{"has no zone", simworld.Fate{Labels: map[string]string{}}},
		{"takes no work", simworld.Fate{TakesNoWork: true}},
	}
)

// Promise 6 allows each type two batches, and then so many single machines or groups in a day.
const singleTries = 6

func TestWasteIsBoundedWhateverIsWrong(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(8, *seeds/10); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			d := newDice(seed, "untruths")
			s := script{seed: seed, settings: settings{maxWorkers: 60}, truths: map[string]truth{}}
			addType := func(name string, is truth) {
				s.truths[name] = is
				s.settings.types = append(s.settings.types, nodeType{
					Name: name, Resources: statedSize, Labels: statedLabels, Price: 1 + 0.05*float64(len(s.truths)), Max: 30,
				})
			}
			addType("first", untruths[seed%uint64(len(untruths))])
			if d.chance(0.5) {
				addType("second", pick(d, untruths...))
			}
			canRun := d.chance(0.75)
			if canRun {
				addType("sound", truth{name: "is as stated"})
			}
			batch := pick(d, 1, 3, 10)
			job := simworld.Job{Name: "work", Request: request(batch, statedSize, "a"), Duration: 3 * time.Minute}
			if d.chance(0.3) {
				job.Request, job.Gang = nil, &apiv1.Gang{Bundles: []*apiv1.Request{job.Request}}
			}
			runUnder(t, s, func(r *run) {
				r.note("the types: %v", s.truths)
				r.submit(job)
				if canRun {
					r.awaitFinished(int64(batch), 2*time.Hour)
				} else {
					r.sleep(2 * time.Hour)
				}
				r.sim.Do(func(*simworld.World, time.Time) {
					most := 2*batch + singleTries
					if job.Gang != nil {
						most = (2 + singleTries) * batch // a gang is tried whole
					}
					for name, is := range s.truths {
						if wasted := r.judge.waste.wasted(name); wasted > most {
							r.fail(wastesLittle, "%d machines of %s, which %s, were wasted on %d pieces", wasted, name, is.name, batch)
						}
					}
				})
			})
		})
	}
}
