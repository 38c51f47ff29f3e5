package kuberay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

var wait = waits{unschedulable: 5 * time.Minute, quota: 10 * time.Second}

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := json.Unmarshal([]byte(text), value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// situation reads Pods of group g, such as "a:kept b:ending,deleted c:r1", and requests that have waited so long.
func situation(t *testing.T, cluster, pods string, waited ...time.Duration) input {
	in := input{
		cluster: decode[rayCluster](t, cluster), wait: wait, now: now,
		ledger: &provider.Ledger{Requested: map[string][]provider.Request{}, Kept: map[string]string{}, Ending: map[string]bool{}},
	}
	for i, w := range waited {
		in.ledger.Requested["g"] = append(in.ledger.Requested["g"], provider.Request{Key: fmt.Sprint("k", i), Waited: w})
	}
	for field := range strings.FieldsSeq(pods) {
		var p pod
		name, traits, _ := strings.Cut(field, ":")
		p.Metadata.Name, p.Metadata.Labels.Group = name, "g"
		for trait := range strings.SplitSeq(traits, ",") {
			switch trait {
			case "kept":
				in.ledger.Kept[name] = "g"
			case "ending":
				in.ledger.Ending[name] = true
			case "deleted":
				p.Metadata.DeletionTimestamp = now
			case "stuck":
				p.Metadata.DeletionTimestamp = now.Add(-time.Hour)
			case "failed":
				p.Status.Phase = "Failed"
			case "orphan":
				p.Metadata.Labels.Group = "removed"
			default:
				p.Metadata.Labels.Replica = trait
			}
		}
		in.pods = append(in.pods, p)
	}
	return in
}

func (d decision) String() string {
	var parts []string
	for _, c := range d.changes {
		parts = append(parts, fmt.Sprintf("%d=%d%v", c.index, c.replicas, c.toDelete))
	}
	for _, r := range d.givenUp {
		parts = append(parts, fmt.Sprintf("%s:%v", r.GetKey(), r.GetFailure().GetClass()))
	}
	for _, name := range slices.Sorted(maps.Keys(d.cannotEnd)) {
		parts = append(parts, "!"+name)
	}
	return strings.Join(parts, " ")
}

func clusterWith(inTree bool, fields string) string {
	return fmt.Sprintf(`{"spec": {"enableInTreeAutoscaling": %v, "workerGroupSpecs": [{"groupName": "g", %s}]}}`, inTree, fields)
}

func TestDecide(t *testing.T) {
	g := func(fields string) string { return clusterWith(true, fields) }
	fresh := func(n int) []time.Duration { return make([]time.Duration, n) }
	const named = `"scaleStrategy": {"workersToDelete": ["b"]}`
	overQuota := func(group string) string {
		return `{"spec": {"enableInTreeAutoscaling": true, "workerGroupSpecs": [{"groupName": "g", "replicas": 1}]}, "status": {"conditions": [
			{"type": "ReplicaFailure", "status": "True", "message": "pods c-` + group + `-worker-x is forbidden: exceeded quota"}]}}`
	}
	for _, tc := range []struct {
		name, cluster, pods string
		waited              []time.Duration
		want                string
	}{
		{"requests raise replicas", g(`"replicas": 1`), "a:kept", fresh(2), "0=3[]"},
		{"a repeat changes nothing", g(`"replicas": 3`), "a:kept", fresh(2), ""},
		{"a new Pod answers a request", g(`"replicas": 3`), "a:kept b", fresh(2), ""},
		{"a lost ledger keeps every Pod", g(`"replicas": 2`), "a b", nil, ""},
		{"replicas that were reset come back", g(`"replicas": 0`), "a:kept b:kept", nil, "0=2[]"},
		{"replicas that were raised come back", g(`"replicas": 9`), "a:kept", nil, "0=1[]"},
		{"a Pod is named as replicas falls", g(`"replicas": 2`), "a:kept b:ending", nil, "0=1[b]"},
		{"a Pod is replaced at the cap in one patch", g(`"replicas": 1, "maxReplicas": 1`), "b:ending", fresh(1), "0=1[b]"},
		{"the name of a deleted Pod is cleared", g(`"replicas": 1, ` + named), "a:kept b:ending,deleted", nil, "0=1[]"},
		{"a name that is no worker's, such as the head's, is cleared", g(`"replicas": 1, ` + named), "a:kept", nil, "0=1[]"},
		{"a Pod that another writer has named leaves", g(`"replicas": 2, ` + named), "a:kept b:kept", nil, "0=1[b]"},
		{"a failed Pod is not replaced unasked", g(`"replicas": 1`), "a:kept,failed", nil, "0=0[a]"},
		{"an operator that picks victims is told of a deleted Pod", clusterWith(false, `"replicas": 2`), "a:kept b:kept,deleted", nil, "0=1[b]"},
		{"minReplicas holds", g(`"replicas": 0, "minReplicas": 2`), "", nil, "0=2[]"},
		{"requests over a lowered cap fail at once", g(`"replicas": 4, "maxReplicas": 2`), "a:kept", fresh(3), "0=2[] k1:UNFILLED k2:UNFILLED"},
		{"Pods over a lowered cap are the ledger's to end", g(`"replicas": 1, "maxReplicas": 1`), "a:kept b:kept", nil, ""},
		{"a request with no Pod is given up", g(`"replicas": 3`), "a", []time.Duration{time.Hour, time.Hour, 0}, "0=2[] k1:STOCK_OUT"},
		{"and sooner behind a stuck Pod", g(`"replicas": 1`), "a:ending,stuck", []time.Duration{2 * time.Minute}, "0=0[] k0:STOCK_OUT"},
		{"and within seconds under a ResourceQuota", overQuota("g"), "", []time.Duration{11 * time.Second}, "0=0[] k0:QUOTA"},
		{"unless that refused another group", overQuota("h"), "", []time.Duration{11 * time.Second}, ""},
		{"a suspended group", g(`"suspend": true`), "", fresh(1), "k0:CONFIGURATION"},
		{"a removed group", `{}`, "", fresh(1), "k0:CONFIGURATION"},
		{"the group is found at its index", `{"spec": {"workerGroupSpecs": [{"groupName": "x"}, {"groupName": "g"}]}}`, "", fresh(1), "1=1[]"},
		{"a removed group's Pod is named by another", g(`"replicas": 0`), "a:ending,orphan b:kept,orphan", nil, "0=0[a]"},
		{"but not by a multi-host one", g(`"numOfHosts": 2`), "a:ending,orphan", nil, "!a"},
		{"hosts make replicas", g(`"numOfHosts": 2`), "", fresh(4), "0=2[]"},
		{"a replica that is half made counts once", g(`"numOfHosts": 2, "replicas": 1`), "a:kept,r1", fresh(1), ""},
		{"a replica leaves whole", g(`"numOfHosts": 2, "replicas": 2`), "a:ending,r1 b:kept,r2 c:ending,r1 d:kept,r2", nil, "0=1[a c]"},
		{"one host never takes its replica with it", g(`"numOfHosts": 2, "replicas": 1`), "a:ending,r1 b:kept,r1", nil, "!a"},
		{"hosts without a replica's label", g(`"numOfHosts": 2, "replicas": 2`), "a:kept b:kept c:ending d:ending", nil, "0=1[c d]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := decide(situation(t, tc.cluster, tc.pods, tc.waited...)).String(); got != tc.want {
				t.Errorf("decision = %q, want %q", got, tc.want)
			}
		})
	}
}

