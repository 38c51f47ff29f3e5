package plan_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

const (
	idle    = "idle_seconds:900 "
	resting = "; snapshot | availability{key:'a' value:0}"
	slice   = "type s TPU=4 | group_size:2 "
)

type situation struct{ name, given, want, says string }

func run(t *testing.T, situations []situation) {
	for _, tc := range situations {
		t.Run(tc.name, func(t *testing.T) {
			p := checked(t, scenario(t, tc.given))
			if got := summary(p); got != tc.want {
				t.Errorf("plan = %q, want %q", got, tc.want)
			}
			if text := prototext.Format(p); !strings.Contains(text, tc.says) {
				t.Errorf("the plan does not say %q:\n%s", tc.says, text)
			}
		})
	}
}

func TestWhatIsLaunched(t *testing.T) {
	run(t, []situation{
		{"fractions do not add up across devices", "type g GPU=2; node n g GPU=1.2 | devices{resource:'GPU' used:[0.6,0.6]}; demand 1 GPU=0.6", "launch 1 g", "for 1 x {0.6 GPU}"},
		{"fractions pair up", "type g GPU=1; demand 3 GPU=0.3; demand 3 GPU=0.7", "launch 3 g", ""},
		{"the last node is a small one", "type big CPU=64 | price_per_hour:2; type small CPU=8 | price_per_hour:0.3; demand 140 CPU=1", "launch 2 big; launch 2 small", ""},
		{"shapes that complement each other share nodes", "type a CPU=8 memory=8; demand 10 CPU=7 memory=1; demand 10 CPU=1 memory=7", "launch 10 a", ""},
		{"price comes before availability", "type a CPU=4 | price_per_hour:1; type b CPU=4 | price_per_hour:1.01; demand 1 CPU=4; snapshot | availability{key:'a' value:0.1}", "launch 1 a", "1 x a at 1/h beats the next best, 1 x b at 1.01/h"},
		{"availability comes before fewer nodes", "type a CPU=8; type b CPU=4; demand 80 CPU=1; snapshot | availability{key:'a' value:0.9}", "launch 20 b", "on availability"},
		{"fewer nodes break a tie", "type a CPU=4; type b CPU=16; type c CPU=8; demand 1000 CPU=1", "launch 62 b; launch 1 c", "fewer nodes"},
		{"equal types share the launches", "type a CPU=4; type b CPU=4; type c CPU=4 | max_workers:1; demand 9 CPU=4", "launch 4 a; launch 4 b; launch 1 c", ""},
		{"a stock-out falls back", "type a CPU=4; type b CPU=8; demand 1 CPU=4" + resting, "launch 1 b", "would be preferred, but a is resting"},
		{"a cap on nodes calls for large ones", "type a CPU=1 | price_per_hour:0.1; type b CPU=8 | price_per_hour:2; config | max_workers:3; demand 17 CPU=1", "launch 1 a; launch 2 b", ""},
		{"min_workers are room", "type a CPU=4 | min_workers:2 price_per_hour:9; type b CPU=4; demand 8 CPU=1", "launch 2 a", "min_workers of 2"},
		{"a minimum counts busy nodes", "type a CPU=4; node n a CPU=4; minimum 8 CPU=1", "launch 1 a", ""},
		{"a type is planned at its observed size", "type a CPU=8; node p a | state:ALLOCATED; demand 12 CPU=1; snapshot | type_states{key:'a' value{observed_resources{key:'CPU' value:4}}}", "launch 2 a", ""},
		{"a pending node that has joined brings its usage", "type a CPU=4; node p a CPU=4 | state:REQUESTED; demand 1 CPU=1", "launch 1 a", ""},
		{"a node in an unknown state is no room", "type a CPU=4; node n a | state:-1; demand 1 CPU=1", "launch 1 a", ""},
		{"constraints on one label all hold", "type a CPU=1 @z=a; type b CPU=2 @z=b; demand 1 CPU=1 | constraints{key:'z' values:['a','b']} constraints{key:'z' values:'a' negated:true}", "launch 1 b", ""},
		{"every node has one of an implicit resource", "type a CPU=8; demand 5 CPU=1 node:__internal_implicit_resource_x=0.5", "launch 3 a", ""},
		{"a spread gang avoids its own nodes", "type a CPU=8; node n a CPU=1 | gangs:'g'; gang g STRICT_SPREAD 2 CPU=1; demand 21 CPU=1", "launch 2 a", ""},
		{
			"also when its parts come from nodes that are being emptied", "type a CPU=8; " +
				"snapshot | gangs{id:'g' strategy:STRICT_SPREAD bundles{replaces:'x' resources{key:'CPU' value:1}}} " +
				"gangs{id:'g' strategy:STRICT_SPREAD bundles{replaces:'y' resources{key:'CPU' value:1}}}", "launch 2 a", "",
		},
		{"a packed gang fits device by device", "type a GPU=2; type b GPU=4; gang g STRICT_PACK 3 GPU=0.6", "launch 1 b", "gang g"},
		{"groups come whole", slice + "; demand 3 TPU=4", "launch 4 s", "whole groups of 2"},
		{"a group is priced whole", slice + "; type b TPU=6; demand 1 TPU=4", "launch 1 b", ""},
	})
}

