//go:build e2e

package ray_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

func TestScaling(t *testing.T) {
	t.Parallel()
	c := startCluster(t, raytest.HeadOptions{HeadEnv: []string{"RAY_enable_infeasible_task_early_exit=1"}})
	d := c.driver

	t.Run("tasks", func(t *testing.T) {
		c.buys(t, counts{"large": 1, "small": 1}, func() {
			c.Run(t, "pause") // or a pull may fall between two of the tasks, and buy for the first few alone
			d.Tasks(t, "tasks", 5, options{"num_cpus": 1})
			c.AwaitSnapshot(t, "all the tasks to show", func(s *apiv1.Snapshot) error {
				if demand := s.GetDemand(); len(demand) != 1 || demand[0].GetCount() != 5 {
					return fmt.Errorf("the demand is %v", demand)
				}
				return nil
			})
			c.Run(t, "resume")
			d.AwaitStarted(t, 5, "tasks")
			c.AwaitWorkers(t, counts{"large": 1, "small": 1})
			c.awaitGauge(t, `autoscaler_active_nodes{NodeType="large"`, "1")
			d.Finish(t, "tasks")
		})
	})
	t.Run("an actor with a label selector, pending in ray status", func(t *testing.T) {
		c.needsRay(t, "2.52")
		c.buys(t, counts{"zoned": 1}, func() {
			release := c.HoldWorkers(t)
			d.Actors(t, "zoned", 1, options{"num_cpus": 1, "label_selector": map[string]string{"zone": "b"}})
			c.awaitRayStatus(t, ": zoned, setting up")
			release()
			d.AwaitStarted(t, 1, "zoned")
			d.Cancel(t, "zoned")
		})
	})
	t.Run("a STRICT_SPREAD group", func(t *testing.T) {
		c.buys(t, counts{"small": 2}, func() {
			d.Group(t, "spread", "STRICT_SPREAD", bundle{"CPU": 0.5}, bundle{"CPU": 0.5})
			d.Actors(t, "members", 2, options{"num_cpus": 0.5, "in_group": "spread"})
			if machines := d.AwaitStarted(t, 2, "members"); distinct(machines) != 2 {
				t.Errorf("the group is on %v", machines)
			}
			d.Cancel(t, "members", "spread")
		})
	})
	t.Run("request_resources", func(t *testing.T) {
		c.buys(t, counts{"small": 1}, func() {
			d.Request(t, bundle{"CPU": 1})
			c.AwaitSnapshot(t, "the floor to keep an idle node", func(s *apiv1.Snapshot) error {
				return theWorker(func(n *apiv1.Node) bool {
					return n.GetIdleSince() != nil && s.GetTime().GetSeconds() > max(n.GetIdleSince().GetSeconds(), n.GetInstance().GetJoinedAt().GetSeconds())+3
				})(s)
			})
			d.Request(t)
		})
	})
	t.Run("an implicit resource allows one replica a node", func(t *testing.T) {
		c.buys(t, counts{"small": 2}, func() {
			d.Actors(t, "replicas", 2, options{"num_cpus": 0.1, "resources": bundle{"node:__internal_implicit_resource_app:dep": 1}})
			d.AwaitStarted(t, 2, "replicas")
			d.Cancel(t, "replicas")
		})
	})
	t.Run("a retired node gets room for its task, and finishes it first", func(t *testing.T) {
		c.buys(t, counts{"small": 2}, func() {
			d.Tasks(t, "long", 1, options{"num_cpus": 1})
			machine := d.AwaitStarted(t, 1, "long")[0]
			c.AwaitSnapshot(t, "the task to show", theWorker(func(n *apiv1.Node) bool { return n.GetUsed()["CPU"] == 1 }))
			c.Run(t, "retire", machine)
			c.AwaitSnapshot(t, "the node to drain", func(s *apiv1.Snapshot) error {
				if !slices.ContainsFunc(s.GetNodes(), func(n *apiv1.Node) bool { return n.GetState() == apiv1.Node_STOPPING }) {
					return fmt.Errorf("the workers are %v", raytest.Workers(s))
				}
				return nil
			})
			d.Finish(t, "long")
			d.Burst(t, 1, 2*time.Second) // its room would otherwise be kept for half a minute
		})
	})
	t.Run("every worker gauge is back at 0", func(t *testing.T) {
		gauges := regexp.MustCompile(`(?m)^(autoscaler|ray_cluster)_\w+\{.*\} .*$`)
		harness.Eventually(t, raytest.Patience, "the gauges", func() error {
			lines := slices.DeleteFunc(gauges.FindAllString(c.metrics(t), -1), func(line string) bool { return strings.Contains(line, `"head"`) })
			if len(lines) < 6*5 || slices.ContainsFunc(lines, func(line string) bool { return !strings.HasSuffix(line, " 0") }) {
				return fmt.Errorf("they are\n%s", strings.Join(lines, "\n"))
			}
			return nil
		})
	})
	t.Run("Ray and tickscale know of each other", func(t *testing.T) {
		framework := c.AwaitSnapshot(t, "no warning", noWarnings).GetFramework()
		session, err := os.Readlink(c.head.Dir + "/session_latest")
		if err != nil {
			t.Fatal(err)
		}
		if framework.GetName() != "ray" || !strings.HasPrefix(framework.GetVersion(), c.head.Version.String()+".") || !strings.HasSuffix(session, "/"+framework.GetSessionName()) {
			t.Errorf("the framework is %v; the session is %s", framework, session)
		}
		if targets := d.Targets(t); !slices.Contains(targets, c.HTTP) {
			t.Errorf("Ray's Prometheus discovery lists %v, and not %s", targets, c.HTTP)
		}
	})
	t.Run("an infeasible task fails early", func(t *testing.T) {
		c.needsRay(t, "2.52")
		d.Tasks(t, "huge", 1, options{"num_cpus": 64})
		if got := d.Outcome(t, "huge"); got != "TaskUnschedulableError" {
			t.Errorf("the task ended with %q", got)
		}
	})
	t.Run("ray status shows a failed launch", func(t *testing.T) {
		d.Tasks(t, "rare", 1, options{"num_cpus": 0, "resources": bundle{"Rare": 1}})
		c.awaitRayStatus(t, "broken: LaunchFailed")
	})
}

func TestExample(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile(harness.Root(t, "examples", "ray", "cluster.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	head := raytest.StartHead(t, raytest.HeadOptions{})
	ts := head.StartTickscale(t, string(example))
	script := harness.Start(t, "work.py", harness.Command(head.Env, head.Version.Tool(t, "python"), harness.Root(t, "examples", "ray", "work.py"), head.Address))
	if status := script.Wait(raytest.Patience); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	wantText(t, "the output", script.Output(), "the GPU task ran on gpu node", "CPU task 2 ran on")
	wantLaunches(t, ts.Snapshot(t), counts{"cpu": 1, "gpu": 1})
}

func (c cluster) metrics(t *testing.T) string {
	t.Helper()
	response, err := http.Get("http://" + c.HTTP + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func (c cluster) awaitGauge(t *testing.T, prefix, value string) {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(prefix) + `.*\} ` + value + `$`)
	harness.Eventually(t, raytest.Patience, "a gauge", func() error {
		if !line.MatchString(c.metrics(t)) {
			return fmt.Errorf("no line matches %v", line)
		}
		return nil
	})
}
