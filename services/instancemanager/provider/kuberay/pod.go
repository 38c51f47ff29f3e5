package kuberay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// longestOverstay is how long past its grace period a Pod may stay before it counts as stuck.
const longestOverstay = time.Minute

// pod is the part of a Pod that scaling needs. A new field also goes in proto/kubernetes and in podOf.
type pod struct {
	Metadata struct {
		Name              string
		CreationTimestamp time.Time
		DeletionTimestamp time.Time // the end of the grace period
		Labels            struct {
			Group   string `json:"ray.io/group"`
			Replica string `json:"ray.io/worker-group-replica-name"`
		}
	}
	Spec struct {
		NodeName, RestartPolicy string
		Containers              []container
		SchedulingGates         []gate
	}
	Status struct {
		Phase, Reason                            string
		PodIP                                    string
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type container struct{ Name string }

type gate struct{ Name string }

type containerStatus struct {
	Name  string
	State struct {
		Waiting    *waiting
		Terminated *terminated
	}
}

type waiting struct{ Reason string }

type terminated struct {
	Reason   string
	ExitCode int
}

func (p *pod) name() string  { return p.Metadata.Name }
func (p *pod) deleted() bool { return !p.Metadata.DeletionTimestamp.IsZero() }

func (p *pod) stuck(wait time.Duration, now time.Time) bool {
	return p.deleted() && now.Sub(p.Metadata.DeletionTimestamp) > min(wait, longestOverstay)
}

// exit says why Ray will never run in the Pod again, or is empty. Ray's container is the first in the spec, not in the status.
func (p *pod) exit() string {
	over := p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded"
	for _, c := range p.Status.ContainerStatuses {
		isRay := len(p.Spec.Containers) > 0 && c.Name == p.Spec.Containers[0].Name
		if t := c.State.Terminated; isRay && t != nil && (over || p.Spec.RestartPolicy == "Never") {
			return fmt.Sprintf("Ray's container exited with status %d (%s)", t.ExitCode, cmp.Or(p.Status.Reason, t.Reason))
		}
	}
	if over {
		return "the Pod has ended: " + cmp.Or(p.Status.Reason, p.Status.Phase)
	}
	return ""
}

// awaitsQuota says whether Kueue holds the Pod. Its gate for topology is lifted after admission, and says nothing of quota.
func (p *pod) awaitsQuota() bool {
	return slices.ContainsFunc(p.Spec.SchedulingGates, func(g gate) bool {
		return g.Name == "kueue.x-k8s.io/admission" || g.Name == "kueue.x-k8s.io/elastic-job"
	})
}

// obstacle is what has kept a pending Pod from starting for too long, if that is anything but time.
func (p *pod) obstacle(wait waits, age time.Duration) *apiv1.Failure {
	failure := func(class apiv1.Failure_Class, what string, within time.Duration, cause string) *apiv1.Failure {
		if age <= within {
			return nil
		}
		return &apiv1.Failure{Class: class, Message: fmt.Sprintf("Pod %s %s within %s: %s", p.name(), what, config.FormatDuration(within), cause)}
	}
	if p.awaitsQuota() {
		return failure(apiv1.Failure_QUOTA, "was not admitted", wait.quota, "Kueue holds it for quota")
	}
	if p.Spec.NodeName == "" {
		c, _ := find(p.Status.Conditions, "PodScheduled", "False")
		class := apiv1.Failure_STOCK_OUT
		if c.Reason == "SchedulingGated" {
			class = apiv1.Failure_QUOTA
		}
		return failure(class, "was not scheduled", wait.unschedulable, cmp.Or(c.Message, c.Reason, "no scheduler has looked at it"))
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		// The kubelet has these two words for progress, and many for trouble.
		if w := c.State.Waiting; w != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, w.Reason) {
			return failure(apiv1.Failure_CONFIGURATION, "did not start its container "+c.Name, wait.unschedulable, w.Reason)
		}
	}
	if _, lacking := find(p.Status.Conditions, "PodReadyToStartContainers", "False"); lacking {
		return failure(apiv1.Failure_CONFIGURATION, "got no sandbox", sandboxFactor*wait.unschedulable,
			"look for a failed mount in its events, or raise timeouts.unschedulable if its image takes that long to pull")
	}
	return nil
}

func (p *pod) machine(grouped bool, wait waits, now time.Time) *apiv1.Machine {
	m := &apiv1.Machine{Id: p.name(), NodeType: p.Metadata.Labels.Group, Address: p.Status.PodIP}
	if grouped {
		m.Group = p.Metadata.Labels.Replica
	}
	disruption, disrupted := find(p.Status.Conditions, "DisruptionTarget", "True")
	switch exit := p.exit(); {
	case disrupted && (p.deleted() || exit != ""):
		m.Status = apiv1.Machine_TERMINATING
		m.Failure = &apiv1.Failure{Class: apiv1.Failure_INTERRUPTED, Message: "Kubernetes is taking the Pod back: " + disruption.Reason}
	case exit != "":
		m.Status, m.Failure = apiv1.Machine_TERMINATING, &apiv1.Failure{Class: apiv1.Failure_LOST, Message: exit}
	case p.deleted():
		m.Status = apiv1.Machine_TERMINATING
	case p.Status.Phase == "Pending":
		m.Failure = p.obstacle(wait, now.Sub(p.Metadata.CreationTimestamp))
	}
	if m.GetStatus() == apiv1.Machine_UNSPECIFIED && p.Spec.NodeName != "" {
		m.Status = apiv1.Machine_INSTALLING
	}
	return m
}

func listingOf(pods []pod, cfg *apiv1.Config, given waits, now time.Time) provider.Listing {
	var listing provider.Listing
	sizes := map[string]int64{}
	for i := range pods {
		sizes[pods[i].Metadata.Labels.Group]++
	}
	for i := range pods {
		p, wait := &pods[i], given
		nodeType := cfg.GetNodeTypes()[p.Metadata.Labels.Group]
		if sizes[p.Metadata.Labels.Group] <= nodeType.GetMinWorkers() {
			// The operator would make such a Pod again at once, at the back of the queue.
			wait.quota = max(wait.quota, wait.unschedulable)
		}
		listing.Machines = append(listing.Machines, p.machine(nodeType == nil || nodeType.GetGroupSize() > 1, wait, now))
		if p.stuck(wait.unschedulable, now) {
			listing.Warnings = append(listing.Warnings, &apiv1.Warning{
				Code: "pod_stuck_terminating", Subject: p.name(),
				Message: fmt.Sprintf("Pod %s is stuck terminating, and the operator starts no Pod of group %s until it is gone; "+
					"check its node and its finalizers", p.name(), p.Metadata.Labels.Group),
			})
		}
	}
	return listing
}