func TestWhatIsUnmet(t *testing.T) {
	const capped = "type a CPU=4 | max_workers:2; "
	run(t, []situation{
		{"too large", "type g5 GPU=1; demand 1 GPU=2", "unmet 1 demand/0 INFEASIBLE", "needs 2 GPU on one node; the largest type, g5, has 1"},
		{"no such label", "type a CPU=1; demand 1 CPU=1 @z=q | id:'mine'", "unmet 1 demand/0 INFEASIBLE", "z=q, which no node type has"},
		{"a broken request blocks no other", "type a CPU=1; demand 1 @z=in(a; demand 1 CPU=1", "launch 1 a; unmet 1 demand/0 INFEASIBLE", "closing bracket"},
		{"resting", "type a CPU=1; demand 2 CPU=1" + resting, "unmet 2 demand/0 UNAVAILABLE", "resting_types"},
		{"a missing node holds its slot", "type a CPU=4 | max_workers:1; node n a | missing:true; demand 1 CPU=1", "unmet 1 demand/0 LIMIT", "max_workers of 1"},
		{"the minimum comes before gangs", "type a CPU=4; type g GPU=1; config | max_workers:2; gang g PACK 2 GPU=1; minimum 1 CPU=4", "launch 1 a; unmet 2 gangs/0/0 LIMIT", "allows only 1 more node"},
		{"gangs come before demand", capped + "demand 8 CPU=1; gang g PACK 2 CPU=4", "launch 2 a; unmet 8 demand/0 LIMIT", ""},
		{"gangs go in their order", capped + "gang x PACK 1 CPU=4; gang y PACK 2 CPU=4; gang z PACK 1 CPU=3", "launch 2 a; unmet 2 gangs/1/0 LIMIT", ""},
		{"demand comes before headroom", capped + "headroom 2 CPU=4; demand 3 CPU=1", "launch 2 a; unmet 1 headroom/0 LIMIT", ""},
		{"an earlier gang is packed again to admit a later one", "type a CPU=1 | price_per_hour:0.1; type b CPU=8 | price_per_hour:2; config | max_workers:2; gang x PACK 2 CPU=1; gang y PACK 1 CPU=8; gang z PACK 2 CPU=8", "launch 2 b; unmet 2 gangs/2/0 LIMIT", ""},
		{"a gang names the limit that is reached", "type a CPU=4 | max_workers:1; node n a; config | max_workers:9; gang g PACK 2 CPU=4", "unmet 2 gangs/0/0 LIMIT", "2 bundles, and a is limited by its max_workers of 1"},
		{"and no limit that is not set", "type a CPU=4; type g GPU=1 | max_workers:1; gang g PACK 1 CPU=4 | bundles{resources{key:'GPU' value:1} count:2}",
			"unmet 1 gangs/0/0 LIMIT; unmet 2 gangs/0/1 LIMIT", "the limits allow only 1 more g (max_workers 1)"},
		{"a stuck request buys nothing", "type g GPU=2; node n g GPU=1.2 | framework_id:'f' devices{resource:'GPU' used:[0.6,0.6]}; demand 1 GPU=0.6 | stuck{node_id:'f' remedy:'use the flag'}", "unmet 1 demand/0 STUCK", "node n, where no single device has room for it (free share of each GPU: 0.4, 0.4), and would not move to a new node; use the flag"},
	})
}

