package core_test

import (
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestNodesOfAReplacedHeadAreLostAtOnce(t *testing.T) {
	for session, want := range map[string]policy.State{"first": policy.Running, "": policy.Running, "second": policy.Terminating} {
		r := newRig(t, core.Options{})
		r.nodes[0].Session = "first"
		lost, _ := r.worker(amounts{"CPU": 1})
		rejoined, node := r.worker(amounts{"CPU": 1})
		r.restart()
		r.nodes = []*apiv1.ReportedNode{{Id: "new head", NodeType: "head", Head: true, Session: session}, node}
		r.pass(time.Second)
		r.want(lost, want)
		r.want(rejoined, policy.Running)
	}
}
