//go:build e2e

package observe

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/test/internal/harness"
)

const markup = `<img src=x onerror="window.injected=1">`

// report runs a reporter beside the simulator until the test ends.
func report(t *testing.T, address string, options ...client.Option) *client.Reporter {
	c, err := client.Dial(address, options...)
	if err != nil {
		t.Fatal(err)
	}
	reporter := c.NewReporter("test", client.ReporterOptions{})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = reporter.Run(ctx) }) // it returns nil
	t.Cleanup(func() {
		cancel()
		running.Wait()
		_ = c.Close()
	})
	return reporter
}

// reportMarkup adds a node, its work, a request and a warning in which every name is markup.
func reportMarkup(t *testing.T, address, token string) {
	reporter := report(t, address, client.WithToken(token))
	reporter.SetWarnings(&apiv1.Warning{Code: "test", Message: markup})
	err := reporter.Update(client.View{
		Nodes: &client.Nodes{List: []*apiv1.ReportedNode{{
			Id: markup, NodeType: markup, Labels: map[string]string{"owner": markup},
			Total: map[string]float64{"GPU": 3, markup: 1}, Used: map[string]float64{"GPU": 1.5},
			Devices: []*apiv1.Devices{{Resource: "GPU", Used: []float64{0.6, 0, 0.9}}},
			Work:    []*apiv1.Work{{Id: "w", Name: markup}},
		}}},
		Demand: &apiv1.DemandSection{Demand: []*apiv1.Request{{Id: markup, Resources: map[string]float64{markup: 2}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestThePageBehindAToken(t *testing.T) {
	tokens := t.TempDir()
	harness.Run(t, harness.Tickscale(t, "tokens", tokens))
	token := func(role string) string {
		data, err := os.ReadFile(filepath.Join(tokens, role+".token"))
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(data))
	}
	s := newStack(t, smallCluster, soldOut, "--token", token("report")).up("--access-file", filepath.Join(tokens, "access"))
	for _, path := range []string{"/", "/page/state", "/metrics"} {
		if code, _, err := get("http://" + s.http + path); code != http.StatusUnauthorized {
			t.Errorf("%s without a token: %d, %v", path, code, err)
		}
	}

	b := openBrowser(t, "http://anyone:"+token("read")+"@"+s.http+"/")
	b.awaitCount("#nodes .tile.busy i", 4)
	b.awaitText("#figures", "75%", "6.00")
	b.awaitText("#types", "after STOCK_OUT")
	b.awaitText("#waiting", "64 GPU", "1 INFEASIBLE")
	b.awaitText("#decisions", "launch 2 gpu\n")
	b.awaitText("#demand-legend", "in use3", "waiting64", "capacity4")
	b.awaitText("#price-legend", "used6.00")
	b.await(`document.querySelector("#demand-chart .area").getBBox().height > 0`, true)

	reportMarkup(t, s.address, token("report"))
	for _, part := range []string{"#nodes", "#waiting", "#warnings", "#resource", "#events"} {
		b.awaitText(part, markup)
	}
	b.look("small")
	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "owner="))
	b.await(`[...document.querySelectorAll("#nodes i")].map((bar) => bar.style.getPropertyValue("--share")).join()`, "60%,0%,90%")
	b.do(chromedp.Click(chromedp.CSS("#nodes .tile")))
	b.awaitText("#detail", "owner="+markup, markup+": no resources", "This node stays: ", "the free share of each GPU is 0.4, 1, 0.1")
	b.awaitCount("main img, dialog img", 0)
	b.await(`"injected" in window`, false)
	b.look("detail")
	b.do(chromedp.Click(chromedp.CSS("#detail-close")), chromedp.EmulateViewport(390, 1600))
	b.look("phone")
	b.await(`[...document.querySelectorAll("#types td")].every((cell) => cell.getBoundingClientRect().right <= innerWidth)`, true)
	b.await(`performance.getEntriesByType("resource").every((entry) => new URL(entry.name).host === location.host)`, true)
	if complaints := b.console(); len(complaints) > 0 {
		t.Errorf("the console has %q", complaints)
	}

	s.server.Kill()
	b.awaitText("#outage", "Out of date since 20", " UTC")
	b.look("outage")
	s.server.Again()
	b.await(`document.querySelector("#outage").hidden`, true)
}

func TestThePageAndStatusAtTwoThousandNodes(t *testing.T) {
	s := newStack(t, `
cluster_name: large
max_workers: 2000
available_node_types:
  cpu: {resources: {CPU: 64}, price_per_hour: 2}
  gpu: {resources: {CPU: 32, GPU: 8}, price_per_hour: 20}
`, `
work:
  - {at: 0s, resources: {CPU: 64}, count: 200}
  - {at: 0s, resources: {GPU: 7}, count: 1000}
  - {at: 0s, resources: {GPU: 5}, count: 800}
  - {at: 0s, resources: {GPU: 0.6}, count: 900}
`).up()
	if status := s.await("status", "2000 active workers", "No work waits"); strings.Count(status, "\n") > 23 {
		t.Errorf("status does not fit a terminal:\n%s", status)
	}
	b := openBrowser(t, "http://"+s.http+"/")
	b.awaitCount("#nodes .tile", 2000)
	b.awaitCount("#nodes .tile i", 1800*8)
	b.look("large")

	// A refresh leaves the tiles of unchanged nodes alone.
	b.await(`(window.tile = document.querySelector("#nodes .tile"), window.tick = document.querySelector("#live").innerText, true)`, true)
	b.await(`document.querySelector("#live").innerText !== tick && tile.isConnected`, true)
	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), s.running()[1999].GetId()))
	b.awaitCount("#nodes:not(.dense) .tile", 1)
}
