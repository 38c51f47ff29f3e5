package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// withWork reads a scenario in which each busy node that lists no work runs one movable piece, as large as its usage.
func withWork(t testing.TB, text string) *apiv1.Snapshot {
	s := scenario(t, "config | consolidation{mode:MOVE}; snapshot | time{seconds:86400}; "+text)
	for _, node := range s.GetNodes() {
		if len(node.GetWork()) == 0 && len(node.GetUsed()) > 0 {
			node.Work = []*apiv1.Work{{Id: "w", Resources: node.GetUsed(), Movable: true}}
		}
	}
	return s
}

func TestWorkIsMovedOnlyWhereThatPaysAndIsSafe(t *testing.T) {
	const (
		a          = "type a CPU=4 | price_per_hour:1; "
		two        = a + "node x a CPU=1; node y a CPU=2"
		full       = "; node y a CPU=2 | protected:true"
		large      = "type big CPU=16 | price_per_hour:4; node x big CPU=3"
		cpu1       = "resources{key:'CPU' value:1}"
		waiting    = " | instance{move{id:'m' role:WAITING}}"
		replacing  = "; node r a | instance{move{id:'m' role:REPLACEMENT}} "
		spread     = " | work{id:'w' gang:'g' gang_strategy:STRICT_SPREAD movable:true " + cpu1 + "}"
		spotIsBack = "type spot CPU=4 | price_per_hour:0.4; node x a CPU=4"
	)
	for _, tc := range []situation{
		{"onto room that exists", two, "end x CONSOLIDATED", "the work on x fits on other nodes, which saves 1/h"},
		{"three become one", a + "node x a CPU=1; node y a CPU=1; node z a CPU=1", "end x CONSOLIDATED; end z CONSOLIDATED", ""},
		{"a smaller node is launched first", a + large, "launch 1 a", "as a replacement"},
		{"and the large one drained once that has joined", a + large + waiting + replacing, "end x CONSOLIDATED", ""},
		{"but not while it boots", a + large + waiting + replacing + "state:ALLOCATED", "", "once its replacements have joined"},
		{"a queued replacement is not withdrawn", a + large + waiting + replacing + "state:QUEUED", "", ""},
		{"new work that takes the room drops the move", a + large + waiting + "; node r a CPU=2 | instance{move{id:'m' role:REPLACEMENT}}", "", "no longer pays"},
		{"a replacement that is left over goes at once", a + "node r a | instance{move{role:LEFT_OVER}}", "end r IDLE", "got no work"},
		{"two half nodes become one of another type", "type a CPU=4 | price_per_hour:1 max_workers:2; type b CPU=6 | price_per_hour:1.2; node x a CPU=3; node y a CPU=3", "launch 1 b", ""},
		{"back to spot", a + spotIsBack, "launch 1 spot", ""},
		{"but not just after it has failed", a + spotIsBack + "; snapshot | availability{key:'spot' value:0.2}", "", "no less anywhere else"},
		{"nor off a type of higher priority", "type a CPU=4 | price_per_hour:1 priority:1; " + spotIsBack, "", ""},
		{"a small saving does not pay", a + "type b CPU=4 | price_per_hour:0.97; node x a CPU=4", "", "would save only 0.03/h"},
		{"nor any within a short payback", a + large + "; config | consolidation{payback{seconds:60}}", "", "too little to pay"},
		{"an idle node that would be woken counts", a + "type big CPU=16 | price_per_hour:4; node i big; node x a CPU=1" + full, "", "no less anywhere else"},
		{"advice moves nothing", two + "; config | consolidation{mode:ADVISE}", "", "set consolidation.mode to move"},
		{"unmovable work", a + "node x a CPU=1 | work{id:'w' name:'trainer' " + cpu1 + "}" + full, "", "trainer"},
		{"an only replica", a + "node x a CPU=1 | work{id:'w' movable:true disruptive:true " + cpu1 + "}" + full, "", "would interrupt"},
		{"unlisted work", a + "node x a CPU=2 | work{id:'w' movable:true " + cpu1 + "}" + full, "", "not listed"},
		{"stored objects", a + "node x a CPU=1 object_store_memory=5" + full, "", "stores objects"},
		{"young work", a + "node x a CPU=1 | work{id:'w' movable:true started_at{seconds:86300} " + cpu1 + "}" + full, "", "from 00:01:20"},
		{"waste that is new", a + "node x a CPU=1 | work_since{seconds:86300}" + full, "", "changed lately"},
		{"a selector", "type a CPU=4 @z=a; type b CPU=4; node y b CPU=1 | protected:true; node x a CPU=1 | work{id:'w' movable:true selector{key:'z' value:'a'} " + cpu1 + "}", "", ""},
		{"a gang with a protected node", a + "node x a CPU=1 | work{id:'w' gang:'g' movable:true " + cpu1 + "}; node y a CPU=1 | protected:true work{id:'w' gang:'g' movable:true " + cpu1 + "}", "", "shares a gang with y"},
		{"a spread gang needs two nodes, as before", a + "node x a CPU=1" + spread + "; node z a CPU=1" + spread + full, "launch 1 a", "fits on 1 new"},
		{"and buys none if it has them", a + "node x a CPU=1" + spread + "; node z a CPU=1" + spread + full + "; node v a CPU=2 | protected:true", "end x CONSOLIDATED; end z CONSOLIDATED", ""},
		{"min_workers", "type a CPU=4 | min_workers:2; node x a CPU=1; node y a CPU=2", "", "min_workers needs"},
		{"headroom", two + "; headroom 2 CPU=2", "", ""},
		{"waiting work has the room first", two + "; demand 2 CPU=2", "", ""},
		{"a launch is never delayed", two + "; demand 1 CPU=4", "launch 1 a", ""},
		{"the price cap", a + large + "; config | max_price_per_hour:4.5", "", ""},
		{"max_workers", a + large + "; config | max_workers:1", "", ""},
		{"the disruption budget", two + "; config | max_busy_draining:0", "", "until fewer nodes"},
		{"a window", two + "; config | consolidation{windows{cron:'0 3 * * *' duration{seconds:3600}}}", "", "next_at"},
		{"a pause", two + "; snapshot | consolidating{paused_until{seconds:90000}}", "", "paused"},
		{"much has been moved lately", two + "; snapshot | consolidating{moved:5 moved_at{seconds:86400}}", "", "too little"},
		{"a tie goes to small nodes", "type a CPU=4; type b CPU=8; demand 2 CPU=4", "launch 2 a", ""},
		{"a large GPU node does not idle for long", "type g GPU=1; type h GPU=8; node n h | idle_seconds:40; node m g | idle_seconds:40", "end n IDLE", ""},
		{"unless warm nodes are wanted", "type g GPU=1; type h GPU=8; node n h | idle_seconds:40; config | idle_timeout{seconds:600}", "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := plan.Decide(withWork(t, tc.given), plan.Options{Explain: true})
			if got := summary(p); got != tc.want {
				t.Errorf("plan = %q, want %q", got, tc.want)
			}
			if text := prototext.Format(p); !strings.Contains(text, tc.says) {
				t.Errorf("the plan does not say %q:\n%s", tc.says, text)
			}
		})
	}
}

