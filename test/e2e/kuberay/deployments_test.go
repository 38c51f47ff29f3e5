//go:build e2e

package kuberay_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

var newEtcd = flag.String("etcd", "", "path of an etcd of 3.6 or later, to run in the etcd Pods with their own probes")

func etcdProgram(t *testing.T) string {
	if *newEtcd != "" {
		return *newEtcd
	}
	return harness.Tool(t, "kubernetes", "etcd")
}

// overlay returns a copy of the shipped overlay, edited by a script for sed.
func overlay(t *testing.T, script string) string {
	dir := filepath.Join(t.TempDir(), "kubernetes")
	must(t, os.CopyFS(dir, os.DirFS(deployFile(t, "."))))
	harness.Run(t, harness.Command(nil, "sed", "-i", script, filepath.Join(dir, "overlay", "kustomization.yaml")))
	return filepath.Join(dir, "overlay")
}

func (n namespace) createTokens(t *testing.T) {
	tokens := filepath.Join(t.TempDir(), "tokens")
	harness.Run(t, harness.Tickscale(t, "tokens", tokens))
	n.kubectl(t, "create", "secret", "generic", "tickscale-tokens", "--from-file", tokens)
}

// checkDeployments follows docs/kuberay.md from the dry run on. Kubernetes' own controllers make and roll the Pods.
func checkDeployments(t *testing.T, ns namespace) {
	ns.createTokens(t)
	ns.kubectl(t, "apply", "-k", deployFile(t, "overlay"))
	harness.Start(t, "the controllers", harness.Command(nil, harness.Tool(t, "kubernetes", "kube-controller-manager"), "--kubeconfig", ns.kubeconfig,
		"--controllers=deployment,replicaset,statefulset", "--leader-elect=false", "--secure-port=0"))
	n := startNode(t, startCluster(t, ns, "deployments-patch.yaml"))
	n.run(n.head, n.head.Spec.Containers[1], apiHost)
	n.dryRun(t)
	n.goLive(t)
	n.failOver(t)
	n.scaleDown(t)
}

func everyPod(pod) bool { return true }

// awaitPods syncs until just so many Pods run and pass their probes, and check passes too.
func (n *node) awaitPods(t *testing.T, count int, admit func(pod) bool, check func() error) {
	t.Helper()
	eventually(t, fmt.Sprint(count, " ready Pods"), func() error {
		if err := n.sync(admit); err != nil || len(n.pods) != count {
			return errors.Join(err, fmt.Errorf("%d run", len(n.pods)))
		}
		return check()
	})
	var addresses []string
	for _, r := range n.copies("state-manager") {
		addresses = append(addresses, r.ip+":7420")
	}
	state, err := client.Dial(strings.Join(addresses, ","), client.WithToken(strings.TrimSpace(string(n.secret("tickscale-tokens", "read.token")))))
	must(t, err)
	t.Cleanup(func() { _ = state.Close() })
	n.state = state
}

func always() error { return nil }

func (n *node) dryRun(t *testing.T) {
	before := n.generation(t)
	n.awaitPods(t, 3+1+7, everyPod, always) // etcd, the state-manager, and the rest
	n.driver.Tasks(t, "job", 2, needing("work"))
	n.await(t, "a decision to launch", func(snap *apiv1.Snapshot) error {
		if launch := snap.GetLastDecision().GetPlan().GetLaunch(); !snap.GetDryRun() || len(launch) != 1 || launch[0].GetNodeType() != "cpu" {
			return fmt.Errorf("it launches %v, and dry run is %v", launch, snap.GetDryRun())
		}
		return raytest.Fresh(snap)
	})
	if after := n.generation(t); after != before {
		t.Errorf("the generation went from %s to %s", before, after)
	}
}

// goLive holds one state-manager back, as a slow image pull would.
func (n *node) goLive(t *testing.T) {
	dry := n.copies("state-manager")[0].Spec.Containers[0].EnvFrom
	isDry := func(r *running) bool { return slices.Equal(r.Spec.Containers[0].EnvFrom, dry) }
	n.kubectl(t, "apply", "-k", overlay(t, "/^components:/d"))
	n.awaitPods(t, 3+1+7, func(p pod) bool {
		return p.component() != "state-manager" || !slices.ContainsFunc(n.copies("state-manager"), func(r *running) bool { return !isDry(r) })
	}, func() error {
		for _, r := range n.pods {
			if isDry(r) {
				return fmt.Errorf("%s is still in the dry run", r.Metadata.Name)
			}
		}
		return nil
	})
	n.awaitReplicas(t, "cpu", 2)
}

// failOver takes the lease from a leader that lives on, so that no broken connection tells its clients to look again.
func (n *node) failOver(t *testing.T) {
	leader := n.copies("state-manager")[0]
	n.awaitPods(t, 3+2+7, everyPod, always)
	copies := slices.DeleteFunc(n.copies("state-manager"), func(r *running) bool { return r == leader })
	leader.Signal(syscall.SIGSTOP)
	copies[0].AwaitOutput("msg=leading")
	leader.Signal(syscall.SIGCONT)
	n.driver.AwaitStarted(t, 2, "job")
	n.settle(t, "cpu", 2)
	n.wantMade(t, "cpu", 2)

	metrics := n.copies("metrics")[0]
	exec := metrics.Spec.Containers[0]
	exec.Args = []string{"status", "--token-file=/tokens/token"}
	if status := n.run(metrics.pod, exec, metrics.ip); status.Wait(raytest.Patience) != 0 || !strings.Contains(status.Output(), "2 active workers") {
		t.Errorf("status in the metrics Pod:\n%s", status.Output())
	}
}

// scaleDown leaves the drains to the bridge in the head Pod.
func (n *node) scaleDown(t *testing.T) {
	n.copies("ray-bridge")[0].Kill()
	n.driver.Finish(t, "job")
	n.settle(t, "cpu", 0)
}
