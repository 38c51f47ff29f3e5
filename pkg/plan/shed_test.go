package plan_test

import "testing"

func TestNoSmallNodeIsBoughtIfTheLargeOnesHoldAllWithNoGap(t *testing.T) {
	s := scenario(t, `type small CPU=4 @zone=a | price_per_hour:0.2 max_workers:5; type gpu CPU=8 GPU=2 @zone=a | price_per_hour:1;
		type big CPU=16 GPU=4 @zone=c | price_per_hour:2.4;
		node a small CPU=2 @zone=a; node b small CPU=2 @zone=a | unmanaged:true; node c small @zone=a; node d small @zone=a;
		node g gpu CPU=3 @zone=a; demand 4 CPU=2 @zone=!a; demand 5 CPU=2; headroom 4 CPU=2; gang g SPREAD 5 CPU=3`)
	if got, want := summary(checked(t, s)), "launch 1 big; launch 1 gpu"; got != want {
		t.Errorf("the plan is %q, want %q", got, want)
	}
}
