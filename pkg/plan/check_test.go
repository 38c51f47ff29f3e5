package plan_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// The checker shares no code with the planner or with package resources. Its only devices are GPUs.

func exact(quantity float64) int64 { return int64(math.Round(quantity * 1e4)) }

func pieces(r *apiv1.Request) int64 {
	if r.Count == nil {
		return 1
	}
	return r.GetCount()
}

type space struct {
	labels map[string]string
	free   map[string]int64
	gpus   []int64
}

func spaceOf(s *apiv1.Snapshot, node *apiv1.Node, empty bool) *space {
	spec := s.GetConfig().GetNodeTypes()[node.GetNodeType()]
	sp := &space{labels: map[string]string{}, free: map[string]int64{}}
	maps.Copy(sp.labels, spec.GetLabels())
	maps.Copy(sp.labels, node.GetLabels())
	total := maps.Clone(node.GetTotal())
	if len(total) == 0 {
		total = map[string]float64{}
		maps.Copy(total, spec.GetResources())
		maps.Copy(total, s.GetTypeStates()[node.GetNodeType()].GetObservedResources())
	}
	if empty {
		node = nil
	}
	for name, quantity := range total {
		sp.free[name] = exact(quantity) - exact(node.GetUsed()[name])
	}
	for i := range int64(total["GPU"]) {
		used := min(1e4, max(0, exact(node.GetUsed()["GPU"])-i*1e4))
		if layouts := node.GetDevices(); len(layouts) > 0 {
			used = exact(layouts[0].GetUsed()[i])
		}
		sp.gpus = append(sp.gpus, 1e4-used)
	}
	return sp
}

func (sp *space) clone() *space { return &space{sp.labels, maps.Clone(sp.free), slices.Clone(sp.gpus)} }

func (sp *space) passes(r *apiv1.Request) bool {
	for label, text := range r.GetSelector() {
		text, negated := strings.CutPrefix(text, "!")
		value, has := sp.labels[label]
		if (has && slices.Contains(strings.Split(strings.TrimSuffix(strings.TrimPrefix(text, "in("), ")"), ","), value)) == negated {
			return false
		}
	}
	return true
}

// take takes one piece, on the given device if that is not -1. A space that refuses is spoilt.
func (sp *space) take(r *apiv1.Request, device int) bool {
	for name, quantity := range r.GetResources() {
		if _, known := sp.free[name]; !known && strings.HasPrefix(name, "node:__internal_implicit_resource_") {
			sp.free[name] = 1e4
		}
		if sp.free[name] -= exact(quantity); sp.free[name] < 0 && quantity > 0 {
			return false
		}
	}
	for need := exact(r.GetResources()["GPU"]); need > 0; need -= 1e4 {
		at := device
		if at < 0 {
			at = slices.IndexFunc(sp.gpus, func(free int64) bool { return free >= min(need, 1e4) })
		}
		if at < 0 || at >= len(sp.gpus) || sp.gpus[at] < min(need, 1e4) {
			return false
		}
		sp.gpus[at] -= min(need, 1e4)
	}
	return sp.passes(r)
}

// outcome is the cluster as a plan would leave it.
type outcome struct {
	s            *apiv1.Snapshot
	p            *apiv1.Plan
	requests     map[string]*apiv1.Request
	nodes        map[string]*apiv1.Node // those that are room afterwards
	work, floor  map[string]*space
	loaded       map[string]bool
	slots, stays map[string]int64 // by type, and under "" for the cluster
	price        float64
	faults       []string
}

func (o *outcome) fault(format string, args ...any) {
	o.faults = append(o.faults, fmt.Sprintf(format, args...))
}

func (o *outcome) spec(name string) *apiv1.NodeType { return o.s.GetConfig().GetNodeTypes()[name] }

func faults(s *apiv1.Snapshot, p *apiv1.Plan) []string {
	o := &outcome{
		s: s, p: p, requests: map[string]*apiv1.Request{}, nodes: map[string]*apiv1.Node{}, work: map[string]*space{},
		floor: map[string]*space{}, loaded: map[string]bool{}, slots: map[string]int64{}, stays: map[string]int64{},
	}
	lists := map[string][]*apiv1.Request{"demand": s.GetDemand(), "minimum": s.GetMinimum(), "headroom": s.GetConfig().GetHeadroom()}
	for g, gang := range s.GetGangs() {
		lists[fmt.Sprint("gangs/", g)] = gang.GetBundles()
	}
	for name, list := range lists {
		for i, r := range list {
			o.requests[fmt.Sprint(name, "/", i)] = r
		}
	}
	o.addNodes()
	o.checkPlacements()
	o.checkGangs()
	o.checkLimits()
	o.checkUnmet()
	o.checkEnds()
	return o.faults
}