func TestWhatIsEnded(t *testing.T) {
	const failed = "type a CPU=4; type b CPU=8; node i a | " + idle + "; snapshot | " +
		"type_states{key:'b' value{failure{class:STOCK_OUT} failed_at{seconds:1} rest_until{seconds:61}}}; "
	const waits = "type a CPU=4; node n a | " + idle + "; gang g STRICT_SPREAD 2 CPU=4 | unavailable_since{seconds:100}" + resting
	run(t, []situation{
		{"idle since", "type a CPU=4; node x a | idle_since{seconds:10}; node y a | idle_since{seconds:200}; snapshot | time{seconds:400}", "end x IDLE", "it goes in 1m40s"},
		{"busy with no resources", "type a CPU=4; node n a | busy:true idle_since{seconds:1}; snapshot | time{seconds:900}", "", "it is busy"},
		{"busy nodes are used before idle ones", "type a CPU=4; node i a | " + idle + "; node n a CPU=1; demand 3 CPU=1", "end i IDLE", ""},
		{"pending nodes are used before idle ones", "type a CPU=4; type b CPU=8; node i a | " + idle + "; node p b | state:ALLOCATED; demand 3 CPU=1", "end i IDLE", ""},
		{"but not a pending one whose type last failed", failed + "node p b | state:ALLOCATED; headroom 3 CPU=1", "", ""},
		{"nor a new one of that type", failed + "demand 1 CPU=5; headroom 3 CPU=1", "launch 1 b", ""},
		{"a queued one of that type is withdrawn", failed + "node q b | state:QUEUED; headroom 3 CPU=1", "end q UNNEEDED", ""},
		{"queued nodes are used last of the pending", "type a CPU=4; node p a | state:QUEUED; node q a | state:REQUESTED; demand 1 CPU=1", "end p UNNEEDED", ""},
		{"over a limit, pending then idle then least used", "type a CPU=4 | max_workers:1; node h a CPU=1 | used_now{key:'CPU' value:4}; node l a CPU=2; node i a | idle_seconds:5; node p a | state:ALLOCATED", "end i TYPE_LIMIT; end l TYPE_LIMIT; end p TYPE_LIMIT", ""},
		{"a removed type", "type a CPU=4; node x old CPU=1; node y old | protected:true", "end x OUTDATED", "no longer in the config"},
		{"a gang holds idle nodes", waits + " time{seconds:900}", "unmet 2 gangs/0/0 UNAVAILABLE", "gang g would use it"},
		{"but not for ever", waits + " time{seconds:1001}", "end n IDLE; unmet 2 gangs/0/0 UNAVAILABLE", ""},
		{"a gang that awaits a retry buys nothing", "type a CPU=4; gang g PACK 2 CPU=4 | retry_at{seconds:600}; gang h PACK 2 CPU=4; snapshot | time{seconds:500}", "launch 2 a; unmet 2 gangs/0/0 UNAVAILABLE", "tried again at 1970-01-01T00:10:00Z"},
		{"but takes the room that is there", "type a CPU=4; node n a | " + idle + "; gang g PACK 2 CPU=2 | retry_at{seconds:600}; snapshot | time{seconds:500}", "", "it is needed for"},
		{"and buys once its time has come", "type a CPU=4; gang g PACK 2 CPU=4 | retry_at{seconds:600}; snapshot | time{seconds:601}", "launch 2 a", ""},
		{"a group ends only whole", slice + "; node w s | group:'1' " + idle + "; node x s TPU=1 | group:'1'; node y s | group:'2' " + idle + "; node z s | group:'2' " + idle, "end y IDLE; end z IDLE", "ends only as a whole"},
		{"a limit ends whole groups", slice + "max_workers:3; node w s | group:'1'; node x s TPU=1 | group:'1'; node y s | group:'2'; node z s | group:'2'", "end y TYPE_LIMIT; end z TYPE_LIMIT", ""},
	})
}

