package plan_test

import (
	"strings"
	"testing"

	"github.com/tickscale/tickscale/pkg/plan"
)

func TestNoSmallNodeIsBoughtIfTheLargeOnesHoldAllWithNoGap(t *testing.T) {
	s := scenario(t, `type small CPU=4 @zone=a | price_per_hour:0.2 max_workers:5; type gpu CPU=8 GPU=2 @zone=a | price_per_hour:1;
		type big CPU=16 GPU=4 @zone=c | price_per_hour:2.4;
		node a small CPU=2 @zone=a; node b small CPU=2 @zone=a | unmanaged:true; node c small @zone=a; node d small @zone=a;
		node g gpu CPU=3 @zone=a; demand 4 CPU=2 @zone=!a; demand 5 CPU=2; headroom 4 CPU=2; gang g SPREAD 5 CPU=3`)
	if got, want := summary(checked(t, s)), "launch 1 big; launch 1 gpu"; got != want {
		t.Errorf("the plan is %q, want %q", got, want)
	}
}

func TestAProbeIsRoomWhileAGangWaits(t *testing.T) {
	for _, placement := range []string{"UNSPECIFIED", "GREEDY"} {
		s := scenario(t, `type small CPU=4 | price_per_hour:0.2; type large CPU=16 | price_per_hour:0.7; type t TPU=4;
			demand 1 CPU=14; demand 1 CPU=2; gang g PACK 1 TPU=4; snapshot | time:{seconds:100} framework:{placement:`+placement+`}
			type_states:{key:"large" value:{observed_resources:{key:"CPU" value:12} lesson:{retry_at:{seconds:1}}}}`)
		if got := summary(plan.Decide(s, plan.Options{})); !strings.HasPrefix(got, "launch 1 large; launch 1 t; unmet") {
			t.Errorf("with the placement %s the plan is %q, want no small node", placement, got)
		}
	}
}

func TestWorkThatGetsAFreedSlotIsPackedWithTheRest(t *testing.T) {
	s := scenario(t, `type small CPU=4 | price_per_hour:0.05; type large CPU=16 | price_per_hour:0.175;
		type gpu CPU=8 GPU=2 | price_per_hour:0.9; type big CPU=16 GPU=4 | price_per_hour:2.64;
		type slice TPU=4 | price_per_hour:0.8 group_size:2; type licensed licence=1 | priority:1; config | max_workers:3;
		node a small; demand 1 CPU=1 GPU=2; demand 2 CPU=1 GPU=1; headroom 4 CPU=2;
		gang g SPREAD 3 CPU=3; gang h STRICT_SPREAD 2 TPU=4`)
	if got, want := summary(checked(t, s)), "launch 2 gpu; unmet 2 gangs/1/0 LIMIT"; got != want {
		t.Errorf("the plan is %q, want %q", got, want)
	}
}
