//go:build e2e

package observe

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/test/internal/harness"
)

func TestWhatHappenedOutlivesAKill(t *testing.T) {
	s := newStack(t, smallCluster, strings.Replace(soldOut, "count: 3", "count: 3, duration: 1s", 1)).up()
	s.await("status", "2 active workers, 0 pending", "6.00 of it idle")
	follower := harness.Start(t, "events --follow", harness.Tickscale(t, s.command("events", "--follow")...))
	node := s.running()[0]
	id, machine := node.GetId(), node.GetInstance().GetMachineId()
	s.run("protect", id)
	s.await("events "+machine, id+" was protected by an operator")
	whileProtected := time.Now().UTC().Format(time.RFC3339Nano)
	s.run("unprotect", id)
	s.run("retire", id)
	told := s.await("events "+id, "was retired by an operator", "is TERMINATED")
	if !regexp.MustCompile(`(?s)launch 2 gpu.*QUEUED, 3.00 an hour.*REQUESTED.*ALLOCATED.*RUNNING.*STOPPED.*TERMINATING.*TERMINATED: an operator`).MatchString(told) {
		t.Errorf("the node's life is told as:\n%s", told)
	}
	if err := containsAll(s.server.Output(), id+" was protected", id+" was retired", "unmet as INFEASIBLE"); err != nil {
		t.Errorf("the log: %v", err)
	}
	tick := regexp.MustCompile(`tick (\d+): launch 2 gpu`).FindStringSubmatch(told)[1]

	s.server.Kill()
	s.server = s.server.Again()
	if again := s.await("events "+machine, "nothing was recorded for"); !strings.HasPrefix(again, told) || strings.Count(again, "is TERMINATED") != 1 {
		t.Errorf("before the kill:\n%s\nafter it:\n%s", told, again)
	}
	s.await("explain --at "+whileProtected+" "+id, "PAST: ", "RUNNING) stays", "was protected by an operator")
	s.await("explain --tick "+tick, "planned now")
	s.await("cost --by type", "gpu ", "1 gap in which nothing was recorded")
	s.run("pause", "--reason", "after the kill")
	harness.Eventually(t, patience, "the follower", func() error { return containsAll(follower.Output(), "after the kill") })
	if count := strings.Count(follower.Output(), id+" was retired"); count != 1 {
		t.Errorf("the follower told of the retirement %d times", count)
	}
	for _, command := range []string{"cost --by team", "cost --since 7", "events --since 1h --until 2h", "explain --at 2001-01-01", "explain --at 2999-01-01"} {
		if result := s.try(strings.Fields(command)...); result.Status != 2 {
			t.Errorf("%s: %+v, want exit status 2", command, result)
		}
	}
}

const twoPrices = `
cluster_name: trial
available_node_types:
  spot: {resources: {CPU: 4}, price_per_hour: 1000, max_workers: 9}
  dear: {resources: {CPU: 4}, price_per_hour: 3000, max_workers: 9}
`

