package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// withOfferings reads a scenario in which "type g@s/a" is the offering s/a of type g, in zone a, and "node x g@s/a" a
// node of it. An offering whose name begins with s is spot, and one with r is reserved.
func withOfferings(t testing.TB, text string) *apiv1.Snapshot {
	s := scenario(t, text)
	for key, spec := range s.GetConfig().GetNodeTypes() {
		typeName, name, isOffering := strings.Cut(key, "@")
		if !isOffering {
			continue
		}
		_, zone, _ := strings.Cut(name, "/")
		nodeType := s.Config.NodeTypes[typeName]
		if nodeType.Offerings == nil {
			nodeType.Offerings = map[string]*apiv1.Offering{}
		}
		nodeType.Offerings[name] = &apiv1.Offering{
			Market:    map[byte]apiv1.Offering_Market{'s': apiv1.Offering_SPOT, 'r': apiv1.Offering_RESERVED}[name[0]],
			Resources: spec.GetResources(), Labels: spec.GetLabels(), PricePerHour: spec.PricePerHour, MaxWorkers: spec.MaxWorkers, Zone: zone,
		}
		delete(s.Config.NodeTypes, key)
	}
	for _, node := range s.GetNodes() {
		if typeName, name, isOffering := strings.Cut(node.GetNodeType(), "@"); isOffering {
			node.NodeType, node.Instance = typeName, &apiv1.Instance{Offering: name}
		}
		if len(node.GetUsed()) > 0 {
			node.Work = []*apiv1.Work{{Id: "w", Resources: node.GetUsed(), Movable: true}}
		}
	}
	return s
}

// purchases is summary, with each launch by itself and under its offering's name.
func purchases(p *apiv1.Plan) string {
	var rows []string
	for _, launch := range p.GetLaunch() {
		row := fmt.Sprint(launch.GetCount(), " ", keyOf(launch.GetNodeType(), launch.GetOffering()))
		if launch.GetAllOrNothing() {
			row += " whole"
		}
		rows = append(rows, row)
	}
	if rest := summary(&apiv1.Plan{Terminate: p.GetTerminate(), Unmet: p.GetUnmet()}); rest != "" {
		rows = append(rows, rest)
	}
	return strings.Join(rows, "; ")
}

