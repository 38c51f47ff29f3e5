//go:build e2e

package kuberay_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// inPod gives a process a service account where a Pod has it, in a mount namespace of its own.
const inPod = `mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
cp -r "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@"`

// cluster is the test's RayCluster, running.
type cluster struct {
	namespace
	kubelet *kubelet
	driver  *raytest.Driver
	head    pod
	temp    string // the sidecar's, and so its state
	sidecar *harness.Process
	state   *client.Client
}

func startCluster(t *testing.T, n namespace, patch string) *cluster {
	c := newCluster(t, n, "ray")
	n.createCluster(t, patch)
	c.joinHead(t)
	return c
}

// newCluster is ready to run the Pods of a RayCluster that is yet to be made, with the Ray in this folder of .tools.
func newCluster(t *testing.T, n namespace, ray string) *cluster {
	base, err := os.MkdirTemp("/tmp", "ray") // short, since it holds sockets
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(harness.Try(t, harness.Command(nil, "sh", "-c", `tail -n 8 "$0"/ray/session_2*/logs/*.err`, base)).Stdout)
		}
		_ = os.RemoveAll(base)
	})
	env := []string{"PATH=" + filepath.Dir(harness.Tool(t, ray, "ray")) + ":" + os.Getenv("PATH"), "RAY_TMPDIR=" + base, "RAY_USAGE_STATS_ENABLED=0"}
	env = append(env, "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT=300", "RAY_DASHBOARD_STARTUP_TIMEOUT_S=300")
	env = append(env, "PYTHONPATH="+harness.Root(t, "test", "e2e", "kuberay", "testdata"))
	c := &cluster{namespace: n, kubelet: startKubelet(t, n, env), temp: t.TempDir()}
	c.state, err = client.Dial("127.0.0.1:7420")
	must(t, err)
	t.Cleanup(func() { _ = c.state.Close() })
	return c
}

// joinHead waits for the head, and starts a driver on it.
func (c *cluster) joinHead(t *testing.T) {
	c.head = c.kubelet.pod(c.kubelet.await(t, "headgroup", 1)[0])
	eventually(t, "the head to start", func() error {
		if !c.kubelet.isUp(c.head.Metadata.Name) {
			return errors.New(c.kubelet.log(c.head.Metadata.Name))
		}
		return nil
	})
	c.driver = (&raytest.Head{Address: "127.0.0.1:6379", Env: c.kubelet.env}).StartDriver(t)
}

// sidecarCommand is the head Pod's autoscaler container, with the service account that the operator made for it.
func (c *cluster) sidecarCommand(t *testing.T, more ...string) *exec.Cmd {
	i := slices.IndexFunc(c.head.Spec.Containers, func(c container) bool { return c.Name == "autoscaler" })
	if i < 0 {
		t.Fatal("the head Pod has no autoscaler container")
	}
	account := filepath.Dir(harness.WriteFile(t, "token", c.token(t, c.head.Spec.ServiceAccountName)))
	ca, err := os.ReadFile(c.caFile)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(account, "ca.crt"), ca, 0o600))

	args, env := c.head.line(c.head.Spec.Containers[i])
	env = append(env, "KUBERNETES_SERVICE_HOST="+apiHost, "KUBERNETES_SERVICE_PORT="+apiPort, "KUBECONFIG=",
		"HOME="+c.temp, "TMPDIR="+c.temp, "PATH="+filepath.Dir(harness.Binary(t))+":"+os.Getenv("PATH"))
	return harness.Command(env, "unshare", slices.Concat([]string{"--mount", "sh", "-c", inPod, account}, args, more)...)
}

func (c *cluster) await(t *testing.T, what string, check func(*apiv1.Snapshot) error) (snap *apiv1.Snapshot) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("stale: %q\nwarnings: %v\ntypes: %v\nnodes: %v", snap.GetStaleReason(), snap.GetWarnings(), snap.GetTypeStates(), raytest.Workers(snap))
		}
	}()
	eventually(t, what, func() error {
		if c.sidecar != nil && !c.sidecar.Running() {
			t.Fatal("the sidecar has exited")
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		var err error
		if snap, err = c.state.Snapshot(ctx); err != nil {
			return err
		}
		return check(snap)
	})
	return snap
}

