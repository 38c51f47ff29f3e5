package system

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	firstSeed = flag.Uint64("first-seed", 1, "the first seed to run")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // a run makes much garbage and keeps little
	m.Run()
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	all := tally{struck: map[fault]int{}, uses: map[*allowance]int{}, seedsUsing: map[*allowance]int{}}
	t.Cleanup(func() {
		fmt.Print(all.String()) // not through t.Log, so that it shows without a line for each seed
		for _, f := range append(allFaults, movesMade) {
			if all.struck[f] == 0 && f != twoCopies && all.seeds >= 50 {
				t.Errorf("in no seed was it so that %s", f)
			}
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := scriptFor(seed)
			result := simulate(t, s, playScript)
			result.mustKeepPromises(t, s)
			all.add(s, result)
		})
	}
}

// tally sums up the runs of many seeds.
type tally struct {
	mu                        sync.Mutex
	seeds                     int
	slowest, slowestAtDefault time.Duration
	struck                    map[fault]int
	uses, seedsUsing          map[*allowance]int
}

func (t *tally) add(s script, r result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seeds++
	if s.settings.defaultTimeouts {
		t.slowestAtDefault = max(t.slowestAtDefault, r.converged)
	} else {
		t.slowest = max(t.slowest, r.converged)
	}
	for f, times := range r.struck {
		t.struck[f] += times
	}
	for a, times := range r.allowed {
		t.uses[a] += times
		t.seedsUsing[a]++
	}
}

func (t *tally) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d seeds. The slowest came to rest in %v, and in %v with the default time-outs.\n",
		t.seeds, t.slowest.Round(time.Second), t.slowestAtDefault.Round(time.Second))
	fmt.Fprintf(&b, "%d nodes were drained for moves.\n", t.struck[movesMade])
	fmt.Fprintf(&b, "%7s %7s  %s\n", "USES", "SEEDS", "ALLOWANCE")
	for _, a := range allAllowances {
		fmt.Fprintf(&b, "%7d %7d  %s\n", t.uses[a], t.seedsUsing[a], a.name)
	}
	return b.String()
}