func TestAGangGivesBackOnlyNodesThatNeverWorkedAndThatGo(t *testing.T) {
	for _, c := range []struct {
		nodeType, idleSince string
		want                bool
	}{{"", "101", true}, {"", "400", false}, {"min_workers:1", "101", false}} {
		s := scenario(t, "type a CPU=4 | "+c.nodeType+"; node n a | instance{joined_at{seconds:100}} idle_since{seconds:"+c.idleSince+"}; "+
			"gang g STRICT_SPREAD 2 CPU=4 | unavailable_since{seconds:100}"+resting+" time{seconds:1001}")
		if got := checked(t, s).GetUnmet()[0].GetGivesBackNodes(); got != c.want {
			t.Errorf("%+v: gives back nodes = %v", c, got)
		}
	}
}

func TestControls(t *testing.T) {
	const drifted = "type a CPU=4; node i a | drifted:true; node x a CPU=1 | drifted:true; node y a CPU=2 | drifted:true; config | "
	const busyGroup = "type s TPU=4 | group_size:2; node v s TPU=1 | group:'1' drifted:true; node w s TPU=1 | group:'1' drifted:true; "
	run(t, []situation{
		{"the cap counts machines that are leaving", "type a CPU=1 | price_per_hour:0.1; node n a | state:TERMINATING; config | max_price_per_hour:0.3; demand 5 CPU=1", "launch 2 a; unmet 3 demand/0 PRICE_CAP", "max_price_per_hour, which is 0.3/h"},
		{"the cap stops a gang whole", "type a CPU=1 | price_per_hour:1; config | max_price_per_hour:2; gang g PACK 3 CPU=1", "unmet 3 gangs/0/0 PRICE_CAP", ""},
		{"headroom lies on the nodes that min_workers keeps", "type a CPU=16; type b CPU=4 | min_workers:1; node i a | " + idle + "; node j b | " + idle + "; headroom 2 CPU=2", "end i IDLE", ""},
		{"headroom that fits on one idle node keeps no second", "type a CPU=4; type b CPU=16; node i a | " + idle + "; node j b | " + idle + "; headroom 3 CPU=2", "end i IDLE", ""},
		{"headroom keeps and buys nodes", "type a CPU=4; node i a | " + idle + "; headroom 5 CPU=1", "launch 1 a", "of headroom"},
		{"priority comes before price", "type r CPU=4 | priority:1 max_workers:2 price_per_hour:50; type b CPU=4; demand 3 CPU=4", "launch 1 b; launch 2 r", "on priority"},
		{"priority holds beside work that the favoured type cannot take", "type r CPU=4 @z=a | priority:1 max_workers:2 price_per_hour:50; type p CPU=4 @z=a; type b CPU=4 @z=b | max_workers:1; config | max_workers:20; node n b | state:ALLOCATED; demand 1 CPU=1 @z=b; demand 3 CPU=4", "launch 1 p; launch 2 r", ""},
		{"the budget delays busy nodes only", "type a CPU=4 | max_workers:0; node i a; node x a CPU=1; node y a CPU=2; node d a CPU=1 | state:STOPPING; config | max_busy_draining:2", "end i TYPE_LIMIT; end x TYPE_LIMIT", "disruption budget"},
		{"another node goes for a group larger than the budget", busyGroup + "type a CPU=4; node x a CPU=3; node y a CPU=4; config | max_workers:3 max_busy_draining:1", "end x CLUSTER_LIMIT", "its group has 2 busy nodes and max_busy_draining is 1"},
		{"and so when the group's type was removed", "node v s TPU=1 | group:'1'; node w s TPU=1 | group:'1'; type a CPU=4; node x a CPU=3; node y a CPU=4; config | max_workers:3 max_busy_draining:1", "end x CLUSTER_LIMIT", "its group has 2 busy nodes"},
		{"a group that only waits for the budget is not replaced by another", busyGroup + "type a CPU=4; node d a CPU=1 | state:STOPPING; node x a CPU=3; config | max_workers:2 max_busy_draining:2", "", "waits for the disruption budget"},
		{"a busy group does not hold up the drift of single nodes", busyGroup + "type a CPU=4; node x a CPU=3 | drifted:true; config | replace_drifted:WITHIN_BUDGET", "end x DRIFTED", "its group has 2 busy nodes"},
		{"drift is off by default", drifted, "", "replace_drifted is not set"},
		{"drift when idle", drifted + "replace_drifted:WHEN_IDLE", "end i DRIFTED", ""},
		{"drift one busy node at a time", drifted + "replace_drifted:WITHIN_BUDGET", "end i DRIFTED; end x DRIFTED", ""},
		{"drift within the budget", drifted + "replace_drifted:WITHIN_BUDGET max_busy_draining:2", "end i DRIFTED; end x DRIFTED; end y DRIFTED", ""},
	})
}

