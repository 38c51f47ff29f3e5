package plan_test

import (
	"testing"
	"time"

	"github.com/tickscale/tickscale/pkg/plan"
)

func TestAMachineThatNeverJoinsIsNeitherRoomNorAVictim(t *testing.T) {
	const stray = "; node stray a | state:ALLOCATED hold:UNLINKED instance{}"
	run(t, []situation{
		{"work is launched beside it", "type a CPU=4; demand 1 CPU=4" + stray, "launch 1 a", "is no room"},
		{"it keeps its slot", "type a CPU=4 | max_workers:1; demand 1 CPU=4" + stray, "unmet 1 demand/0 LIMIT", ""},
		{"it meets no min_workers", "type a CPU=4 | min_workers:1" + stray, "launch 1 a", "min_workers of 1"},
		{
			"the next node goes for the type's limit", "type a CPU=4 | max_workers:2; node i a; node x a CPU=1" + stray,
			"end i TYPE_LIMIT", "it would go (a has 3 workers and its max_workers is 2), but it has not joined",
		},
		{
			"and for the cluster's", "type a CPU=4; node i a; node x a CPU=1; config | max_workers:2" + stray +
				"; type a CPU=4 | max_workers:9", "end i CLUSTER_LIMIT", "",
		},
		{"it stays though its type is gone", "type b CPU=4" + stray, "", "no longer in the config), but it has not joined"},
	})
}

func TestANodeKeepsItsTurnThroughAHoldThatPasses(t *testing.T) {
	const over = "type a CPU=4 | max_workers:1; node x a CPU=3; "
	run(t, []situation{
		{"a refused drain", over + "node i a | hold:DRAIN_REFUSED", "", "declined to drain it"},
		{"a launch with no answer", over + "node p a | state:REQUESTED instance{}", "", "its launch has no answer"},
		{"a new config", over + "node y a CPU=1; snapshot | config_unsettled:true", "", "has stood for 2 minutes"},
		{"which holds no idle node", over + "node i a; snapshot | config_unsettled:true", "end i TYPE_LIMIT", ""},
		{"an idle node", "type a CPU=4; node i a | hold:DRAIN_REFUSED " + idle, "", "it must go (idle for 15m0s"},
		{
			"a group with a missing member", slice + "; node v s | group:'1' " + idle + "; node w s | group:'1' missing:true",
			"", "ends only as a whole",
		},
	})
}

func TestOnlyOurOwnForcedDrainsUseTheBudget(t *testing.T) {
	const over = "type a CPU=4 | max_workers:0; config | max_busy_draining:1; node x a CPU=1 | instance{}; node d a CPU=1 | "
	run(t, []situation{
		{"a node that the cloud takes back does not", over + "state:STOPPING instance{}", "end x TYPE_LIMIT", ""},
		{"a forced drain does", over + "state:STOPPING instance{drain{force:true}}", "", "with 1 draining"},
		{
			"and so does one that may yet take effect", over + "protected:true instance{} unanswered_drain{force:true}",
			"", "with 1 draining",
		},
	})
}

func TestNextChangeIsTheFirstMomentWithAnotherPlan(t *testing.T) {
	const gang = "type a CPU=4; gang g STRICT_SPREAD 2 CPU=4 | "
	for _, tc := range []struct {
		name, given string
		deadline    int64
	}{
		{"an idle time-out", "type a CPU=4; node x a | idle_since{seconds:450}; node y a | idle_since{seconds:400}", 700},
		{"one that falls just now", "type a CPU=4; node x a | idle_since{seconds:200}", 500},
		{"a gang's hold", gang + "unavailable_since{seconds:100}; node n a | idle_since{seconds:1}" + resting, 1000},
		{"a gang's retry", gang + "retry_at{seconds:600}", 600},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := scenario(t, tc.given+"; snapshot | time{seconds:500}")
			next, before := plan.NextChange(s), summary(checked(t, s))
			if want := time.Unix(tc.deadline, 1); !next.Equal(want) {
				t.Fatalf("next change = %v, want %v", next, want)
			}
			s.Time.Seconds = tc.deadline
			if got := summary(checked(t, s)); got != before {
				t.Errorf("just before it, the plan is %q, not %q", got, before)
			}
			s.Time.Nanos = 1
			if got := summary(checked(t, s)); got == before {
				t.Errorf("the plan is still %q", got)
			}
		})
	}
}

func TestNextChangeKnowsSchedulesAndNoTimerThatCannotFall(t *testing.T) {
	const still = "type a CPU=4 | idle_timeout{seconds:9000000000}; node n a | idle_since{seconds:1}; " +
		"type b CPU=4; node h b | head:true idle_since{seconds:400}; snapshot | time{seconds:500}"
	if next := plan.NextChange(scenario(t, still)); !next.IsZero() {
		t.Errorf("next change = %v, want none", next)
	}
	scheduled := scenario(t, still+"; config | schedules{cron:'0 9 * * *' duration{seconds:60}}")
	if next, want := plan.NextChange(scheduled), time.Unix(9*3600, 0); !next.Equal(want) {
		t.Errorf("next change = %v, want %v", next, want)
	}
}
