package raybridge

import (
	"context"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	warnFloorUnreadable = "ray_floor_unreadable"
	// floorPeriod is how often the key is read. It has an entry for each CPU, so it can be large.
	floorPeriod = time.Second
)

var floorKey = gcs.Key{Name: "autoscaler_resource_request"}

// keyedFloor follows `request_resources()` on a head without the v2 flag, where the call only writes a key.
// It lasts for one run of the GCS.
type keyedFloor struct {
	gcs    *gcs.Client
	v2     bool // for good, since a head sets its flag once
	readAt time.Time
	text   string
	floor  *ray.ClusterResourceConstraint
	fault  string
}

// addTo gives the state the key's floor. One that the state has already wins: some drivers write both.
func (k *keyedFloor) addTo(ctx context.Context, state *ray.ClusterResourceState) error {
	if !k.v2 && time.Since(k.readAt) >= floorPeriod {
		if err := k.read(ctx); err != nil {
			return err
		}
	}
	asks := func(c *ray.ClusterResourceConstraint) bool { return len(c.GetResourceRequests()) > 0 }
	if state != nil && !k.v2 && !slices.ContainsFunc(state.GetClusterResourceConstraints(), asks) {
		state.ClusterResourceConstraints = []*ray.ClusterResourceConstraint{k.floor}
	}
	return nil
}

func (k *keyedFloor) read(ctx context.Context) error {
	k.readAt = time.Now()
	flag, err := k.gcs.Get(ctx, v2FlagKey)
	if k.v2 = flag == "1"; k.v2 || err != nil {
		return err
	}
	text, err := k.gcs.Get(ctx, floorKey)
	if err != nil || text == k.text {
		return err
	}
	k.text, k.fault = text, ""
	floor, fault := view.ParseFloor(text)
	if fault != nil {
		k.fault = "the last call of request_resources() is ignored, and the one before it stands: " + fault.Error()
	} else {
		k.floor = floor
	}
	return nil
}