func TestTheTickPicksAmongEqualTypes(t *testing.T) {
	s := scenario(t, "type a CPU=4; type b CPU=4; demand 1 CPU=4")
	for tick, want := range []string{"launch 1 a", "launch 1 b"} {
		s.Tick = uint64(tick)
		if got := summary(checked(t, s)); got != want {
			t.Errorf("tick %d: %q, want %q", tick, got, want)
		}
	}
}

func TestHugeCounts(t *testing.T) {
	s := scenario(t, "type a CPU=8 GPU=1; demand 100000000 CPU=1; demand 100000000 CPU=1 GPU=0.25; gang g STRICT_SPREAD 1000 GPU=0; demand 1e12")
	p := plan.Decide(s, plan.Options{Placements: true})
	if got := summary(p); got != "launch 25000000 a" || !p.GetPlacementsOmitted() || len(p.GetPlacements()) > 0 {
		t.Errorf("plan = %q with %d placements, want 25000000 nodes and none", got, len(p.GetPlacements()))
	}
}

func TestNothingIsEndedWithoutAConfig(t *testing.T) {
	for _, s := range []*apiv1.Snapshot{nil, {Nodes: []*apiv1.Node{nil, {Id: "n", NodeType: "a"}}, Gangs: []*apiv1.Gang{nil}, Demand: []*apiv1.Request{nil}}} {
		if got := summary(plan.Decide(s, plan.Options{Placements: true, Explain: true})); got != "" {
			t.Errorf("plan = %q, want none", got)
		}
	}
}

func TestADriftedNodeWhoseTurnWasCalledOffGoesLast(t *testing.T) {
	s := scenario(t, `type a CPU=4; config | replace_drifted:WITHIN_BUDGET;
		node back a CPU=1 | drifted:true instance:{joined_at:{seconds:1} state_since:{seconds:9}};
		node next a CPU=3 | drifted:true instance:{joined_at:{seconds:2} state_since:{seconds:2}}`)
	if ends := plan.Decide(s, plan.Options{}).GetTerminate(); len(ends) != 1 || ends[0].GetId() != "next" {
		t.Errorf("the plan ends %v, want only next", ends)
	}
}