func (o *outcome) addNodes() {
	nodes := slices.Clone(o.s.GetNodes())
	for name, count := range launched(o.p) {
		for i := range count {
			nodes = append(nodes, &apiv1.Node{Id: fmt.Sprint("new/", name, "/", i), NodeType: name})
		}
	}
	for _, node := range nodes {
		id, state := node.GetId(), node.GetState()
		ended := slices.ContainsFunc(o.p.GetTerminate(), func(row *apiv1.Termination) bool { return row.GetId() == id })
		room := state >= 0 && state <= apiv1.Node_RUNNING && !node.GetMissing() && node.GetHold() != apiv1.Hold_UNLINKED && !ended
		if room {
			o.nodes[id], o.work[id], o.floor[id] = node, spaceOf(o.s, node, false), spaceOf(o.s, node, true)
		}
		if node.GetHead() || node.GetUnmanaged() || state < 0 || state >= apiv1.Node_TERMINATED {
			continue
		}
		o.price += plan.Price(o.spec(node.GetNodeType()))
		for _, key := range []string{"", node.GetNodeType()} {
			if state <= apiv1.Node_STOP_REQUESTED {
				o.slots[key]++
			}
			if room {
				o.stays[key]++
			}
		}
	}
}

func (o *outcome) spaces(request string) map[string]*space {
	if strings.HasPrefix(request, "minimum/") {
		return o.floor
	}
	return o.work
}

func (o *outcome) checkPlacements() {
	answered := map[string]int64{}
	for _, fractions := range []bool{true, false} { // whole GPUs take what the fractions leave
		for _, row := range o.p.GetPlacements() {
			if (row.Device != nil) != fractions {
				continue
			}
			device, sp := -1, o.spaces(row.GetRequest())[row.GetNode()]
			if fractions {
				device = int(row.GetDevice())
			}
			for range row.GetCount() {
				if sp == nil || !sp.take(o.requests[row.GetRequest()], device) {
					o.fault("%s does not fit on %s", row.GetRequest(), row.GetNode())
					break
				}
			}
			answered[row.GetRequest()] += row.GetCount()
			o.loaded[row.GetNode()] = true
		}
	}
	for _, row := range o.p.GetUnmet() {
		answered[row.GetRequest()] += row.GetCount()
	}
	for name, r := range o.requests {
		if answered[name] != pieces(r) {
			o.fault("%s has %d pieces, and %d are placed or unmet", name, pieces(r), answered[name])
		}
	}
}

func (o *outcome) checkGangs() {
	for g, gang := range o.s.GetGangs() {
		prefix, hosts := fmt.Sprint("gangs/", g, "/"), map[string]int64{}
		for _, row := range o.p.GetPlacements() {
			if strings.HasPrefix(row.GetRequest(), prefix) {
				hosts[row.GetNode()] += row.GetCount()
			}
		}
		if len(hosts) > 0 && slices.ContainsFunc(o.p.GetUnmet(), func(u *apiv1.Unmet) bool { return strings.HasPrefix(u.GetRequest(), prefix) }) {
			o.fault("%s is served in part", prefix)
		}
		if gang.GetStrategy() == apiv1.Gang_STRICT_PACK && len(hosts) > 1 {
			o.fault("%s spans nodes", prefix)
		}
		for id, count := range hosts {
			if gang.GetStrategy() == apiv1.Gang_STRICT_SPREAD && (count > 1 || slices.Contains(o.nodes[id].GetGangs(), gang.GetId())) {
				o.fault("%s shares %s", prefix, id)
			}
		}
	}
}

// allows says whether the limits leave room for more nodes of a type.
func (o *outcome) allows(name string, more int64) bool {
	config := o.s.GetConfig()
	score, listed := o.s.GetAvailability()[name]
	price := plan.Price(o.spec(name))
	return (!listed || score > 0) && o.slots[name]+more <= plan.MaxWorkers(config, name) && o.slots[""]+more <= plan.ClusterMaxWorkers(config) &&
		(config.MaxPricePerHour == nil || price == 0 || o.price+float64(more)*price <= config.GetMaxPricePerHour()+1e-9)
}

func (o *outcome) group(name string) int64 { return max(1, o.spec(name).GetGroupSize()) }

