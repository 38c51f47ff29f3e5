package archive

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/record"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const nodePrice = 3.0

// fill records a cluster of a constant size, in steps of a minute. A node lives 4 hours on average, and runs 8 pieces of
// half an hour each. There are half as many jobs as nodes, of 3 hours each, in 12 teams. Each new node is a decision.
func fill(t testing.TB, a *Archive, size int, span time.Duration) {
	if file, ok := a.table.(*fileTable); ok {
		file.db.NoSync = true
	}
	random := rand.New(rand.NewPCG(3, 4))
	id := func() string { return fmt.Sprintf("%016x", random.Uint64()) }
	newOwner := func() *apiv1.Owner {
		name := "raysubmit_" + id()
		return &apiv1.Owner{Job: id()[:8], JobName: name, Metadata: map[string]string{"job_submission_id": name, "team": fmt.Sprint("team-", random.IntN(12))}}
	}
	owners := make([]*apiv1.Owner, max(1, size/2))
	for i := range owners {
		owners[i] = newOwner()
	}
	needs := map[string]float64{"CPU": 3, "memory": 8 << 30}
	newPiece := func(now time.Time) *apiv1.Work {
		started := timestamppb.New(now.Add(-time.Duration(random.Int64N(int64(time.Minute)))))
		return &apiv1.Work{Id: id() + id(), Name: fmt.Sprint("step_", random.IntN(20)), Resources: needs, StartedAt: started, Owner: owners[random.IntN(len(owners))]}
	}
	config := &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{}}
	for i := range 4 {
		config.NodeTypes[fmt.Sprint("type", i)] = &apiv1.NodeType{Resources: map[string]float64{"CPU": 32, "memory": 128 << 30}, PricePerHour: new(nodePrice)}
	}
	recorder := record.New(record.Options{LongestStep: time.Minute, BillStep: time.Minute})
	snapshot := &apiv1.Snapshot{Config: config, Nodes: make([]*apiv1.Node, size)}
	for now := start; !now.After(start.Add(span)); now = now.Add(time.Minute) {
		snapshot = shallow.Copy(snapshot)
		snapshot.Tick, snapshot.Time, snapshot.Nodes = snapshot.GetTick()+1, timestamppb.New(now), slices.Clone(snapshot.GetNodes())
		for i := range owners {
			if random.IntN(180) == 0 {
				owners[i] = newOwner()
			}
		}
		plan := &apiv1.Plan{}
		for i, node := range snapshot.GetNodes() {
			if node == nil || random.IntN(240) == 0 {
				nodeType := fmt.Sprint("type", random.IntN(4))
				node = &apiv1.Node{
					Id: nodeType + "-" + id()[:8], NodeType: nodeType, FrameworkId: id() + id() + id(), Used: map[string]float64{"CPU": 24, "memory": 64 << 30},
					Instance: &apiv1.Instance{
						MachineId: "i-" + id(), CreatedAt: snapshot.GetTime(), StateSince: snapshot.GetTime(), DecisionTick: snapshot.GetTick() - 1,
						Passed: []apiv1.Node_State{apiv1.Node_QUEUED, apiv1.Node_REQUESTED, apiv1.Node_ALLOCATED}, Reason: "for 8 requests of 3 CPU",
					},
				}
				for range 8 {
					node.Work = append(node.Work, newPiece(now))
				}
				plan.Launch = append(plan.Launch, &apiv1.Launch{NodeType: nodeType, Count: new(int64(1)), Reason: "for 8 requests of 3 CPU"})
			} else if piece := random.IntN(30); piece < 8 {
				node = &apiv1.Node{
					Id: node.GetId(), NodeType: node.GetNodeType(), FrameworkId: node.GetFrameworkId(), Used: node.GetUsed(),
					Instance: node.GetInstance(), Work: slices.Clone(node.GetWork()),
				}
				node.Work[piece] = newPiece(now)
			}
			snapshot.Nodes[i] = node
		}
		snapshot.LastDecision = &apiv1.Decision{Tick: snapshot.GetTick() - 1, Time: snapshot.GetTime(), Plan: plan}
		if len(plan.GetLaunch()) > 0 {
			snapshot.RecentDecisions = []*apiv1.Decision{snapshot.GetLastDecision()}
		}
		recorder.Observe(snapshot)
		if now.Minute()%20 == 0 {
			batch := recorder.Take()
			// Most of the time would go into snapshots that are thinned away before the end.
			if start.Add(span).Sub(now) > 4*24*time.Hour {
				batch.Snapshots, batch.Bookmark = batch.Snapshots[:min(1, now.Minute()/40)], nil
			}
			must(t, a.Append(batch))
		}
	}
}

// BenchmarkNinetyDays fails if 90 days of 200 nodes outgrow the default size or lose a sum, or if a week's report takes
// more than a fifth of the time of a report on all of them.
func BenchmarkNinetyDays(b *testing.B) {
	const nodes, day = 200, 24 * time.Hour
	dir := b.TempDir()
	a := open(b, dir, Limits{})
	defer a.Close()
	fill(b, a, nodes, 90*day)
	info, err := os.Stat(filepath.Join(dir, FileName))
	must(b, err)
	work, err := a.WorkRecorded()
	must(b, err)
	fastest := func(window period.Period) (best time.Duration) {
		for try := range 3 {
			began := time.Now()
			total := cost(b, a, window, bill.ByMetadata("team")).GetTotal()
			if took := time.Since(began); try == 0 || took < best {
				best = took
			}
			if want := nodes * nodePrice * window.Length().Hours(); math.Abs(total/want-1) > 1e-9 {
				b.Fatalf("the total is %v, want %v", total, want)
			}
		}
		return best
	}
	end := start.Add(90 * day)
	var week, all time.Duration
	for b.Loop() {
		week, all = fastest(period.Period{Since: end.Add(-7*day - 30*time.Minute), Until: end}), fastest(period.Period{Since: start, Until: end})
	}
	b.ReportMetric(float64(info.Size())/(1<<20), "file-MiB")
	b.ReportMetric(float64(a.sizes[hourBills])/(1<<20), "sums-MiB")
	b.ReportMetric(work.Length().Hours()/24, "days-of-work")
	for name, k := range map[string]kind{"days-of-events": eventLog, "days-of-snapshots": allSnapshots} {
		first, _ := a.first(k, period.All)
		b.ReportMetric(end.Sub(first).Hours()/24, name)
	}
	b.ReportMetric(week.Seconds(), "week-s")
	b.ReportMetric(float64(week)/float64(all), "week/all")
	if info.Size() > DefaultSize || 5*week > all {
		b.Errorf("the file has %d bytes; a week takes %v, and all of it %v", info.Size(), week, all)
	}
}