// The test plays a framework whose own autoscaler buys the dear type.
func TestADryRunMakesItsCase(t *testing.T) {
	s := newStack(t, twoPrices, "work: []").up("--dry-run")
	reporter := report(t, s.address)
	update := func(nodes []*apiv1.ReportedNode, demand ...*apiv1.Request) {
		if err := reporter.Update(client.View{Nodes: &client.Nodes{List: nodes}, Demand: &apiv1.DemandSection{Demand: demand}}); err != nil {
			t.Fatal(err)
		}
	}
	node := func(name, team string, cpus float64) *apiv1.ReportedNode {
		needs, owner := map[string]float64{"CPU": cpus}, &apiv1.Owner{JobName: "job-" + name, Metadata: map[string]string{"team": team}}
		return &apiv1.ReportedNode{
			Id: "a-long-name-that-all-nodes-share-" + name, NodeType: "dear", Used: needs,
			Work: []*apiv1.Work{{Id: name, Name: "fit-" + name, Resources: needs, Owner: owner}},
		}
	}
	update(nil, &apiv1.Request{Resources: map[string]float64{"CPU": 3}, Count: new(int64(2))})
	s.await("events", "not applied (dry run): would launch 2 spot")
	update([]*apiv1.ReportedNode{node("one", "=vision", 3), node("two", "speech", 3)})
	const difference = "the other autoscaler bought 2 dear at 6000.00 an hour, where tickscale wanted 2 spot at 2000.00 an hour"
	s.await("events", difference)

	var cost struct {
		Total float64
		Rows  []struct {
			Name string
			Cost float64
		}
	}
	if err := json.Unmarshal([]byte(s.run("cost", "--by", "metadata:team", "-o", "json")), &cost); err != nil {
		t.Fatal(err)
	}
	shares := map[string]float64{}
	for _, row := range cost.Rows {
		shares[row.Name] = math.Round(1000*row.Cost/cost.Total) / 10
	}
	if got, want := fmt.Sprint(shares), "map[=vision:37.5 booting:0 idle:0 speech:37.5 stranded:25 unattributed:0]"; got != want {
		t.Errorf("the shares are %s, want %s", got, want)
	}
	s.await("cost --by metadata:team -o csv", "\n'=vision,")
	week := harness.WriteFile(t, "week.csv", s.run("workload"))
	if err := containsAll(harness.Run(t, harness.Tickscale(t, "simulate", "--config", s.config, "--workload", week)), "2 pieces of work", "spot"); err != nil {
		t.Error(err)
	}
	var compared struct {
		Recorded struct{ Cost float64 }
		Without  struct{ Cost float64 } `json:"without_consolidation"`
	}
	if err := json.Unmarshal([]byte(s.run("compare", "-o", "json")), &compared); err != nil || compared.Without.Cost <= 0 || compared.Without.Cost >= compared.Recorded.Cost {
		t.Errorf("the spot type should cost less: %+v, %v", compared, err)
	}
	t.Log(s.await("compare", difference, "with consolidation", "The estimate assumes"))

	b := openBrowser(t, "http://"+s.http+"/")
	b.awaitText("#decisions", "not applied (dry run): launch 2 spot")
	b.awaitText("#events", difference, " UTC")
	b.awaitText("#cost", "dear", "job-one", "stranded")
	b.do(chromedp.Click(chromedp.CSS("#owner button:last-child")))
	b.awaitText("#cost-owners", "=vision", "speech")
	b.await(`[...document.querySelectorAll("#cost-days .work")].some((bar) => bar.offsetHeight > 0)`, true)
	b.await(`[...document.querySelectorAll("#demand-chart text")].filter((label) => label.textContent.endsWith(" UTC")).length`, 3.0)
	b.await(`[...document.querySelectorAll(".tile .name :last-child")].map((end) =>
		end.getBoundingClientRect().right <= end.closest(".tile").getBoundingClientRect().right && end.textContent).join()`, "-share-one,-share-two")
	b.look("history")

	// A tile keeps the focus while its load changes, and its dialog follows the node to its end.
	b.await(`(window.tile = document.querySelector("#nodes .tile"), tile.focus(), true)`, true)
	update([]*apiv1.ReportedNode{node("one", "=vision", 1), node("two", "speech", 3)})
	b.await(`tile.title.includes("CPU 25%") && document.activeElement === tile`, true)
	b.do(chromedp.Click(chromedp.CSS("#nodes .tile")))
	b.awaitText("#detail", "fit-one: 1 CPU, of job job-one")
	update([]*apiv1.ReportedNode{node("two", "speech", 3)})
	b.awaitText("#detail", "This node is gone")
	s.await("explain a-long-name-that-all-nodes-share-one", "is gone: the framework no longer lists it", "is RUNNING, 3000.00 an hour")
	b.do(chromedp.Click(chromedp.CSS("#detail-close")), chromedp.SendKeys(chromedp.CSS("#filter"), "draining"))
	b.await(`document.querySelector("#nodes").dataset.empty`, "No node matches “draining”.")
	b.await(`(scrollTo(0, 9999), scrollY > 0 && document.querySelector("#banners").getBoundingClientRect().top >= 0)`, true)
}
