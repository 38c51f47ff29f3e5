package metrics

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/history/archive"
	"github.com/tickscale/tickscale/internal/isolate"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// shared is a node that costs 1 a second. A job holds half of it.
const shared = `"config": {"node_types": {"a": {"resources": {"CPU": 4}, "price_per_hour": 3600}}},
"nodes": [{"id": "n", "node_type": "a", "used": {"CPU": 2},
	"work": [{"id": "w", "name": "fit", "resources": {"CPU": 2}, "owner": {"job": "train", "metadata": {"team": "vision"}}}]}]`

// expectCost allows for the seconds before the first snapshot.
func (s *stage) expectCost(seconds float64, warning string) {
	s.t.Helper()
	report, err := s.history.GetCost(s.t.Context(), &apiv1.GetCostRequest{})
	if err != nil || math.Abs(report.GetTotal()-seconds) > 2 || !strings.Contains(report.GetWarning(), warning) || warning == "" && report.GetWarning() != "" {
		s.t.Errorf("got %v, %v; want a total of %v and the warning %q", report, err, seconds, warning)
	}
}

func TestTheCountersAndThePageHaveTheHistorysSums(t *testing.T) {
	onStageWith(t, HistoryOptions{CostKeys: []string{"team"}}, func(t *testing.T, s *stage) {
		s.show(parse(t, shared))
		s.pass(time.Minute)
		report, err := s.history.GetCost(t.Context(), &apiv1.GetCostRequest{})
		if err != nil || report.GetTotal() < 60 {
			t.Fatal(report, err)
		}
		scraped := s.scrape()
		for _, series := range []string{
			`tickscale_cost_total{node_type="a",use="work"}`, `tickscale_cost_total{node_type="a",use="stranded"}`,
			`tickscale_work_cost_total{by="job",owner="train"}`, `tickscale_work_cost_total{by="metadata:team",owner="vision"}`,
		} {
			if math.Abs(scraped[series]-report.GetTotal()/2) > 1e-6 {
				t.Errorf("%s = %v, want half of %v", series, scraped[series], report.GetTotal())
			}
		}
		s.show(parse(t, `"config": {"node_types": {"a": {}}}`))
		s.pass(storeEvery)
		for path, want := range map[string]string{
			"/page/cost?days=7&by=metadata:team": fmt.Sprintf(`{"name":"vision","cost":"%.0f`, math.Floor(report.GetTotal()/20)),
			"/page/events?nodes=yes":             "n (a) is RUNNING", "/page/node?id=n": "is gone: the framework no longer lists it",
			"/page/cost?days=1000": "give days",
		} {
			if body := s.get(path).Body.String(); !strings.Contains(body, want) {
				t.Errorf("%s lacks %s: %s", path, want, body)
			}
		}
	})
}

func TestTheOwnersInTheMetricsAreBounded(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		snapshot := parse(t, shared)
		for i := range 3 * mostOwners {
			piece := &apiv1.Work{Id: fmt.Sprint(i), Resources: map[string]float64{"CPU": 0.001}, Owner: &apiv1.Owner{Job: fmt.Sprint(i)}}
			snapshot.Nodes[0].Work = append(snapshot.Nodes[0].Work, piece)
		}
		s.show(snapshot)
		var count int
		var sum float64
		scraped := s.scrape()
		for series, value := range scraped {
			if strings.HasPrefix(series, "tickscale_work_cost_total") {
				count, sum = count+1, sum+value
			}
		}
		if work := scraped[`tickscale_cost_total{node_type="a",use="work"}`]; count != mostOwners+1 || work == 0 || math.Abs(sum-work) > 1e-6 {
			t.Errorf("%d series add up to %v, and all work cost %v", count, sum, work)
		}
	})
}

// A limit on the size of files fails writes as a full disk does, and needs no privilege.
func TestAFullDiskLosesNoCost(t *testing.T) { isolate.Run(t, aFullDiskLosesNoCost) }

func aFullDiskLosesNoCost(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	allow := func(size uint64) {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}); err != nil {
			t.Fatal(err)
		}
	}
	onStageWith(t, HistoryOptions{Dir: t.TempDir()}, func(t *testing.T, s *stage) {
		s.show(parse(t, shared))
		s.expectCost(3, "")
		allow(1024)
		s.pass(2 * time.Minute)
		s.expectCost(3, "cannot be written")
		s.expect(map[string]float64{"tickscale_history_failing": 1, "tickscale_cluster_price_per_hour": 3600})
		allow(limit.Cur)
		s.expectCost(123, "")
	})
}

func TestAFolderThatCannotBeUsedIsTriedAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(dir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	onStageWith(t, HistoryOptions{Dir: dir}, func(t *testing.T, s *stage) {
		s.show(parse(t, shared))
		if _, err := s.history.GetCost(t.Context(), &apiv1.GetCostRequest{}); grpcstatus.Code(err) != codes.FailedPrecondition {
			t.Errorf("GetCost: %v", err)
		}
		if warnings := s.state("").Warnings; len(warnings) != 1 || !strings.Contains(warnings[0].Title, "cannot be opened") {
			t.Errorf("the page warns of %v", warnings)
		}
		if err := os.Remove(dir); err != nil {
			t.Fatal(err)
		}
		s.pass(time.Minute)
		s.expectCost(63, "")
	})
}

func TestADryRunKeepsOutOfADefaultFolder(t *testing.T) {
	dir := t.TempDir()
	onStageWith(t, HistoryOptions{Dir: dir, NotInDryRun: true}, func(t *testing.T, s *stage) {
		s.show(parse(t, shared+`, "dry_run": true`))
		s.expectCost(3, "")
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Errorf("the dry run wrote %v", files)
		}
		s.show(parse(t, shared))
		s.pass(storeEvery)
		if _, err := os.Stat(filepath.Join(dir, archive.FileName)); err != nil {
			t.Errorf("after the dry run: %v", err)
		}
	})
}

func TestTheLegendOfTheLongRangeIsThePresent(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.show(parse(t, shared))
		s.show(parse(t, `"config": {}`))
		if chart := s.state("range=long").History; chart.Samples[len(chart.Samples)-1].Price != 3600 || chart.Latest.Price != 0 {
			t.Errorf("the chart is %+v", chart)
		}
	})
}