func TestWhichOfferingIsBought(t *testing.T) {
	const (
		od     = "type g@o/a GPU=1 | price_per_hour:1; type g@o/b GPU=1 | price_per_hour:1.01; "
		spot   = "type g@s/a GPU=1 | price_per_hour:0.40; "
		pools  = spot + "type g@s/b GPU=1 | price_per_hour:0.42; type g@s/c GPU=1 | price_per_hour:0.43; type g@s/d GPU=1 | price_per_hour:0.6; "
		large  = "type g@o8/a GPU=8 | price_per_hour:9; "
		paid   = "type g@r/b GPU=1 | price_per_hour:0 max_workers:2; "
		whole  = "type g | all_or_nothing:true; "
		greedy = "; snapshot | framework{placement:GREEDY}"
		moving = "; config | consolidation{mode:MOVE}; snapshot | time{seconds:86400}"
	)
	rests := func(name string) string { return "; snapshot | availability{key:'" + name + "' value:0}" }
	for _, tc := range []situation{
		{"the cheapest", "type g GPU=1 | price_per_hour:0.1; " + od + large + "demand 8 GPU=1", "8 g@o/a", "8 x g@o/a at 8/h beats the next best, 8 x g@o/b at 8.08/h"},
		{"its own size", "type g GPU=1; " + od + large + "demand 1 GPU=4", "1 g@o8/a", "no other offering"},
		{"its own labels", "type g @team=x; " + od + "type g@o/c GPU=1 @zone=c | price_per_hour:2; demand 1 GPU=1 @zone=c @team=x", "1 g@o/c", ""},
		{"not one that rests", "type g; " + od + "demand 1 GPU=1" + rests("g@o/a"), "1 g@o/b", "g@o/a is resting"},
		{"none if all rest", "type g; " + od + "demand 1 GPU=1" + rests("g@o/a") + rests("g@o/b"), "unmet 1 demand/0 UNAVAILABLE", "resting_types"},
		{"none if none is listed", "type g GPU=1 | offerings_listed:true; demand 1 GPU=1", "unmet 1 demand/0 INFEASIBLE", "no offering that passes its filter"},
		{"max_workers is the type's", "type g | max_workers:3; " + od + "node x g@o/b GPU=1; demand 5 GPU=1", "2 g@o/a; unmet 3 demand/0 LIMIT", "g is limited by its max_workers of 3"},
		{"and so goes to large nodes", "type g | max_workers:3; " + od + large + "demand 17 GPU=1", "1 g@o/a; 2 g@o8/a", ""},
		{"nodes over it are ended", "type g | max_workers:1; " + od + "node x g@o/a GPU=1; node y g@o/b", "end y TYPE_LIMIT", ""},
		{"min_workers is the type's", "type g | min_workers:4; " + od + paid + "node x g@o/b | idle_seconds:900", "1 g@o/a; 2 g@r/b", "min_workers"},
		{"and is met by the work's nodes", "type g | min_workers:2 max_workers:2; " + od + large + "demand 1 GPU=4", "1 g@o/a; 1 g@o8/a", ""},
		{"even if that is its only slot", "type g | min_workers:1 max_workers:1; " + od + large + "demand 1 GPU=4", "1 g@o8/a", ""},
		{"it keeps the cheapest idle node", "type g | min_workers:1; " + od + large + "node x g@o/a | idle_seconds:9000; node y g@o8/a | idle_seconds:400", "end y IDLE", ""},
		{"a dear one gets a cheap successor", "type g | min_workers:1; " + od + large + "node y g@o8/a | idle_seconds:400", "1 g@o/a", "until a cheaper node has joined"},
		{"and stays until that has joined", "type g | min_workers:1; " + od + large + "node x g@o/a | state:QUEUED; node y g@o8/a | idle_seconds:400", "", ""},
		{"one that holds the only slot makes way", "type g | min_workers:2 max_workers:2; " + od + large + "node x g@o/a | idle_seconds:900; node y g@o/b | idle_seconds:900; demand 1 GPU=4", "end y UNSUITED; unmet 1 demand/0 LIMIT", ""},
		{"a node that is no longer offered stays", "type g GPU=1; " + od + "node x g@gone GPU=1; demand 1 GPU=1", "1 g@o/a", ""},
		{"a reservation goes first", "type g; " + od + spot + paid + "demand 3 GPU=1", "2 g@r/b; 1 g@s/a", ""},
		{"even with no price", "type g; " + spot + "type g@r/a GPU=1; demand 1 GPU=1", "1 g@r/a", ""},
		{"as far as it has room", "type g; " + od + paid + "node x g@r/b GPU=1; demand 2 GPU=1", "1 g@o/a; 1 g@r/b", "g@r/b can supply only 2 workers"},
		{"and past the price cap", "type g; " + od + paid + "demand 3 GPU=1; config | max_price_per_hour:0", "2 g@r/b; unmet 1 demand/0 PRICE_CAP", ""},
		{"the first spot node is the cheapest", "type g; " + od + pools + "demand 1 GPU=1", "1 g@s/a", ""},
		{"more are spread", "type g; " + od + pools + "demand 9 GPU=1", "3 g@s/a; 3 g@s/b; 3 g@s/c", "spread over pools"},
		{"beside those that run", "type g; " + pools + "node x g@s/a GPU=1; demand 1 GPU=1", "1 g@s/b", ""},
		{"but not past the price cap", "type g; " + pools + "demand 5 GPU=1; config | max_price_per_hour:2", "5 g@s/a", ""},
		{"min_workers is spread too", "type g | min_workers:3; " + pools + od + "demand 1 GPU=1", "1 g@s/a; 1 g@s/b; 1 g@s/c", ""},
		{
			"an interrupted pool is avoided", "type g; " + spot + od + "type g@s/d GPU=1 | price_per_hour:0.6; demand 2 GPU=1; " +
				"snapshot | availability{key:'g@s/a' value:0.1} type_states{key:'g@s/a' value{failure{class:INTERRUPTED}}}", "2 g@s/d", "interrupted lately",
		},
		{"a share of spot", "type g | max_spot_share:0.3; " + od + spot + "demand 10 GPU=1", "7 g@o/a; 3 g@s/a", "max_spot_share of 0.3"},
		{"with the nodes that run", "type g | max_spot_share:0.5; " + od + spot + "node x g@o/a GPU=1; demand 1 GPU=1", "1 g@s/a", ""},
		{"and in min_workers", "type g | max_spot_share:0.5 min_workers:4; " + od + spot + "demand 1 GPU=1", "2 g@o/a; 2 g@s/a", ""},
		{"which is a cap", "type g | max_spot_share:0.5; " + od + spot + "demand 20 GPU=1" + rests("g@o/a") + rests("g@o/b"), "unmet 20 demand/0 UNAVAILABLE", ""},
		{"a gang is one call in one pool", whole + od + pools + "gang t PACK 6 GPU=1", "6 g@s/a whole", "all or none for gang t"},
		{"each gang its own", whole + od + "gang t PACK 2 GPU=1; gang u PACK 3 GPU=1; demand 1 GPU=1", "2 g@o/a whole; 3 g@o/a whole; 1 g@o/a", ""},
		{"of one offering, for a little more", whole + "type g@o/a GPU=1 | price_per_hour:1; type g@o8/a GPU=8 | price_per_hour:7.5; gang t PACK 10 GPU=1", "10 g@o/a whole", ""},
		{"but not for much more", whole + "type g@o/a GPU=1 | price_per_hour:2; type g@o8/a GPU=8 | price_per_hour:8; gang t PACK 9 GPU=1", "1 g@o/a whole; 1 g@o8/a whole", ""},
		{"in the zone of its reservation", whole + od + paid + "gang t PACK 4 GPU=1", "2 g@o/b whole; 2 g@r/b whole", ""},
		{"or of the nodes that it has", whole + od + "node x g@o/b; gang t PACK 3 GPU=1", "2 g@o/b whole", ""},
		{"across zones rather than not at all", whole + paid + "type g@r/a GPU=1 | price_per_hour:0 max_workers:2; gang t PACK 4 GPU=1", "2 g@r/a; 2 g@r/b", ""},
		{"a gang on one node needs no batch", whole + large + "gang t PACK 4 GPU=1; gang u PACK 4 GPU=1", "1 g@o8/a", ""},
		{"nor one that fits beside other work", whole + "type g@o/a CPU=4 | price_per_hour:0.2; type gpu GPU=1 CPU=8 | price_per_hour:1; demand 3 GPU=1 CPU=1; gang t PACK 3 CPU=3", "3 gpu", ""},
		{
			"even if all must be packed again for that", whole + "type g@o/a CPU=4 | price_per_hour:0.2; type gpu GPU=2 CPU=8 | price_per_hour:1; " +
				"node x g@o/a; demand 4 GPU=0.6 CPU=1; demand 8 CPU=0.5; demand 2 CPU=2; gang t PACK 4 CPU=3", "1 g@o/a whole; 2 gpu", "",
		},
		{"also under Ray", whole + "type g@o/a CPU=4 | price_per_hour:0.2; type gpu GPU=1 CPU=8 | price_per_hour:1; demand 3 GPU=1 CPU=1; gang t PACK 3 CPU=3" + greedy, "3 gpu", ""},
		{
			"unless Ray would not find that packing", whole + "type g@o/a CPU=4 | price_per_hour:0.2; type gpu GPU=2 CPU=8 | price_per_hour:1; " +
				"demand 2 GPU=1 CPU=1; gang t PACK 2 CPU=2; gang u SPREAD 3 CPU=3" + greedy, "3 g@o/a whole; 1 gpu", "",
		},
		{"or beside another gang", whole + "type g@o/a CPU=4 | price_per_hour:0.2; type g@og/a GPU=1 CPU=8 | price_per_hour:1; gang t PACK 3 CPU=3; gang u PACK 2 GPU=1", "2 g@og/a whole", ""},
		{"a type without offerings has batches too", "type g GPU=1 | all_or_nothing:true; gang t STRICT_SPREAD 4 GPU=1", "4 g whole", ""},
		{"but only if its provider can", "type g; " + od + "gang t PACK 4 GPU=1", "4 g@o/a", ""},
		{"work returns to spot", "type g; " + od + spot + "node x g@o/a GPU=1" + moving, "1 g@s/a", "as a replacement"},
		{"and to a reservation", "type g; " + od + spot + paid + "node x g@s/a GPU=1" + moving, "1 g@r/b", ""},
		{"within the share of spot", "type g | max_spot_share:0.5; " + od + spot + "node x g@o/a GPU=1; node y g@o/a GPU=1" + moving, "1 g@s/a", ""},
		{"also that of min_workers", "type g | min_workers:1; " + od + spot + "node x g@o/a GPU=1" + moving, "1 g@s/a", ""},
		{"which never falls short", "type g | min_workers:2; " + od + "node x g@o/a GPU=0.25; node y g@o/a GPU=0.25" + moving, "", ""},
		{"a move does not undo the spreading", "type g; " + pools + "node x g@s/c GPU=1" + moving, "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := plan.Decide(withOfferings(t, tc.given), plan.Options{Explain: true})
			if got := purchases(p); got != tc.want {
				t.Errorf("the plan is %q, want %q", got, tc.want)
			}
			if !strings.Contains(p.String(), tc.says) {
				t.Errorf("the plan does not say %q: %v", tc.says, p)
			}
		})
	}
}

