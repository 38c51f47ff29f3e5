//go:build !race

package system

import (
	"slices"
	"testing"

	"github.com/tickscale/tickscale/internal/safeguard"
)

// TestEveryRuleIsNeeded takes each rule out in turn, and runs the ordinary seeds until one breaks the promise that rests on it.
// That search is too slow under the race detector.
func TestEveryRuleIsNeeded(t *testing.T) {
	const patience = 300 // seeds
	restsOn := map[safeguard.Rule][]promise{
		safeguard.SettledUsage:   {launchesOnce},
		safeguard.CountOnce:      {launchesOnce},
		safeguard.CheckCommit:    {launchesOnce, keepsLimits},
		safeguard.ClaimLaunch:    {launchesOnce},
		safeguard.RestFailedType: {keepsScaling, converges},
		safeguard.DrainFirst:     {sparesWork},
		safeguard.SettledConfig:  {sparesWork},
		safeguard.ObservedSize:   {converges},
	}
	for _, rule := range safeguard.All() {
		t.Run(rule.String(), func(t *testing.T) {
			t.Parallel()
			for seed := uint64(1); seed <= patience; seed++ {
				s := scriptFor(seed)
				s.safeguards = safeguard.Without(rule)
				if result := simulate(t, s, playScript); slices.Contains(restsOn[rule], result.broke) {
					t.Logf("seed %d broke %q: %s", seed, result.broke, result.violation)
					return
				}
			}
			t.Errorf("without %v, %d seeds kept %q", rule, patience, restsOn[rule])
		})
	}
}
