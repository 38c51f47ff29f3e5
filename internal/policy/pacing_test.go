package policy_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestNoMachineHoldsUpATrialForEver(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(now.Add(-d)) }
	launched := &apiv1.Instance{Launch: &apiv1.LaunchCall{AttemptedAt: ago(time.Hour)}}
	for _, tc := range []struct {
		name string
		try  *apiv1.Node
		sent int
	}{
		{"booting", &apiv1.Node{State: policy.Allocated, Instance: launched}, 0},
		{"kept past its time-out", &apiv1.Node{State: policy.Allocated, Instance: launched, Hold: apiv1.Hold_UNLINKED}, 1},
		{"young", &apiv1.Node{State: policy.Running, Instance: &apiv1.Instance{JoinedAt: ago(time.Minute)}}, 0},
		{"adopted long ago", &apiv1.Node{State: policy.Running, Instance: &apiv1.Instance{JoinedAt: ago(time.Hour)}}, 1},
	} {
		tc.try.NodeType = "a"
		queued := &apiv1.Node{NodeType: "a", State: policy.Queued}
		got := policy.Sendable(&apiv1.Snapshot{
			Time: ago(0), Nodes: []*apiv1.Node{tc.try, queued, queued},
			TypeStates: map[string]*apiv1.TypeState{
				"a": {FailedAt: ago(3 * time.Hour), RestUntil: ago(2 * time.Hour), WastedTries: 2, DiedYoung: true},
			},
		})
		if len(got["a"]) != tc.sent {
			t.Errorf("beside a machine that is %s, %d are sent, want %d", tc.name, len(got["a"]), tc.sent)
		}
	}
}