func keyOf(typeName, offering string) string {
	if offering == "" {
		return typeName
	}
	return typeName + "@" + offering
}

// market gives most types of a generated cluster some offerings, of their own size or a multiple of it.
func market(seed uint64) *apiv1.Snapshot {
	s, g := smallCluster(seed), seeded(seed)
	s.TypeStates = nil
	for _, typeName := range slices.Sorted(maps.Keys(s.GetConfig().GetNodeTypes())) {
		spec := s.Config.NodeTypes[typeName]
		if spec.AllOrNothing = g.chance(50); g.chance(20) {
			continue
		}
		if spec.Offerings = map[string]*apiv1.Offering{}; g.chance(40) {
			spec.MaxSpotShare = new(oneOf(g, 0, 0.25, 0.5, 0.9))
		}
		delete(s.Availability, typeName)
		for i := range 1 + g.IntN(8) {
			size, o := oneOf(g, 1.0, 1, 2, 4), &apiv1.Offering{Zone: oneOf(g, "a", "b"), Resources: map[string]float64{}}
			if i == 0 {
				size = 1 // the running nodes are of this one
			}
			for name, amount := range spec.GetResources() {
				o.Resources[name] = size * amount
			}
			o.PricePerHour = new(size * plan.Price(spec) * oneOf(g, 1, 1, 1.05, 0.9))
			switch o.Market = oneOf(g, apiv1.Offering_ON_DEMAND, apiv1.Offering_SPOT, apiv1.Offering_SPOT, apiv1.Offering_RESERVED); o.GetMarket() {
			case apiv1.Offering_SPOT:
				*o.PricePerHour /= 2
			case apiv1.Offering_RESERVED:
				o.PricePerHour, o.MaxWorkers = new(0.0), new(int64(g.IntN(6)))
			}
			if spec.Offerings[fmt.Sprint("o", i)] = o; g.chance(15) {
				proto.Merge(s, &apiv1.Snapshot{Availability: map[string]float64{fmt.Sprint(typeName, "@o", i): 0}})
			}
		}
		for _, node := range s.GetNodes() {
			if node.GetNodeType() == typeName && !node.GetHead() {
				proto.Merge(node, &apiv1.Node{Instance: &apiv1.Instance{Offering: "o0"}})
			}
		}
	}
	return s
}

