package resources

import (
	"cmp"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Space numbers the resources that needs name, so that a fit compares integers. A Need and a Room work together only
// if one Space made both. Make the needs first: a room leaves out every resource that no earlier need names, which
// also makes nodes alike that differ only in what nobody asks for.
//
// The zero value is ready to use. A Space is not safe for concurrent use.
type Space struct {
	names []string
	ids   map[string]int32 // only once names is too long to scan
}

const scanLimit = 8

// Len returns how many resources the space has. They are numbered from 0.
func (s *Space) Len() int { return len(s.names) }

// Name returns the name of a resource by its number.
func (s *Space) Name(resource int) string { return s.names[resource] }

func (s *Space) find(name string) (int32, bool) {
	if s.ids != nil {
		id, ok := s.ids[name]
		return id, ok
	}
	id := slices.Index(s.names, name)
	return int32(id), id >= 0
}

func (s *Space) add(name string) int32 {
	id := int32(len(s.names))
	s.names = append(s.names, name)
	switch {
	case s.ids != nil:
		s.ids[name] = id
	case len(s.names) > scanLimit:
		s.ids = make(map[string]int32)
		for i, known := range s.names {
			s.ids[known] = int32(i)
		}
	}
	return id
}

// Need compiles what one piece of work needs. A quantity of a device above 1 is rounded up to whole devices.
func (s *Space) Need(quantities map[string]float64) Need {
	parts := make([]part, 0, len(quantities))
	var unknown []string
	for name, quantity := range quantities {
		amount := FromFloat(quantity)
		if amount == 0 {
			continue
		}
		if id, ok := s.find(name); ok {
			parts = append(parts, newPart(id, name, amount))
		} else {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown) // the numbers must not depend on the map's order
	for _, name := range unknown {
		parts = append(parts, newPart(s.add(name), name, FromFloat(quantities[name])))
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.id, b.id) })
	return Need{parts}
}

// Room returns what is free on a node. For a device resource that `layouts` does not list, `used` fills the devices
// in order.
func (s *Space) Room(total, used map[string]float64, layouts []*apiv1.Devices) Room {
	room := Room{slots: make([]slot, 0, min(len(s.names), len(total)))}
	add := func(id int32, name string) {
		has, listed := total[name]
		switch {
		case IsDevice(name):
			room.addDevices(id, FromFloat(has), FromFloat(used[name]), layoutOf(name, layouts))
		case listed:
			room.slots = append(room.slots, slot{id: id, free: max(0, FromFloat(has)-FromFloat(used[name]))})
		case IsImplicit(name) && used[name] > 0:
			room.slots = append(room.slots, slot{id: id, free: max(0, Unit-FromFloat(used[name]))})
		}
	}
	if s.ids == nil {
		for id, name := range s.names {
			add(int32(id), name)
		}
		return room
	}
	for _, id := range s.named(total, used) {
		add(id, s.names[id])
	}
	return room
}

// named returns, in order, the numbers of the resources that either map names.
func (s *Space) named(total, used map[string]float64) []int32 {
	var ids []int32
	for _, quantities := range [...]map[string]float64{total, used} {
		for name := range quantities {
			if id, ok := s.ids[name]; ok {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func layoutOf(name string, layouts []*apiv1.Devices) []float64 {
	for _, layout := range layouts {
		if layout.GetResource() == name {
			return layout.GetUsed()
		}
	}
	return nil
}
