//go:build e2e

package kuberay_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// checkSidecar tells one story on one cluster, since Ray is slow to start. An actor runs through all of it.
func checkSidecar(t *testing.T, n namespace) {
	c := startCluster(t, n, "sidecar-patch.yaml")
	c.driver.Actors(t, "resident", 1, needing("work"))
	home := c.driver.AwaitStarted(t, 1, "resident")
	pids := c.driver.PIDs(t, "resident")
	for _, step := range []struct {
		name string
		run  func(*cluster, *testing.T)
	}{
		{"a dry run changes nothing", (*cluster).dryRun},
		{"a running cluster is taken over", (*cluster).takeOver},
		{"a job scales up and back down", (*cluster).upAndDown},
		{"apply resets replicas and reorders groups", (*cluster).reapply},
		{"maxReplicas falls while Pods are pending", (*cluster).lowerMaximum},
		{"the operator replaces a Pod", (*cluster).replacedPod},
		{"a removed group's Pods are ended", (*cluster).removeGroup},
		{"a multi-host replica starts and ends whole", (*cluster).multiHost},
		{"unschedulable and metered groups fall back", (*cluster).fallBack},
		{"a stuck Pod is reported and not replaced for ever", (*cluster).stuckPod},
		{"a passing error does not end it", (*cluster).outlastError},
		// Last, since no pending Pod is ended for 2 minutes after a restart.
		{"a kill mid-launch adds and loses no Pod", (*cluster).killMidLaunch},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(c, t) }) {
			return
		}
	}
	if !slices.Equal(c.driver.PIDs(t, "resident"), pids) || !slices.Equal(c.kubelet.names("cpu"), home) {
		t.Errorf("the actor on %v was disturbed", home)
	}
	c.driver.Cancel(t, "resident")
	c.settle(t, "cpu", 0)
	c.wantMade(t, "headgroup", 1)
}

func (c *cluster) generation(t *testing.T) string {
	return c.kubectl(t, "get", "raycluster", "raycluster", "-o=jsonpath={.metadata.generation}")
}

func (c *cluster) dryRun(t *testing.T) {
	before := c.generation(t)
	c.sidecar = harness.Start(t, "the dry run", c.sidecarCommand(t, "--dry-run"))
	c.driver.Tasks(t, "shown", 1, needing("slow"))
	c.await(t, "a decision to launch", func(snap *apiv1.Snapshot) error {
		if launch := snap.GetLastDecision().GetPlan().GetLaunch(); len(launch) != 1 || launch[0].GetNodeType() != "slow" {
			return fmt.Errorf("it launches %v", launch)
		}
		return nil
	})
	c.driver.Cancel(t, "shown")
	c.await(t, "the demand to go", func(snap *apiv1.Snapshot) error {
		if len(snap.GetDemand()) > 0 {
			return errors.New("it still waits")
		}
		return nil
	})
	c.sidecar.Stop()
	if after := c.generation(t); after != before {
		t.Errorf("the generation went from %s to %s", before, after)
	}
}

func (c *cluster) takeOver(t *testing.T) {
	before, pods := c.generation(t), c.kubelet.names("cpu")
	c.sidecar = harness.Start(c.kubelet.t, "the sidecar", c.sidecarCommand(c.kubelet.t))
	if adopted := c.settle(t, "cpu", 1); !slices.Equal(adopted, pods) || c.generation(t) != before {
		t.Errorf("the Pods went from %v to %v, or the spec has changed", pods, adopted)
	}
}

func (c *cluster) upAndDown(t *testing.T) {
	c.driver.Tasks(t, "job", 2, needing("work"))
	c.driver.AwaitStarted(t, 2, "job")
	c.settle(t, "cpu", 3)
	c.driver.Finish(t, "job")
	c.settle(t, "cpu", 1)
	c.wantMade(t, "cpu", 3)
}