// flattened makes each offering a type of its own, so that the checker can judge the plan. It checks the limits that
// offerings share, and gives each what they leave.
func flattened(t *testing.T, s *apiv1.Snapshot, p *apiv1.Plan) (*apiv1.Snapshot, *apiv1.Plan) {
	s, p = proto.CloneOf(s), proto.CloneOf(p)
	slots, exist, stays, bought, renamed := map[string]int64{}, map[string]int64{}, map[string]int64{}, map[string]int64{}, map[string]string{}
	unsure := false
	for _, node := range s.GetNodes() {
		node.NodeType = keyOf(node.GetNodeType(), node.GetInstance().GetOffering())
		state, key := node.GetState(), node.GetNodeType()
		if node.GetHead() || node.GetUnmanaged() || state < 0 || state >= apiv1.Node_TERMINATED {
			continue
		}
		if exist[key]++; state <= apiv1.Node_STOP_REQUESTED {
			slots[key]++
		}
		unsure = unsure || node.GetMissing() || state == apiv1.Node_REQUESTED && s.GetConfig().GetMaxWorkers() < int64(len(s.GetNodes()))
		ended := slices.ContainsFunc(p.GetTerminate(), func(row *apiv1.Termination) bool { return row.GetId() == node.GetId() })
		if state <= apiv1.Node_RUNNING && !ended && !node.GetMissing() && node.GetHold() != apiv1.Hold_UNLINKED {
			stays[key]++
		}
	}
	for _, launch := range p.GetLaunch() {
		typeName, key := launch.GetNodeType(), keyOf(launch.GetNodeType(), launch.GetOffering())
		for range launch.GetCount() {
			renamed[fmt.Sprint("new/", typeName, "/", bought["all "+typeName])] = fmt.Sprint("new/", key, "/", bought[key])
			bought["all "+typeName]++
			bought[key]++
		}
		launch.NodeType = key
	}
	for _, row := range p.GetPlacements() {
		if name, isNew := renamed[row.GetNode()]; isNew {
			row.Node = name
		}
	}
	for typeName, spec := range maps.Clone(s.Config.NodeTypes) {
		if len(spec.GetOfferings()) == 0 {
			continue
		}
		all, staying := slots[typeName], stays[typeName]
		var spot, newSpot int64
		for name, o := range spec.GetOfferings() {
			key := keyOf(typeName, name)
			if all, staying = all+slots[key]+bought[key], staying+stays[key]+bought[key]; o.GetMarket() == apiv1.Offering_SPOT {
				spot, newSpot = spot+slots[key]+bought[key], newSpot+bought[key]
			}
		}
		left := plan.MaxWorkers(s.GetConfig(), typeName) - all
		if left < 0 && bought["all "+typeName] > 0 {
			t.Errorf("%s is launched past its max_workers: %s", typeName, purchases(p))
		}
		if spec.MaxSpotShare != nil && newSpot > 0 && float64(spot) > spec.GetMaxSpotShare()*float64(all)+1e-9 {
			t.Errorf("%d of %d %s are spot: %s", spot, all, typeName, purchases(p))
		}
		for name, o := range spec.GetOfferings() {
			key, own, more := keyOf(typeName, name), proto.CloneOf(spec), max(0, min(left, 1e6))
			if o.MaxWorkers != nil {
				if more = max(0, min(more, o.GetMaxWorkers()-exist[key]-bought[key])); bought[key] > max(0, o.GetMaxWorkers()-exist[key]) {
					t.Errorf("%s is launched past what it can supply: %s", key, purchases(p))
				}
			}
			if spec.MaxSpotShare != nil && o.GetMarket() == apiv1.Offering_SPOT {
				more = 0
			}
			own.Offerings, own.Resources, own.PricePerHour = nil, o.GetResources(), o.PricePerHour
			if own.MaxWorkers, own.MinWorkers = new(slots[key]+bought[key]+more), nil; plan.MaxWorkers(s.GetConfig(), typeName) == 0 {
				*own.MaxWorkers = 0 // its work is infeasible, whatever nodes are still leaving
			}
			switch least := spec.GetMinWorkers() + max(1, spec.GetGroupSize()) - 1; {
			case staying <= least, staying == least+1 && len(s.GetDemand())+len(s.GetGangs())+len(s.GetMinimum()) == 0: // or one succeeds a dear one
				own.MinWorkers = new(stays[key] + bought[key])
			case bought[key] == 0 && (left < 0 || unsure || staying-bought["all "+typeName] <= least):
				own.MinWorkers = new(stays[key]) // its idle nodes wait for a hold, or until the new ones are in the ledger
			}
			if staying < spec.GetMinWorkers() && !unsure {
				*own.MinWorkers += min(1, more)
			}
			s.Config.NodeTypes[key] = own
		}
		spec.MaxWorkers, spec.MinWorkers = new(int64(0)), nil
	}
	return s, p
}

