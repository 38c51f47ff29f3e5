package system

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/workload"
)

// The replay behind `tickscale simulate` reacts at once, and the services within about a second. So that this decides
// nothing, work here arrives on whole minutes and ends between them, and each type joins at a second of its own.
var bootTimes = map[string]time.Duration{
	"small": 2 * time.Second, metered: 3 * time.Second, shrunken: 4 * time.Second, "gpu": 6 * time.Second,
	"gpu-big": 8 * time.Second, "slice": 9 * time.Second, reserved: 11 * time.Second, plain: 13 * time.Second,
}

func TestSimulateLaunchesWhatTheServicesLaunch(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(1, *seeds/8); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			d := newDice(seed, "replay")
			s := script{seed: seed, settings: randomSettings(d)}
			// A cluster's limit is freed one machine at a time live, and at once in the replay, which can change the choice of type.
			s.settings.period, s.settings.priceCap, s.settings.maxWorkers = nil, 0, 40
			for i := range d.number(4, 10) {
				job := randomJob(d)
				job.Duration = time.Duration(d.number(1, 3))*time.Minute + 25*time.Second
				s.work = append(s.work, arrival{time.Duration(i+1) * time.Minute, job})
			}
			compareWithReplay(t, s, bootTimes)
		})
	}
}

func TestSimulateTriesATypeThatNeverJoinsAsTheServicesDo(t *testing.T) {
	t.Parallel()
	s := script{settings: settings{maxWorkers: 40, types: catalogue()}}
	s.settings.nodeType(reserved).Max, s.settings.nodeType(plain).Max = 10, 1
	job := simworld.Job{Name: "licensed", Request: request(10, amounts{"licence": 1}, ""), Duration: 200 * time.Second}
	s.work = []arrival{{time.Minute, job}}
	launches := compareWithReplay(t, s, map[string]time.Duration{reserved: 2 * joinTimeout, plain: bootTime})
	if launches[reserved] <= 20 {
		t.Errorf("%s was launched %d times, so it never came to be on trial", reserved, launches[reserved])
	}
}

// compareWithReplay plays a script's work through the replay and through the services, and returns the launches by type.
func compareWithReplay(t *testing.T, s script, boots map[string]time.Duration) map[string]int64 {
	t.Helper()
	file, err := config.Parse("cluster.yaml", s.settings.file())
	if err != nil {
		t.Fatal(err)
	}
	scenario := replay.Scenario{Start: replay.DefaultStart, BootTimes: boots}
	for _, a := range s.work {
		job := workload.Job{Name: a.job.Name, Arrival: a.at, Duration: a.job.Duration, Request: a.job.Request, Gang: a.job.Gang.GetStrategy()}
		job.Request = cmp.Or(job.Request, cmp.Or(a.job.Gang.GetBundles()...))
		scenario.Jobs = append(scenario.Jobs, job)
	}
	results, err := replay.Run(t.Context(), scenario, []replay.Setup{{Config: file.Config}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	replayed, live := map[string]int64{}, map[string]int64{}
	for name, usage := range results[0].NodeTypes {
		if usage.Launches > 0 {
			replayed[name] = usage.Launches
		}
	}
	result := simulate(t, s, func(r *run) {
		r.sim.Do(func(*simworld.World, time.Time) {
			r.fate = func(nodeType string) simworld.Fate {
				live[nodeType] += int64(r.judge.unitSize(nodeType))
				return simworld.Fate{Boot: boots[nodeType]}
			}
		})
		r.submitWork()
		r.sleep(min(time.Duration(results[0].Seconds)*time.Second, 2*time.Hour) + time.Minute)
	})
	result.mustKeepPromises(t, s)
	if !maps.Equal(replayed, live) {
		t.Errorf("%s\nsimulate launches %v, and the services %v", strings.Join(result.history, "\n"), replayed, live)
	}
	return live
}