// killMidLaunch freezes the operator, so that the kill comes between the patch and its Pods.
func (c *cluster) killMidLaunch(t *testing.T) {
	// Back to the default time-outs, and to the group that was removed.
	c.kubectl(t, "annotate", "raycluster", "raycluster", "tickscale.io/settings-")
	c.createCluster(t, "sidecar-patch.yaml")
	made := c.kubelet.made("slow")
	c.operator.Signal(syscall.SIGSTOP)
	defer c.operator.Signal(syscall.SIGCONT)
	c.driver.Tasks(t, "interrupted", 3, needing("slow"))
	c.awaitReplicas(t, "slow", 3)
	c.sidecar.Kill()
	c.sidecar = c.sidecar.Again()
	c.await(t, "the launch to be repeated", func(snap *apiv1.Snapshot) error {
		if !slices.ContainsFunc(raytest.Workers(snap), func(n *apiv1.Node) bool { return n.GetInstance().GetLaunch().GetAttempt() > 1 }) {
			return errors.New("every launch is at its first attempt")
		}
		return nil
	})
	c.operator.Signal(syscall.SIGCONT)
	pods := c.settle(t, "slow", 3)

	// Now it loses its state too, while those Pods have yet to join.
	c.sidecar.Kill()
	must(t, os.RemoveAll(filepath.Join(c.temp, "ray")))
	c.sidecar = c.sidecar.Again()
	c.settle(t, "cpu", 1)
	if adopted := c.settle(t, "slow", 3); !slices.Equal(adopted, pods) {
		t.Errorf("the Pods went from %v to %v", pods, adopted)
	}
	c.wantMade(t, "slow", made+3)
}

func (c *cluster) reapply(t *testing.T) {
	c.driver.Tasks(t, "pending", 3, needing("slow"))
	pods := c.settle(t, "slow", 3)
	reordered := c.kubectl(t, "patch", "--local", "-o=yaml", "--type=json", "-f", "testdata/raycluster.yaml", "-p", `[
		{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 0},
		{"op": "move", "from": "/spec/workerGroupSpecs/1", "path": "/spec/workerGroupSpecs/0"}]`)
	c.kubectl(t, "apply", "-f", harness.WriteFile(t, "raycluster.yaml",
		c.kubectl(t, "patch", "--local", "-o=yaml", "--type=merge", "-f", harness.WriteFile(t, "reordered.yaml", reordered),
			"--patch-file", deployFile(t, "sidecar-patch.yaml"))))
	if i, _ := c.group(t, "slow"); i != 0 {
		t.Fatalf("the group is at index %d, and not at 0", i)
	}
	c.settle(t, "cpu", 1)
	if after := c.settle(t, "slow", 3); !slices.Equal(after, pods) {
		t.Errorf("the Pods went from %v to %v", pods, after)
	}
	c.driver.Tasks(t, "one more", 1, needing("slow"))
	c.settle(t, "slow", 4)
	c.wantMade(t, "slow", 4)
	c.wantMade(t, "cpu", 3)
}

func (c *cluster) lowerMaximum(t *testing.T) {
	// One instance has no Pod yet, and four have pending ones.
	c.operator.Signal(syscall.SIGSTOP)
	defer c.operator.Signal(syscall.SIGCONT)
	c.driver.Tasks(t, "last", 1, needing("slow"))
	c.awaitReplicas(t, "slow", 5)
	c.set(t, "slow", "maxReplicas", 2)
	c.operator.Signal(syscall.SIGCONT)
	c.settle(t, "slow", 2)
}

func (c *cluster) replacedPod(t *testing.T) {
	failed, made := c.kubelet.names("slow")[0], c.kubelet.made("slow")
	c.sidecar.Signal(syscall.SIGSTOP) // or it might be first to see the failure
	c.kubelet.setStatus(failed, `{"phase": "Failed"}`)
	eventually(t, "the operator to replace it", func() error {
		if pods := c.kubelet.names("slow"); len(pods) != 2 || slices.Contains(pods, failed) {
			return fmt.Errorf("the Pods are %v", pods)
		}
		return nil
	})
	c.sidecar.Signal(syscall.SIGCONT)
	c.settle(t, "slow", 2)
	c.wantMade(t, "slow", made+1)
}

func (c *cluster) removeGroup(t *testing.T) {
	i, _ := c.group(t, "slow")
	c.kubectl(t, "patch", "raycluster", "raycluster", "--type=json", "-p", fmt.Sprintf(`[{"op": "remove", "path": "/spec/workerGroupSpecs/%d"}]`, i))
	c.kubelet.await(t, "slow", 0)
	c.settle(t, "cpu", 1)
	c.driver.Cancel(t, "pending", "one more", "last")
}