func TestReplicasFallSlowlyWhereTheOperatorPicksVictims(t *testing.T) {
	in := situation(t, clusterWith(false, `"replicas": 2`), "a:kept")
	first := decide(in)
	in.surplusSince, in.now = first.surplusSince, now.Add(surplusGrace)
	if later := decide(in); first.String() != "" || later.String() != "0=1[]" {
		t.Errorf("first %q and later %q", first, later)
	}
}

func TestInvalidPodsValueIsNotRepeated(t *testing.T) {
	rc := decode[rayCluster](t, `{"status": {"conditions": [
		{"type": "ReplicaFailure", "status": "True", "message": "Pod \"x\" is invalid: Invalid value: \"hunter2\""}]}}`)
	if class, cause := whyNoPod(rc, census{}); class != apiv1.Failure_CONFIGURATION || strings.Contains(cause, "hunter2") {
		t.Errorf("%v: %s", class, cause)
	}
}

func TestMachine(t *testing.T) {
	const (
		young     = `"metadata": {"creationTimestamp": "2030-01-01T11:59:00Z"}`
		old       = `"metadata": {"creationTimestamp": "2030-01-01T11:00:00Z"}`
		deleted   = `"metadata": {"deletionTimestamp": "2030-01-01T12:00:00Z"}`
		bound     = `"spec": {"nodeName": "n", "restartPolicy": "Never", "containers": [{"name": "ray"}, {"name": "logs"}]}`
		noSandbox = `"status": {"phase": "Pending", "conditions": [{"type": "PodReadyToStartContainers", "status": "False"}],
			"containerStatuses": [{"state": {"waiting": {"reason": "ContainerCreating"}}}]}`
		exited = `"state": {"terminated": {"exitCode": 1}}`
	)
	for _, tc := range []struct{ name, pod, want string }{
		{"a new Pod may wait", young + `, "status": {"phase": "Pending"}`, "UNSPECIFIED UNSPECIFIED"},
		{"an old one is a stock-out", old + `, "status": {"phase": "Pending"}`, "UNSPECIFIED STOCK_OUT"},
		{"a gated one lacks quota", old + `, "status": {"phase": "Pending",
			"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}`, "UNSPECIFIED QUOTA"},
		{"Kueue's gate is soon a lack of quota", young + `, "spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/elastic-job"}]},
			"status": {"phase": "Pending"}`, "UNSPECIFIED QUOTA"},
		{"but not at once", `"metadata": {"creationTimestamp": "2030-01-01T11:59:55Z"},
			"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}, "status": {"phase": "Pending"}`, "UNSPECIFIED UNSPECIFIED"},
		{"nor is another gate", young + `, "spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/topology"}]},
			"status": {"phase": "Pending"}`, "UNSPECIFIED UNSPECIFIED"},
		{"a container that cannot be made", old + "," + bound + `, "status": {"phase": "Pending",
			"containerStatuses": [{"state": {"waiting": {"reason": "CreateContainerError"}}}]}`, "INSTALLING CONFIGURATION"},
		{"a volume that cannot be mounted", old + "," + bound + "," + noSandbox, "INSTALLING CONFIGURATION"},
		{"which may yet be a pull", `"metadata": {"creationTimestamp": "2030-01-01T11:46:00Z"},` + bound + "," + noSandbox, "INSTALLING UNSPECIFIED"},
		{"a slow pull is left to the join time-out", old + "," + bound + `, "status": {"phase": "Pending"}`, "INSTALLING UNSPECIFIED"},
		{"a wrong image is not", old + "," + bound + `, "status": {"phase": "Pending",
			"initContainerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}`, "INSTALLING CONFIGURATION"},
		{"another container's exit is not Ray's", bound + `, "status": {"containerStatuses": [{"name": "logs", ` + exited + `}, {"name": "ray"}]}`, "INSTALLING UNSPECIFIED"},
		{"Ray's exit", bound + `, "status": {"containerStatuses": [{"name": "logs"}, {"name": "ray", ` + exited + `}]}`, "TERMINATING LOST"},
		{"deleted", deleted, "TERMINATING UNSPECIFIED"},
		{"evicted", deleted + `, "status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}`, "TERMINATING INTERRUPTED"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			m := decode[pod](t, "{"+tc.pod+"}").machine(false, wait, now)
			if got := fmt.Sprint(m.GetStatus(), m.GetFailure().GetClass()); got != tc.want {
				t.Errorf("machine = %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAPodOfTheMinimumKeepsItsPlaceInKueue(t *testing.T) {
	gated := decode[pod](t, `{"metadata": {"creationTimestamp": "2030-01-01T11:59:00Z", "labels": {"ray.io/group": "g"}},
		"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}, "status": {"phase": "Pending"}}`)
	for minimum, fails := range map[int64]bool{0: true, 1: false} {
		cfg := &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"g": {MinWorkers: &minimum}}}
		if got := listingOf([]pod{*gated}, cfg, wait, now).Machines[0].GetFailure(); (got != nil) != fails {
			t.Errorf("with a minimum of %d, the failure is %v", minimum, got)
		}
	}
}