func (c *cluster) clusterName() string { return c.head.Metadata.Labels["ray.io/cluster"] }

type groupSpec struct {
	GroupName     string
	Replicas      int
	ScaleStrategy struct{ WorkersToDelete []string }
}

func (c *cluster) groups(t *testing.T) []groupSpec {
	var rc struct {
		Spec struct{ WorkerGroupSpecs []groupSpec }
	}
	c.get(t, &rc, "raycluster", c.clusterName())
	return rc.Spec.WorkerGroupSpecs
}

func (c *cluster) group(t *testing.T, name string) (int, groupSpec) {
	groups := c.groups(t)
	i := slices.IndexFunc(groups, func(g groupSpec) bool { return g.GroupName == name })
	return i, groups[i]
}

// set is another writer, which changes one field of a group.
func (c *cluster) set(t *testing.T, group, field string, value int) {
	i, _ := c.group(t, group)
	c.kubectl(t, "patch", "raycluster", "raycluster", "--type=json", "-p",
		fmt.Sprintf(`[{"op": "add", "path": "/spec/workerGroupSpecs/%d/%s", "value": %d}]`, i, field, value))
}

func (c *cluster) awaitReplicas(t *testing.T, group string, want int) {
	t.Helper()
	eventually(t, fmt.Sprintf("replicas of %s to be %d, with no Pod named", group, want), func() error {
		if _, g := c.group(t, group); g.Replicas != want || len(g.ScaleStrategy.WorkersToDelete) > 0 {
			return fmt.Errorf("the group is %+v", g)
		}
		return nil
	})
}

// settle waits until the Pods, the ledger and the spec all agree that the group has so many Pods, and returns their names.
func (c *cluster) settle(t *testing.T, group string, count int) (pods []string) {
	t.Helper()
	c.await(t, fmt.Sprintf("%d instances and Pods of group %s", count, group), func(snap *apiv1.Snapshot) error {
		var machines []string
		for _, n := range raytest.Workers(snap) {
			if n.GetNodeType() == group {
				machines = append(machines, n.GetInstance().GetMachineId())
			}
		}
		slices.Sort(machines)
		if pods = c.kubelet.names(group); len(pods) != count || !slices.Equal(machines, pods) {
			return fmt.Errorf("the Pods are %q, and the ledger's machines %q", pods, machines)
		}
		return raytest.Fresh(snap)
	})
	if group == "slice" {
		count /= 2
	}
	c.awaitReplicas(t, group, count)
	return pods
}

func (c *cluster) wantMade(t *testing.T, group string, want int) {
	t.Helper()
	if made := c.kubelet.made(group); made != want {
		t.Errorf("group %s has had %d Pods, want %d", group, made, want)
	}
}

func (c *cluster) awaitWarning(t *testing.T, code, text string) {
	t.Helper()
	c.await(t, "the warning "+code, func(snap *apiv1.Snapshot) error {
		if !slices.ContainsFunc(snap.GetWarnings(), func(w *apiv1.Warning) bool { return w.GetCode() == code && strings.Contains(w.GetMessage(), text) }) {
			return fmt.Errorf("there are %v", snap.GetWarnings())
		}
		return nil
	})
}

func (c *cluster) awaitFailure(t *testing.T, group string, class apiv1.Failure_Class, text string) {
	t.Helper()
	c.await(t, "group "+group+" to fail", func(snap *apiv1.Snapshot) error {
		if f := snap.GetTypeStates()[group].GetFailure(); f.GetClass() != class || !strings.Contains(f.GetMessage(), text) {
			return fmt.Errorf("its failure is %v", f)
		}
		return nil
	})
}

// needing is work that fills a Pod of the groups that have the resource.
func needing(resource string) raytest.Options {
	return raytest.Options{"num_cpus": 1, "resources": raytest.Resources{resource: 1}}
}
