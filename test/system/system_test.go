package system

import (
	"flag"
	"fmt"
	"runtime/debug"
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
	var mu sync.Mutex
	var slowest time.Duration
	struck, ran := map[fault]int{}, 0
	t.Cleanup(func() {
		t.Logf("%d seeds; the slowest came to rest in %v", ran, slowest)
		for _, f := range allFaults {
			if struck[f] == 0 && f != twoCopies && ran >= 100 {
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
			mu.Lock()
			defer mu.Unlock()
			ran, slowest = ran+1, max(slowest, result.converged)
			for f, times := range result.struck {
				struck[f] += times
			}
		})
	}
}
