package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// ledger holds the instances and the indexes over them.
type ledger struct {
	all       []*instance // oldest first
	byID      map[string]*instance
	byMachine map[string]*instance
	byLaunch  map[string]map[int32]*instance
	census    map[string]map[policy.State]int64
	unsaved   map[string]struct{}
	unshown   map[*instance]struct{}
}

func newLedger() ledger {
	return ledger{
		byID:      map[string]*instance{},
		byMachine: map[string]*instance{},
		byLaunch:  map[string]map[int32]*instance{},
		census:    map[string]map[policy.State]int64{},
		unsaved:   map[string]struct{}{},
		unshown:   map[*instance]struct{}{},
	}
}

func (l *ledger) add(in *instance) {
	l.all = append(l.all, in)
	l.byID[in.id] = in
	if machine := in.info.GetMachineId(); machine != "" {
		// A machine that was given up and then adopted is in two records.
		if other := l.byMachine[machine]; other == nil || policy.Ended(other.state) {
			l.byMachine[machine] = in
		}
	}
	l.indexLaunch(in)
	l.tally(in, 1)
	l.unsaved[in.id], l.unshown[in] = struct{}{}, struct{}{}
}

// removeIf drops the instances that gone picks, and returns their ids.
func (l *ledger) removeIf(gone func(*instance) bool) (ids []string) {
	l.all = slices.DeleteFunc(l.all, func(in *instance) bool {
		if !gone(in) {
			return false
		}
		delete(l.byID, in.id)
		delete(l.unshown, in)
		if machine := in.info.GetMachineId(); l.byMachine[machine] == in {
			delete(l.byMachine, machine)
		}
		l.unindexLaunch(in)
		l.tally(in, -1)
		l.unsaved[in.id] = struct{}{}
		ids = append(ids, in.id)
		return true
	})
	return ids
}

func (l *ledger) setState(in *instance, to policy.State) {
	l.tally(in, -1)
	in.state = to
	l.tally(in, 1)
}

func (l *ledger) tally(in *instance, n int64) {
	states := l.census[in.nodeType]
	if states == nil {
		states = map[policy.State]int64{}
		l.census[in.nodeType] = states
	}
	if states[in.state] += n; states[in.state] == 0 {
		delete(states, in.state)
	}
	if len(states) == 0 {
		delete(l.census, in.nodeType)
	}
}

func (l *ledger) indexLaunch(in *instance) {
	id := in.info.GetLaunch().GetId()
	if id == "" {
		return
	}
	if l.byLaunch[id] == nil {
		l.byLaunch[id] = map[int32]*instance{}
	}
	l.byLaunch[id][in.info.GetLaunchIndex()] = in
}

func (l *ledger) unindexLaunch(in *instance) {
	id := in.info.GetLaunch().GetId()
	if delete(l.byLaunch[id], in.info.GetLaunchIndex()); len(l.byLaunch[id]) == 0 {
		delete(l.byLaunch, id)
	}
}

// byKey finds the instance that was sent under a launch key.
func (l *ledger) byKey(key string) *instance {
	cut := strings.LastIndexByte(key, '-')
	index, err := strconv.ParseInt(key[cut+1:], 10, 32)
	if cut < 0 || err != nil {
		return nil
	}
	if in := l.byLaunch[key[:cut]][int32(index)]; in != nil && in.key() == key {
		return in
	}
	return nil
}

// count is the number of a type's instances in the states that pick accepts.
func (l *ledger) count(nodeType string, pick func(policy.State) bool) (n int64) {
	for state, instances := range l.census[nodeType] {
		if pick(state) {
			n += instances
		}
	}
	return n
}

func (l *ledger) countAll(pick func(policy.State) bool) (n int64) {
	for nodeType := range l.census {
		n += l.count(nodeType, pick)
	}
	return n
}

func (l *ledger) hasUnansweredLaunch(nodeType string) bool {
	return l.census[nodeType][policy.Requested] > 0
}

// requested lists each type's instances in REQUESTED, oldest first.
func (l *ledger) requested() map[string][]*instance {
	byType := map[string][]*instance{}
	for _, in := range l.all {
		if in.state == policy.Requested {
			byType[in.nodeType] = append(byType[in.nodeType], in)
		}
	}
	return byType
}

// groups lists the members of each group, oldest first.
func (l *ledger) groups() map[string][]*instance {
	groups := map[string][]*instance{}
	for _, in := range l.all {
		if in.group != "" {
			groups[in.group] = append(groups[in.group], in)
		}
	}
	return groups
}

func inOrderOfCreation(records []*apiv1.Node) []*apiv1.Node {
	return slices.SortedFunc(slices.Values(records), func(a, b *apiv1.Node) int {
		x, y := a.GetInstance(), b.GetInstance()
		return cmp.Or(
			x.GetCreatedAt().AsTime().Compare(y.GetCreatedAt().AsTime()),
			cmp.Compare(a.GetGroup(), b.GetGroup()),
			cmp.Compare(a.GetId(), b.GetId()),
		)
	})
}
