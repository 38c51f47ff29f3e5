package worksheet

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestSimulateReadsTheSheetAndNamesStayText(t *testing.T) {
	start := time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds int) *timestamppb.Timestamp {
		return timestamppb.New(start.Add(time.Duration(seconds) * time.Second))
	}
	sheet := New(period.Period{Since: start, Until: start.Add(time.Hour)})
	add := func(hash uint32, work *apiv1.Work, arrived, started, ended int) {
		sheet.Add(&apiv1.Run{Work: work, NodeId: "n", IdHash: hash, ArrivedAt: at(arrived), StartedAt: at(started), EndedAt: at(ended)})
	}
	replica := &apiv1.Work{Pool: "@shop", Movable: true, Resources: map[string]float64{"GPU": 0.25, "memory": 1 << 30, "node:10.0.0.1": 0.001}}
	add(1, replica, -600, -500, 100) // a report left it out for a moment
	add(1, replica, 110, 110, 9000)
	task := &apiv1.Work{Name: `f,"g"`, Owner: &apiv1.Owner{JobName: "=1+1"}, Resources: map[string]float64{"CPU": 1.5, "disk": 1}, Selector: map[string]string{"rack": "007"}}
	add(2, task, 10, 40, 100)
	add(3, task, 10, 50, 110)
	bundle := &apiv1.Work{Kind: apiv1.Work_BUNDLE, Gang: "g", GangStrategy: apiv1.Gang_STRICT_SPREAD, Resources: map[string]float64{"CPU": 2}}
	add(4, bundle, 200, 250, 400)
	add(5, bundle, 201, 250, 402)
	add(6, &apiv1.Work{Kind: apiv1.Work_DRIVER}, 0, 0, 10)

	var out strings.Builder
	if err := sheet.Write(&out); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(`name,arrival,duration,count,gang,service,restartable,cpu,gpu,memory,resource:disk,label:rack
'@shop,2030-03-01T00:00:00Z,3600s,1,,'@shop,true,,0.25,1073741824B,,
"'=1+1/f,""g""",2030-03-01T00:00:10Z,60s,2,,,false,1.5,,,1,in(007)
bundle,2030-03-01T00:03:20Z,152s,2,STRICT_SPREAD,,false,2,,,,
`, out.String()); diff != "" {
		t.Error(diff)
	}
	read, err := workload.Parse("sheet", []byte(out.String()), nil)
	if err != nil {
		t.Fatal(err)
	}
	if jobs := read.Jobs; len(jobs) != 3 || jobs[0].Request.GetResources()["memory"] != 1<<30 || jobs[1].Arrival != 10*time.Second || jobs[2].Gang != apiv1.Gang_STRICT_SPREAD {
		t.Errorf("it is read as %v", jobs)
	}
	if diff := cmp.Diff([]time.Duration{30 * time.Second, 40 * time.Second, 49 * time.Second, 50 * time.Second}, sheet.Waits()); diff != "" {
		t.Error(diff)
	}
}