func (o *outcome) checkLimits() {
	for name, count := range launched(o.p) {
		if !o.allows(name, 0) || count%o.group(name) != 0 {
			o.fault("%d %s are launched past a limit, or not in whole groups", count, name)
		}
	}
	for name, spec := range o.s.GetConfig().GetNodeTypes() {
		missing := slices.ContainsFunc(o.s.GetNodes(), (*apiv1.Node).GetMissing)
		if o.stays[name] < spec.GetMinWorkers() && !missing && o.allows(name, o.group(name)) {
			o.fault("%s is left under its min_workers", name)
		}
	}
	for id, node := range o.nodes {
		name := node.GetNodeType()
		if strings.HasPrefix(id, "new/") && !o.loaded[id] && o.group(name) == 1 && o.stays[name] > o.spec(name).GetMinWorkers() {
			o.fault("%s is launched for nothing", id)
		}
	}
}

func (o *outcome) checkUnmet() {
	for _, row := range o.p.GetUnmet() {
		name, r := row.GetRequest(), o.requests[row.GetRequest()]
		if row.GetReason() == "" || !proto.Equal(row.GetShape(), r) {
			o.fault("%s is unmet with no reason or the wrong shape", name)
		}
		if strings.HasPrefix(name, "gangs/") || r.GetStuck() != nil || strings.Contains(row.GetReason(), "not valid") {
			continue
		}
		for id, sp := range o.spaces(name) {
			if sp.clone().take(r, -1) {
				o.fault("%s is unmet though %s has room", name, id)
			}
		}
		for typeName := range o.s.GetConfig().GetNodeTypes() {
			holds := spaceOf(o.s, &apiv1.Node{NodeType: typeName}, true).take(r, -1)
			never := row.GetCause() == apiv1.Unmet_INFEASIBLE && plan.MaxWorkers(o.s.GetConfig(), typeName) >= o.group(typeName)
			if holds && (never || o.allows(typeName, o.group(typeName))) {
				o.fault("%s is unmet as %v though %s holds it", name, row.GetCause(), typeName)
			}
		}
	}
}

func (o *outcome) spare(node *apiv1.Node) bool {
	return node.GetState() == apiv1.Node_QUEUED || node.GetIdleSeconds() > plan.IdleTimeout(o.s.GetConfig(), node.GetNodeType()).Seconds()
}

func (o *outcome) checkEnds() {
	held := slices.ContainsFunc(o.p.GetUnmet(), func(u *apiv1.Unmet) bool { return u.GetGangId() != "" && u.GetCause() == apiv1.Unmet_UNAVAILABLE })
	for _, node := range o.s.GetNodes() {
		id, name := node.GetId(), node.GetNodeType()
		fixed := node.GetHead() || node.GetUnmanaged() || node.GetProtected()
		at := slices.IndexFunc(o.p.GetTerminate(), func(row *apiv1.Termination) bool { return row.GetId() == id })
		if at < 0 {
			if o.nodes[id] != nil && !fixed && !held && node.GetHold() == 0 && node.GetGroup() == "" &&
				o.spare(node) && !o.loaded[id] && o.stays[name] > o.spec(name).GetMinWorkers() {
				o.fault("%s is kept for nothing", id)
			}
			continue
		}
		cause := o.p.GetTerminate()[at].GetCause()
		needless := cause == apiv1.Termination_IDLE || cause == apiv1.Termination_UNNEEDED
		switch {
		case fixed || node.GetMissing() || node.GetHold() != 0 || node.GetState() > apiv1.Node_RUNNING:
			o.fault("%s may not be ended", id)
		case needless && (!o.spare(node) && node.GetIdleSince() == nil || o.stays[name] < o.spec(name).GetMinWorkers()):
			o.fault("%s is ended too early, or under min_workers", id)
		case needless && launched(o.p)[name] > 0 && len(node.GetLabels())+len(node.GetTotal())+len(node.GetGangs()) == 0:
			o.fault("%s is ended while another %s is launched", id, name)
		}
	}
}

func TestCheckerFindsFaults(t *testing.T) {
	s := scenario(t, "type g GPU=1 | max_workers:3; type c CPU=1; node idle c | idle_seconds:900; demand 2 GPU=0.6")
	for want, spoil := range map[string]func(*apiv1.Plan){
		"does not fit":         func(p *apiv1.Plan) { p.Placements[1].Node = p.Placements[0].Node },
		"placed or unmet":      func(p *apiv1.Plan) { p.Placements = p.Placements[:1] },
		"launched for nothing": func(p *apiv1.Plan) { *p.Launch[0].Count = 3 },
		"past a limit":         func(p *apiv1.Plan) { *p.Launch[0].Count = 4 },
		"kept for nothing":     func(p *apiv1.Plan) { p.Terminate = nil },
		"though g holds it":    func(p *apiv1.Plan) { p.Unmet = []*apiv1.Unmet{{Request: "demand/0"}} },
	} {
		p := checked(t, s)
		spoil(p)
		if got := strings.Join(faults(s, p), "; "); !strings.Contains(got, want) {
			t.Errorf("faults = %q, want %q", got, want)
		}
	}
}
