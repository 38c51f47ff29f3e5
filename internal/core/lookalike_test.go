package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// misnamed boots a machine at an address, whose busy node reports a host name for its id.
func (r *rig) misnamed(machineAddress, nodeAddress string) (string, *apiv1.ReportedNode) {
	id := r.queue("cpu", 1)[0]
	r.allocate(id)
	r.machines[len(r.machines)-1].Address = machineAddress
	n := &apiv1.ReportedNode{Id: "n-" + id, MachineId: "host-" + id, NodeType: "cpu", Address: nodeAddress, Used: amounts{"CPU": 1}}
	r.nodes = append(r.nodes, n)
	r.tick()
	return id, n
}

func TestAMachineIsKeptWhileABusyStrangerCouldBeIt(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.misnamed("10.0.0.1", "172.17.0.2")
	if warning := r.warning("machine_id_unknown"); !strings.Contains(warning, n.GetMachineId()) || !strings.Contains(warning, "m-"+id) {
		t.Errorf("the warning at the join is %q", warning)
	}
	r.pass(40 * time.Minute)
	r.want(id, policy.Allocated)
	equal(t, "room, which is the node alone", r.room(), 1)
	n.Used = nil
	r.pass(3 * time.Minute)
	r.want(id, policy.Terminating)
}

func TestAStrangerThatCannotBeAMachineDoesNotKeepIt(t *testing.T) {
	r := newRig(t, core.Options{})
	r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "older", Busy: true})
	r.tick()
	id := r.queue("cpu", 1)[0]
	r.allocate(id)
	r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "of another type", NodeType: "big", Busy: true})
	r.tick()
	equal(t, "warning", r.warning("machine_id_unknown"), "")
	r.pass(31 * time.Minute)
	r.want(id, policy.Terminating)
}

func TestAWorkerThatNamesNeitherMachineNorTypeIsAdoptedByItsAddress(t *testing.T) {
	r := newRig(t, core.Options{})
	r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "n", Address: "10.0.0.1", Busy: true})
	r.tick()
	r.machines = []*apiv1.Machine{{Id: "m", NodeType: "cpu", Address: "10.0.0.1"}}
	r.pass(time.Second)
	running := r.in(policy.Running)
	equal(t, "workers", len(running), 1)
	equal(t, "its machine", r.node(running[0]).GetInstance().GetMachineId(), "m")
}

func TestAnAddressLinksOnlyOneNodeAndOneMachine(t *testing.T) {
	r := newRig(t, core.Options{})
	r.nodes[0].Address = "10.0.0.9"
	id, n := r.misnamed("10.0.0.1", "10.0.0.1")
	besideHead, _ := r.misnamed("10.0.0.9", "10.0.0.9")
	r.want(besideHead, policy.Allocated)
	r.want(id, policy.Running)
	equal(t, "nodes shown", len(r.snap.GetNodes()), 4)
	r.restart()
	r.tick()
	equal(t, "its node after a restart", r.node(id).GetFrameworkId(), n.GetId())
	n.Status = apiv1.ReportedNode_DEAD
	r.tick()
	r.want(id, policy.Terminating)
}
