package simulator

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/pkg/client"
)

// viewer knows what one reporter has been told.
type viewer struct {
	asOf   time.Time // zero before the first view
	demand uint64
}

// news returns nil if nothing has changed. Nodes and demand always go together, since they were seen at one moment.
func (v *viewer) news(w *simworld.World, now time.Time) *client.View {
	changed, removed := w.TakeChanges()
	view := &client.View{Nodes: &client.Nodes{List: changed, Removed: removed, Partial: true}}
	if v.asOf.IsZero() {
		view.Nodes = &client.Nodes{List: w.Nodes()}
		view.Framework = w.Framework(Source)
	} else if len(changed)+len(removed) == 0 && v.demand == w.DemandVersion() {
		return nil
	}
	// Stamps order the views, so they must rise even if the wall clock stands still or is set back.
	if now = now.Round(0); !now.After(v.asOf) {
		now = v.asOf.Add(time.Nanosecond)
	}
	v.asOf, v.demand = now, w.DemandVersion()
	view.Nodes.AsOf = now
	view.Demand = w.Demand()
	view.Demand.AsOf = timestamppb.New(now)
	return view
}
