package arrange

import (
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// Rooms says, for each node that is being emptied, whether its work has room on running hosts.
func (o *Outcome) Rooms() []*apiv1.Room {
	l := o.layout
	if !slices.ContainsFunc(l.world.Requests, func(r *input.Request) bool { return r.GetReplaces() != "" }) {
		return nil
	}
	running, rooms := o.runningRoom(), map[string]*apiv1.Room{}
	hopeless := map[*input.Request]bool{}
	for _, s := range o.Shortfalls {
		cause := s.Verdict.Cause
		hopeless[s.Request] = cause == apiv1.Unmet_INFEASIBLE || cause == apiv1.Unmet_LIMIT || cause == apiv1.Unmet_PRICE_CAP
	}
	// Work that already waits comes first in the snapshot, and so takes the running hosts first, as it will in fact.
	housed := map[*input.Request]int64{}
	for _, r := range l.world.Requests {
		var hosts []string
		switch {
		case r.Gang.PacksStrictly() && r != r.Gang.Requests[0]:
			continue // the first bundle stands for the gang
		case r.Shape == nil:
		case r.Gang.PacksStrictly():
			if housed[r], hosts = running[r.Shape.Index].take(min(1, o.Served(r))); housed[r] > 0 {
				housed[r] = r.Wanted
			}
		default:
			housed[r], hosts = running[r.Shape.Index].take(o.Served(r))
		}
		id := r.GetReplaces()
		if id == "" {
			continue
		}
		if rooms[id] == nil {
			rooms[id] = &apiv1.Room{Id: id}
		}
		room := rooms[id]
		room.Hosts = append(room.Hosts, hosts...)
		if housed[r] < r.Wanted {
			room.Unhoused = append(room.Unhoused, r.GetName())
			room.Coming = room.GetComing() || housed[r] < o.Served(r) || !hopeless[r]
		}
	}
	var rows []*apiv1.Room
	for _, id := range slices.Sorted(maps.Keys(rooms)) {
		room := rooms[id]
		slices.Sort(room.Hosts)
		slices.Sort(room.Unhoused)
		room.Hosts, room.Unhoused = slices.Compact(room.Hosts), slices.Compact(room.Unhoused)
		rows = append(rows, room)
	}
	return rows
}

// places is where the pieces of one shape are on running hosts.
type places []place

type place struct {
	host  string
	count int64
}

// runningRoom returns the places of each shape.
func (o *Outcome) runningRoom() []places {
	byShape := make([]places, len(o.layout.world.Shapes))
	for _, h := range o.layout.world.Hosts {
		if !h.Pending() {
			for _, step := range o.LoadOn(h) {
				byShape[step.Item] = append(byShape[step.Item], place{h.GetId(), step.Count})
			}
		}
	}
	return byShape
}

// take uses up places for at most so many pieces.
func (p *places) take(most int64) (taken int64, hosts []string) {
	for len(*p) > 0 && taken < most {
		first := &(*p)[0]
		count := min(first.count, most-taken)
		taken, hosts, first.count = taken+count, append(hosts, first.host), first.count-count
		if first.count == 0 {
			*p = (*p)[1:]
		}
	}
	return taken, hosts
}
