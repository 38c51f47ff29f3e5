//go:build e2e

package observe

import (
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

func TestEachDecisionIsExplainedAndReproduced(t *testing.T) {
	s := newStack(t, smallCluster+"  brief: {resources: {disk: 1}, price_per_hour: 0.1, idle_timeout_s: 0.5}\n",
		soldOut+"  - {at: 0s, resources: {disk: 1}, duration: 100ms}\n").up()
	s.await("status", "2 active workers, 0 pending", "6.00 an hour", "after STOCK_OUT", "1 unmet as INFEASIBLE", "end 1 node (idle)")
	s.await("explain", "1 unmet as INFEASIBLE", "(gpu, RUNNING) stays: ", "2 gpu, decided on tick")
	// A node's explanation has the launch that bought it, which names the cheaper type that it stands in for.
	s.await("explain "+s.running()[0].GetInstance().GetMachineId(), "was bought", "gpu-spot")

	decisions := decode(t, s.run("status", "--output", "json"), &apiv1.Status{}).GetRecentDecisions()
	if len(decisions) < 3 {
		t.Fatalf("want a launch, its fallback and a termination, got %v", decisions)
	}
	for i, decision := range decisions {
		tick := strconv.FormatUint(decision.GetTick(), 10)
		if i == 0 {
			tick = "decision"
		}
		file := harness.WriteFile(t, "snapshot.json", s.run("snapshot", "--tick", tick))
		again := decode(t, harness.Run(t, harness.Tickscale(t, "plan", "--snapshot", file, "--output", "json")), &apiv1.Plan{})
		again.PlanningSeconds = decision.GetPlan().GetPlanningSeconds()
		if !proto.Equal(again, decision.GetPlan()) {
			t.Errorf("tick %s was decided as\n%v\nand its file is planned as\n%v", tick, decision.GetPlan(), again)
		}
		want := "planned now"
		if len(again.GetLaunch()) == 0 {
			want = "is due to end"
		}
		if err := containsAll(harness.Run(t, harness.Tickscale(t, "explain", "--snapshot", file)), want); err != nil {
			t.Error(err)
		}
	}
	for _, command := range []string{"snapshot --tick 99999999", "explain nothing", "protect nothing", "retire nothing"} {
		if result := s.try(strings.Fields(command)...); result.Status != 2 {
			t.Errorf("%s: %+v, want exit status 2", command, result)
		}
	}
}

func TestAnOperatorsChangesOutliveAKill(t *testing.T) {
	s := newStack(t, smallCluster, "work: [{at: 0s, resources: {CPU: 16}, count: 3, duration: 1s}]").up()
	s.await("status", "3 active workers", "1.50 of it idle")
	nodes := s.running()
	protected, released, retired := nodes[0].GetId(), nodes[1].GetId(), nodes[2].GetId()
	kill := func() {
		s.server.Kill()
		s.server = s.server.Again()
	}

	s.run("pause", "--reason", "driver upgrade")
	s.run("protect", protected, nodes[1].GetInstance().GetMachineId())
	s.run("unprotect", released)
	s.run("retire", retired)
	kill()
	s.await("status", "PAUSED: driver upgrade", "3 active workers", "cpu: 1 protected")
	s.await("explain "+retired, "an operator retired it", "scaling is paused")
	if result := s.try("retire", protected); result.Status != 1 || !strings.Contains(result.Stderr, "unprotect it first") {
		t.Errorf("retiring a protected node: %+v", result)
	}

	s.run("resume")
	kill()
	s.await("explain "+retired, "is gone: an operator retired it")
	if status := s.await("status", "2 active workers"); strings.Contains(status, "PAUSED") {
		t.Errorf("the pause came back:\n%s", status)
	}
	for _, node := range s.running() {
		if node.GetProtected() != (node.GetId() == protected) {
			t.Errorf("only %s should be protected: %v", protected, node)
		}
	}
}

func TestADryRunShowsWhatItWouldLaunch(t *testing.T) {
	s := newStack(t, smallCluster, soldOut).up("--dry-run")
	s.await("status", "DRY RUN", "0 active workers, 0 pending", "Would launch\n  2 gpu-spot: ")
	s.await("explain", "room for 3 needs 2 new nodes (gpu-spot), but this is a dry run")
}
