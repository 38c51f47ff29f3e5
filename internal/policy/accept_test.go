package policy

import (
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestAGPUPassesForTheSizeUnderWhichItIsSold(t *testing.T) {
	nodeType := &apiv1.NodeType{Accepts: &apiv1.OfferingFilter{MinGpuMemory: 24 << 30}}
	for mebibytes, want := range map[float64]bool{24576: true, 22888: true, 20480: false, 0: false} {
		if got := Accepts(nodeType, &apiv1.Offering{GpuMemory: mebibytes * (1 << 20)}); got != want {
			t.Errorf("24Gi accepts %v MiB: %v, want %v", mebibytes, got, want)
		}
	}
}