func TestPlansOverOfferingsAreValidAndSteady(t *testing.T) {
	// These have slots that a smaller batch frees, a reserved batch, and a tight packing on reserved nodes.
	all := []uint64{2811, 4956, 5918, 8454}
	for seed := range 4 * *seeds {
		all = append(all, seed)
	}
	for _, seed := range all {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := market(seed)
			s = applied(s, &apiv1.Plan{Terminate: plan.Decide(s, plan.Options{}).GetTerminate()})
			p := plan.Decide(s, plan.Options{Placements: true})
			for _, fault := range faults(flattened(t, s, p)) {
				t.Errorf("invalid plan (%s): %s", purchases(p), fault)
			}
			if again := plan.Decide(s, plan.Options{Placements: true, Memory: new(plan.Memory)}); !proto.Equal(p, again) {
				t.Errorf("one snapshot gave %v and then %v", p, again)
			}
			if len(p.GetUnmet())+len(p.GetTerminate()) > 0 {
				return // what is bought or ended may rightly allow more
			}
			if next := plan.Decide(applied(s, p), plan.Options{}); len(next.GetLaunch()) > 0 || strings.Contains(summary(next), "UNNEEDED") {
				t.Errorf("after %q comes %q", purchases(p), purchases(next))
			}
		})
	}
}

