package ledger

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// All lists the instances, oldest first. The caller must not change the list.
func (l *Ledger) All() []*Instance { return l.all }

// ByID returns nil for an unknown id.
func (l *Ledger) ByID(id string) *Instance { return l.byID[id] }

// ByMachine returns the instance that has, or last had, a machine.
func (l *Ledger) ByMachine(machine string) *Instance { return l.byMachine[machine] }

// ByLaunch returns the instances of a call to the provider, by their places in it.
func (l *Ledger) ByLaunch(callID string) map[int32]*Instance { return l.byLaunch[callID] }

// ByKey finds the instance that was sent under a launch key.
func (l *Ledger) ByKey(key string) *Instance {
	if callID, index, ok := policy.ParseLaunchKey(key); ok {
		return l.byLaunch[callID][index]
	}
	return nil
}

// census counts instances by a key and their state.
type census[K comparable] map[K]map[policy.State]int64

func (c census[K]) count(key K, pick func(policy.State) bool) (n int64) {
	for state, instances := range c[key] {
		if pick(state) {
			n += instances
		}
	}
	return n
}

func (c census[K]) add(key K, state policy.State, n int64) {
	if c[key] == nil {
		c[key] = map[policy.State]int64{}
	}
	if c[key][state] += n; c[key][state] == 0 {
		delete(c[key], state)
	}
	if len(c[key]) == 0 {
		delete(c, key)
	}
}

// Count is the number of a type's instances in the states that pick accepts.
func (l *Ledger) Count(nodeType string, pick func(policy.State) bool) int64 {
	return l.byType.count(nodeType, pick)
}

// CountOffering is Count for one offering.
func (l *Ledger) CountOffering(offering policy.Offering, pick func(policy.State) bool) int64 {
	return l.byOffering.count(offering, pick)
}

// Offerings lists those that have instances in the states that pick accepts, in order.
func (l *Ledger) Offerings(pick func(policy.State) bool) (offerings []policy.Offering) {
	for offering := range l.byOffering {
		if l.CountOffering(offering, pick) > 0 {
			offerings = append(offerings, offering)
		}
	}
	slices.SortFunc(offerings, func(a, b policy.Offering) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	})
	return offerings
}

// CountAll is Count over all types.
func (l *Ledger) CountAll(pick func(policy.State) bool) (n int64) {
	for nodeType := range l.byType {
		n += l.Count(nodeType, pick)
	}
	return n
}

// HasUnansweredLaunch says whether a type has an instance in REQUESTED, which may have a machine that we do not know.
func (l *Ledger) HasUnansweredLaunch(nodeType string) bool {
	return l.byType[nodeType][policy.Requested] > 0
}

// Requested lists each type's instances in REQUESTED, oldest first.
func (l *Ledger) Requested() map[string][]*Instance {
	byType := map[string][]*Instance{}
	for _, in := range l.all {
		if in.state == policy.Requested {
			byType[in.nodeType] = append(byType[in.nodeType], in)
		}
	}
	return byType
}

// Groups has the members of each group, oldest first.
type Groups map[string][]*Instance

// Groups returns the groups as they stand.
func (l *Ledger) Groups() Groups {
	groups := Groups{}
	for _, in := range l.all {
		if in.group != "" {
			groups[in.group] = append(groups[in.group], in)
		}
	}
	return groups
}

// Unit returns the instances that end together with a live one: itself, or the live members of its group.
func (g Groups) Unit(in *Instance) []*Instance {
	if in.group == "" {
		return []*Instance{in}
	}
	return slices.DeleteFunc(slices.Clone(g[in.group]), func(member *Instance) bool { return !policy.Live(member.state) })
}

// Usage returns how much of a config's limits the instances take up.
func (l *Ledger) Usage(config *apiv1.Config) *policy.Usage {
	usage, anyRemoved := policy.NewUsage(config), false
	for offering, states := range l.byOffering {
		if !offering.PricedBy(config) {
			anyRemoved = true
			continue
		}
		for state, count := range states {
			usage.AddOffering(offering, state, count)
		}
	}
	// Instances of a removed type or offering each have a price of their own.
	for i := 0; anyRemoved && i < len(l.all); i++ {
		if in := l.all[i]; !in.Offering().PricedBy(config) {
			usage.Add(in.Record(), 1)
		}
	}
	return usage
}

func (l *Ledger) tally(in *Instance, n int64) {
	l.byType.add(in.nodeType, in.state, n)
	l.byOffering.add(in.Offering(), in.state, n)
}

func (l *Ledger) indexLaunch(in *Instance) {
	id := in.info.GetLaunch().GetId()
	if id == "" {
		return
	}
	if l.byLaunch[id] == nil {
		l.byLaunch[id] = map[int32]*Instance{}
	}
	l.byLaunch[id][in.info.GetLaunchIndex()] = in
}

func (l *Ledger) unindexLaunch(in *Instance) {
	id := in.info.GetLaunch().GetId()
	if delete(l.byLaunch[id], in.info.GetLaunchIndex()); len(l.byLaunch[id]) == 0 {
		delete(l.byLaunch, id)
	}
}
