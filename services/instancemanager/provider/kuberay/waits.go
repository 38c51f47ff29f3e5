package kuberay

import (
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// sandboxFactor stretches the wait for a Pod that has a node and no sandbox. A volume that cannot be mounted shows so,
// but some kubelets show a long pull of the image in the same way, and the sidecar may not read the events that tell.
const sandboxFactor = 3

// waits are how long a launch may be held up before its group rests.
type waits struct {
	// unschedulable is for what time may mend, such as a node on its way.
	unschedulable time.Duration
	// quota is for a limit that has said no.
	quota time.Duration
}

// waitsOf has defaults for the time before a good config has been read.
func waitsOf(cluster provider.Cluster) waits {
	if cluster.File.Launch == nil {
		return waits{config.DefaultUnschedulableWait, config.DefaultQuotaWait}
	}
	return waits{cluster.File.UnschedulableWait, cluster.File.QuotaWait}
}
