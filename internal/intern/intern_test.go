package intern_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/intern"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestOnlyEqualPartsAreShared(t *testing.T) {
	piece := func(team string, cpus, gpus float64) *apiv1.Work {
		return &apiv1.Work{
			Owner:     &apiv1.Owner{Job: "01", Metadata: map[string]string{"team": team}},
			Resources: map[string]float64{"CPU": cpus, "GPU": gpus},
		}
	}
	first, same, other := piece("a", 1, 2), piece("a", 1, 2), piece("b", 2, 1)
	new(intern.Table).Share(first, same, other)
	if first.GetOwner() != same.GetOwner() || !proto.Equal(same, piece("a", 1, 2)) || !proto.Equal(other, piece("b", 2, 1)) {
		t.Errorf("the pieces are now %v, %v and %v", first, same, other)
	}
}