// jobsOnOfferings is a backlog and a gang before two types with so many offerings between them: instance types of many
// sizes, in three zones, spot and on-demand.
func jobsOnOfferings(offerings, shapes int) *apiv1.Snapshot {
	g := seeded(19)
	s := &apiv1.Snapshot{Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{}}}
	for i := 0; i < offerings; {
		cpus, typeName := float64(int(4)<<g.IntN(6)), []string{"cpu", "gpu"}[i/6%2]
		size := machine(cpus, cpus*oneOf(g, 2.0, 4, 8), float64(i/6%2)*min(8, max(1, cpus/oneOf(g, 8.0, 16))), 0)
		size.PricePerHour = nil
		price, instanceType := plan.Price(size)*(0.8+0.6*g.Float64()), fmt.Sprint("m", i)
		if s.Config.NodeTypes[typeName] == nil {
			s.Config.NodeTypes[typeName] = &apiv1.NodeType{MaxWorkers: new(int64(5000)), AllOrNothing: true, Offerings: map[string]*apiv1.Offering{}}
		}
		for n := 0; n < 6 && i < offerings; n, i = n+1, i+1 {
			o := &apiv1.Offering{InstanceType: instanceType, Zone: fmt.Sprint("z", n%3), Resources: size.GetResources(), PricePerHour: new(price)}
			if o.Labels = map[string]string{"zone": o.GetZone()}; n >= 3 {
				o.Market, o.PricePerHour = apiv1.Offering_SPOT, new(price*(0.3+0.4*g.Float64()))
			}
			s.Config.NodeTypes[typeName].Offerings[fmt.Sprint(instanceType, "/", n)] = o
		}
	}
	g = seeded(20) // the same work, however many offerings there are
	for range shapes {
		s.Demand = append(s.Demand, g.job(20))
	}
	s.Gangs = []*apiv1.Gang{{Id: "train", Bundles: []*apiv1.Request{{Resources: map[string]float64{"GPU": 1, "CPU": 4}, Count: new(int64(32))}}}}
	return s
}