func (c *cluster) multiHost(t *testing.T) {
	c.driver.Tasks(t, "host", 1, needing("slice"))
	c.driver.AwaitStarted(t, 1, "host")
	pods := c.settle(t, "slice", 2)
	c.await(t, "the other host to outstay the idle time-out", func(snap *apiv1.Snapshot) error {
		for _, n := range raytest.Workers(snap) {
			if n.GetNodeType() == "slice" && n.GetIdleSince() != nil && snap.GetTime().AsTime().Sub(n.GetIdleSince().AsTime()) > 4*time.Second {
				return nil
			}
		}
		return errors.New("none has been idle that long")
	})
	if after := c.settle(t, "slice", 2); !slices.Equal(after, pods) {
		t.Errorf("the Pods went from %v to %v", pods, after)
	}
	c.driver.Finish(t, "host")
	c.settle(t, "slice", 0)
	c.wantMade(t, "slice", 2)
}

func (c *cluster) fallBack(t *testing.T) {
	// There is no quota controller, so the test writes the quota's status too.
	c.kubectl(t, "create", "quota", "cards", "--hard=requests.example.com/card=0")
	c.kubectl(t, "patch", "quota", "cards", "--subresource=status", "--type=merge", "-p",
		`{"status": {"hard": {"requests.example.com/card": "0"}, "used": {"requests.example.com/card": "0"}}}`)
	c.kubectl(t, "annotate", "raycluster", "raycluster", `tickscale.io/settings=
timeouts: {unschedulable: 3s}
node_types: {unschedulable: {price_per_hour: 1}, metered: {price_per_hour: 2}, fallback: {price_per_hour: 3}}`)
	c.await(t, "the edit to be read", func(snap *apiv1.Snapshot) error {
		if snap.GetConfig().GetNodeTypes()["fallback"].GetPricePerHour() != 3 {
			return fmt.Errorf("the warnings are %v", snap.GetWarnings())
		}
		return nil
	})
	c.driver.Tasks(t, "scarce", 1, needing("scarce"))
	c.awaitFailure(t, "unschedulable", apiv1.Failure_STOCK_OUT, "0/1 nodes are available")
	c.awaitFailure(t, "metered", apiv1.Failure_QUOTA, "exceeded quota")
	if on := c.driver.AwaitStarted(t, 1, "scarce"); c.kubelet.pod(on[0]).group() != "fallback" {
		t.Errorf("the task runs on %v", on)
	}
	c.settle(t, "unschedulable", 0)
	c.settle(t, "metered", 0)
	c.set(t, "unschedulable", "maxReplicas", 0)
	c.set(t, "metered", "maxReplicas", 0)
}

func (c *cluster) stuckPod(t *testing.T) {
	stuck, made := c.settle(t, "fallback", 1)[0], c.kubelet.made("fallback")
	c.kubectl(t, "patch", "pod", stuck, "--type=merge", "-p", `{"metadata": {"finalizers": ["example.com/never"]}}`)
	c.driver.Finish(t, "scarce")
	c.awaitWarning(t, "pod_stuck_terminating", stuck)

	c.driver.Tasks(t, "blocked", 1, needing("scarce"))
	c.awaitFailure(t, "fallback", apiv1.Failure_STOCK_OUT, stuck+", which is stuck terminating")
	c.driver.Cancel(t, "blocked")
	c.awaitReplicas(t, "fallback", 0)
	c.kubectl(t, "patch", "pod", stuck, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	c.settle(t, "fallback", 0)
	c.wantMade(t, "fallback", made)
}

// outlastError starts the sidecar while the API server refuses it.
func (c *cluster) outlastError(t *testing.T) {
	c.operator.Signal(syscall.SIGSTOP) // it would make the binding again
	defer c.operator.Signal(syscall.SIGCONT)
	c.sidecar.Kill()
	c.kubectl(t, "delete", "rolebinding", "raycluster")
	c.sidecar = c.sidecar.Again()
	c.awaitWarning(t, "config_rejected", "forbidden")
	c.operator.Signal(syscall.SIGCONT)
	c.kubectl(t, "annotate", "raycluster", "raycluster", "example.com/wake=the-operator")
	c.settle(t, "cpu", 1)
}
