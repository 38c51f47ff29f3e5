package system

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/simulator"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// run is the whole system, in a bubble of virtual time.
type run struct {
	script
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	start time.Time

	sim       *simulator.Service
	cloud     *process
	operator  *operator
	reporter  reporterConn
	processes sync.Map // name to *process
	store     *store.Memory
	term      atomic.Pointer[faultyTerm]
	file      *instancemanager.MemorySource
	weak      *weakCloud
	market    *market

	stormy, viewPartial, viewEmpty, reportsLost, queueSilent atomic.Bool
	stuck                                                    atomic.Value // the id of a machine that the cloud cannot end
	cutOff                                                   atomic.Pointer[string]

	// The simulator's lock guards these.
	judge    *judge
	jobs     []simworld.JobID
	queued   int // the pieces that the second source is to report
	replicas replicas
	fate     func(nodeType string) simworld.Fate

	mu       sync.Mutex
	struckAt map[fault]time.Time // when each was last in effect, or will cease to be
	result
}

// result is what a run leaves behind.
type result struct {
	broke     promise // empty if all were kept
	violation string
	history   []string
	struck    map[fault]int
	allowed   map[*allowance]int
	// converged is the longest time that the cluster took to come to rest.
	converged time.Duration
}

// simulate starts the system, lets play act on it, and stops it. The bubble fails the test if a goroutine is left.
func simulate(t *testing.T, s script, play func(*run)) (out result) {
	synctest.Test(t, func(t *testing.T) {
		r := &run{script: s, start: time.Now(), store: store.NewMemory(), struckAt: map[fault]time.Time{}}
		r.result = result{struck: map[fault]int{}, allowed: map[*allowance]int{}}
		r.ctx, r.stop = context.WithCancel(t.Context())
		defer func() {
			r.stop()
			r.tasks.Wait()
			out = r.result
		}()
		r.startWorld(t)
		r.startServices()
		play(r)
	})
	return out
}

func (r *run) startWorld(t *testing.T) {
	r.judge, r.fate = newJudge(r), r.cloudFate(newDice(r.seed, "fate"))
	var err error
	r.sim, err = simulator.New(simulator.Options{
		State: &r.reporter, Log: quiet, Observe: r.judge.observe, OnCall: r.judge.called, Placement: r.placement,
		RestartTime: r.settings.restartTime(),
		Fate:        func(nodeType string) simworld.Fate { return r.fate(nodeType) },
	})
	if err != nil {
		t.Fatal(err)
	}
	if r.faults[stuckMachine] {
		r.stuck.Store(fmt.Sprintf("sim-%05d", 2+r.seed%4))
	}
	r.cloud = r.newProcess("cloud", nil)
	r.sim.Register(r.cloud)
	r.market = &market{run: r}
	apiv1.RegisterCatalogServiceServer(r.cloud, r.market)
	r.sim.Do(func(w *simworld.World, now time.Time) {
		r.judge.world = w
		w.AddNode(now, simworld.OwnNode{ID: "head", NodeType: "head", Resources: amounts{"head": 1}, Head: true})
	})
	r.tasks.Go(r.judge.keepMoments)
	r.file = instancemanager.NewMemorySource("cluster.yaml", nil)
	r.operator = newOperator(r)
	r.operator.save()
}

// playScript is a storm of faults over the script's work, the way back to rest, and then the way down to no work.
func playScript(r *run) {
	r.submitWork()
	r.sleep(3 * time.Second)
	r.storm()
	r.converge()
	r.checkMovesRest()
	r.windDown()
	r.converge()
}

func (r *run) submit(job simworld.Job) {
	r.sim.Do(func(w *simworld.World, now time.Time) {
		r.note("work arrives: %s %v%v for %v", job.Name, job.Request, job.Gang, job.Duration)
		id, err := w.Submit(now, job)
		if err != nil {
			r.fail(keepsScaling, "%v", err)
		}
		r.jobs = append(r.jobs, id)
		r.judge.noteChange()
	})
}

func (r *run) submitWork() {
	for _, a := range r.work {
		r.after(a.at, func() { r.submit(a.job) })
	}
	if r.minimum > 0 {
		r.sim.Do(func(w *simworld.World, now time.Time) {
			w.SetMinimum(now, []*apiv1.Request{request(r.minimum, amounts{"CPU": minimumCPUs}, "")})
			r.judge.noteChange()
		})
	}
}

func (r *run) windDown() {
	r.note("all work is cancelled, and no node is protected")
	r.sim.Do(func(w *simworld.World, now time.Time) {
		for _, id := range r.jobs {
			w.Cancel(now, id)
		}
		w.SetMinimum(now, nil)
		r.judge.noteChange()
	})
	r.setQueued(0)
	r.operator.unprotectAll()
}

// sleep returns false if the run ended first.
func (r *run) sleep(d time.Duration) bool { return wait(r.ctx, d) == nil }

func (r *run) after(d time.Duration, fn func()) {
	r.tasks.Go(func() {
		if r.sleep(d) {
			fn()
		}
	})
}

func (r *run) suffers(f fault) bool { return r.faults[f] && r.stormy.Load() }

func (r *run) isCutOff(p *process) bool {
	name := r.cutOff.Load()
	if name == nil || *name != p.name {
		return false
	}
	r.count(partitions)
	return true
}

func (r *run) count(f fault) { r.countFor(f, 0) }

// countFor counts a fault that will be in effect for a while.
func (r *run) countFor(f fault, length time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.struck[f]++
	if until := time.Now().Add(length); until.After(r.struckAt[f]) {
		r.struckAt[f] = until
	}
}

func (r *run) strike(f fault, format string, args ...any) {
	r.count(f)
	r.note("FAULT: "+format, args...)
}

func (r *run) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broke == "" {
		r.history = append(r.history, fmt.Sprintf("%9.3fs  %s", time.Since(r.start).Seconds(), fmt.Sprintf(format, args...)))
	}
}

// fail ends the run at the first broken promise.
func (r *run) fail(p promise, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil {
		r.broke, r.violation = p, fmt.Sprintf("at %.3fs, %s", time.Since(r.start).Seconds(), fmt.Sprintf(format, args...))
		r.stop()
	}
}

// mustKeepPromises fails the test with the seed and the history.
func (r result) mustKeepPromises(t *testing.T, s script) {
	t.Helper()
	if r.broke == "" {
		return
	}
	var faults []string
	for _, f := range allFaults {
		if s.faults[f] {
			faults = append(faults, string(f))
		}
	}
	t.Errorf("faults: %s\n%s\nseed %d broke %q: %s",
		strings.Join(faults, "; "), strings.Join(r.history, "\n"), s.seed, r.broke, r.violation)
}