func TestALedgersSnapshotIsSearchedOnlyWhenThatIsDue(t *testing.T) {
	s := withWork(t, "type a CPU=4; node x a CPU=1; node y a CPU=2; snapshot | ledger_id:'l' consolidating{search_at{seconds:86401}}")
	if p := plan.Decide(s, plan.Options{}); p.GetReview() != nil {
		t.Errorf("it was searched early: %v", p)
	}
	if s.Time = timestamppb.New(plan.NextChange(s)); summary(plan.Decide(s, plan.Options{})) != "end x CONSOLIDATED" {
		t.Errorf("it was not searched at %v", s.GetTime().AsTime())
	}
}

// BenchmarkSearchForMoves reports how many times as long a plan with a search takes on ten times the nodes.
func BenchmarkSearchForMoves(b *testing.B) {
	var took [2]time.Duration
	for b.Loop() {
		for i, nodes := range []int{1000, 10_000} {
			s := withWork(b, "type big CPU=64 memory=256; type small CPU=8 memory=32")
			for n := range nodes {
				node := &apiv1.Node{Id: fmt.Sprint("n", n), NodeType: "big", Used: map[string]float64{}}
				for w := range 1 + n%7 {
					needs := map[string]float64{"CPU": float64(1 + (n+w)%8), "memory": float64(4 + (n*31+w)%29)}
					node.Work = append(node.Work, &apiv1.Work{Id: fmt.Sprint(w), Resources: needs, Movable: true})
					node.Used["CPU"], node.Used["memory"] = node.Used["CPU"]+needs["CPU"], node.Used["memory"]+needs["memory"]
				}
				s.Nodes = append(s.Nodes, node)
			}
			start := time.Now()
			if p := plan.Decide(s, plan.Options{}); len(p.GetTerminate()) == 0 {
				b.Fatal("nothing is moved")
			}
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(took[1].Milliseconds())/float64(b.N), "ms-at-10000")
	if b.ReportMetric(float64(took[1])/float64(took[0]), "times"); took[1] > 10*took[0] {
		b.Errorf("10,000 nodes take %v, and 1,000 %v", took[1], took[0])
	}
}
