//go:build e2e

package observe

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
)

func TestPromtoolAcceptsTheConfigAndTheRules(t *testing.T) {
	harness.Run(t, harness.Command(nil, "promtool", "check", "config", harness.Root(t, "deploy/prometheus/prometheus.yml")))
	harness.Run(t, harness.Command(nil, "promtool", "test", "rules", harness.Root(t, "deploy/prometheus/alerts_test.yml")))
	tests := read(t, "deploy/prometheus/alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/prometheus/alerts.yml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n") {
			t.Errorf("no test has %s fire", alert[1])
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(harness.Root(t, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type prometheus struct {
	t       *testing.T
	address string
}

// startPrometheus runs the shipped config, with the compose file's addresses replaced and shorter intervals.
func startPrometheus(t *testing.T, addresses []string) prometheus {
	replacer := strings.NewReplacer(append(addresses,
		"interval: 5s", "interval: 500ms", "interval: 15s", "interval: 500ms", "alerts.yml", harness.Root(t, "deploy/prometheus/alerts.yml"))...)
	config := harness.WriteFile(t, "prometheus.yml", replacer.Replace(read(t, "deploy/prometheus/prometheus.yml")))
	p := prometheus{t, harness.FreeAddress(t)}
	harness.Start(t, "prometheus", harness.Command(nil, "prometheus",
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", p.address)).AwaitPort(p.address)
	return p
}

func (p prometheus) api(path string, data any) error {
	code, body, err := get("http://" + p.address + "/api/v1/" + path)
	if err != nil {
		return err
	}
	if code != 200 {
		return fmt.Errorf("status %d: %s", code, body)
	}
	return json.Unmarshal([]byte(body), &struct{ Data any }{data})
}

// await waits until a query has a result that is a number.
func (p prometheus) await(query string) {
	p.t.Helper()
	harness.Eventually(p.t, patience, query, func() error {
		var data struct{ Result []struct{ Value [2]any } }
		if err := p.api("query?query="+url.QueryEscape(query), &data); err != nil {
			return err
		}
		if len(data.Result) == 0 || data.Result[0].Value[1] == "NaN" {
			return fmt.Errorf("the result is %v", data.Result)
		}
		return nil
	})
}

func (p prometheus) awaitAlert(name, labels string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`ALERTS{alertname=%q,job="tickscale",%s}`, name, labels))
}

func TestPrometheusScrapesTheServices(t *testing.T) {
	s := newStack(t, smallCluster, soldOut)
	var addresses []string
	serve := func(name string, flags ...string) *harness.Process {
		http := harness.FreeAddress(t)
		addresses = append(addresses, name+":7421", http)
		return harness.Start(t, name, harness.Tickscale(t, append([]string{"serve", name, "--http", http}, flags...)...))
	}
	client := func(flags ...string) []string { return s.command(append(flags, "--listen", harness.FreeAddress(t))...) }
	stateManager := serve("state-manager", "--listen", s.address, "--data-dir", t.TempDir())
	stateManager.AwaitPort(s.address)
	s.await("pause", "paused") // so that Prometheus sees the counters rise
	serve("scheduler", client()...)
	serve("instance-manager", client("--config", s.config)...)
	serve("metrics", client("--data-dir", t.TempDir())...)
	p := startPrometheus(t, addresses)
	p.await("sum(up) == 4")
	p.await(`autoscaler_active_nodes{NodeType="gpu"} == 0`)
	p.awaitAlert("TickscalePausedForLong", "")

	s.run("resume")
	for _, query := range []string{
		`autoscaler_active_nodes{NodeType="gpu"} == 2`, `ray_cluster_active_nodes{node_type="cpu"} == 0`,
		`autoscaler_cluster_resources{resource="GPU"} == 4`, `tickscale_resource_used{resource="GPU"} == 3`,
		`sum(tickscale_price_per_hour{usage="used"}) == 6`, `tickscale_launches_total{node_type="gpu"} == 2`,
		`tickscale_failures_total{node_type="gpu-spot",class="STOCK_OUT"} > 0`, `tickscale_demand_to_join_seconds_count == 2`,
		`grpc_server_handled_total{job="tickscale-services",grpc_method="Commit"} > 0`, `process_resident_memory_bytes{job="tickscale"}`,
	} {
		p.await(query)
	}
	p.awaitAlert("TickscaleTypeResting", `node_type="gpu-spot"`)
	p.awaitAlert("TickscaleDemandUnmet", `cause="INFEASIBLE"`)
	p.await(`tickscale:cluster{cluster_name="research"}`)
	p.await(`tickscale_cost_total{node_type="gpu",use="stranded"} > 0`)
	p.runDashboard()
	p.checkRules()

	if err := os.WriteFile(s.config, []byte("max_workers: [broken"), 0o600); err != nil {
		t.Fatal(err)
	}
	p.awaitAlert("TickscaleConfigRejected", "")

	stateManager.Kill()
	p.awaitAlert("TickscaleSnapshotOld", "")
	p.await("absent(autoscaler_active_nodes) and absent(tickscale_instances) and on() tickscale_snapshot_tick > 0")
}

// runDashboard wants data from each query, since a misspelt name is no error in Prometheus.
func (p prometheus) runDashboard() {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	text := strings.NewReplacer("$job", "tickscale", "$cluster", "research", "$target", ".+", "$resource", "GPU").Replace(read(p.t, "deploy/grafana/dashboards/tickscale.json"))
	if err := json.Unmarshal([]byte(text), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		p.t.Fatalf("%d panels, %v", len(dashboard.Panels), err)
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			// Grafana's label_values, as the series that have that label.
			p.await(regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variable.Query, "$1 unless on($2) vector(1)"))
		}
	}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			p.t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			p.await(target.Expr)
		}
	}
}

// checkRules wants each rule to have been evaluated without an error, on metrics that exist.
func (p prometheus) checkRules() {
	var data struct {
		Groups []struct {
			Rules []struct{ Name, Query, Health, LastError string }
		}
	}
	if err := p.api("rules", &data); err != nil || len(data.Groups) != 1 {
		p.t.Fatalf("rules: %v, %v", data, err)
	}
	for _, rule := range data.Groups[0].Rules {
		if rule.Health != "ok" {
			p.t.Errorf("%s is %s: %s", rule.Name, rule.Health, rule.LastError)
		}
		for _, metric := range regexp.MustCompile(`tickscale_\w+`).FindAllString(rule.Query, -1) {
			p.await(metric)
		}
	}
}
