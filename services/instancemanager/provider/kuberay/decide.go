package kuberay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// surplusGrace lets an operator that picks its own victims finish a Pod that it is making, before `replicas` falls.
const surplusGrace = 3 * time.Second

var (
	errReplicaStays = errors.New("other hosts of its replica stay, and the operator would delete them too")
	errNoGroup      = errors.New("its group has left the RayCluster, and no single-host group is there to name it in; delete the Pod by hand")
)

// input is all that decide may look at.
type input struct {
	cluster *rayCluster
	pods    []pod
	ledger  *provider.Ledger
	wait    waits
	now     time.Time
	// surplusSince is when each group's `replicas` was first seen too high with no Pod to name.
	surplusSince map[string]time.Time
}

// change is the new state of the group at an index.
type change struct {
	index, replicas int
	toDelete        []string
}

type decision struct {
	changes      []change
	givenUp      []*apiv1.LaunchResult
	cannotEnd    map[string]error
	surplusSince map[string]time.Time
}

// census is one group's Pods, set against the ledger.
type census struct {
	leaving []string
	// places counts the hosts of the replicas that stay.
	// A replica counts in full, also while one of its Pods is missing.
	places int
	// unclaimed counts the places that no instance in the ledger has yet. Requested instances will take them.
	unclaimed int
	stuck     string
}

// decide is pure. A group's target is the Pods that stay, and the requested instances that none of them will answer.
// So it is the same however often it is applied, and never below the Pods that exist.
func decide(in input) decision {
	d := decision{cannotEnd: map[string]error{}, surplusSince: map[string]time.Time{}}
	podsOf := map[string][]*pod{}
	for i := range in.pods {
		name := in.pods[i].Metadata.Labels.Group
		podsOf[name] = append(podsOf[name], &in.pods[i])
	}
	groups, indexOf := in.cluster.Spec.WorkerGroupSpecs, map[string]int{}
	for i, g := range groups {
		indexOf[g.GroupName] = i // of two with one name, the config has the later
	}
	for _, name := range slices.Sorted(maps.Keys(in.ledger.Requested)) {
		if _, ok := indexOf[name]; !ok {
			d.giveUp(in.ledger.Requested[name], apiv1.Failure_CONFIGURATION, "the RayCluster has no such group")
		}
	}
	orphans := d.orphans(in, podsOf, indexOf)
	for i, g := range groups {
		if indexOf[g.GroupName] != i {
			continue
		}
		if g.Suspend || in.cluster.Spec.Suspend {
			d.giveUp(in.ledger.Requested[g.GroupName], apiv1.Failure_CONFIGURATION, "the group or its RayCluster is suspended")
			continue
		}
		c := d.count(g, podsOf[g.GroupName], in)
		want := change{index: i, replicas: d.target(g, c, in), toDelete: c.leaving}
		if g.hosts() == 1 {
			// The operator deletes any Pod that such a group names.
			want.toDelete, orphans = append(want.toDelete, orphans...), nil
		}
		d.propose(g, want, in)
	}
	for _, name := range orphans {
		d.cannotEnd[name] = errNoGroup
	}
	return d
}

// orphans are the Pods to end whose group has been removed. The operator leaves them running.
func (d *decision) orphans(in input, podsOf map[string][]*pod, indexOf map[string]int) (names []string) {
	for name, pods := range podsOf {
		if _, ok := indexOf[name]; ok {
			continue
		}
		for _, p := range pods {
			// Naming one that is on its way out would only stall the group that names it.
			if in.ledger.Ending[p.name()] && !p.deleted() {
				names = append(names, p.name())
			}
		}
	}
	return names
}

func (d *decision) count(g group, pods []*pod, in input) census {
	named := map[string]bool{}
	for _, name := range g.ScaleStrategy.WorkersToDelete {
		named[name] = true
	}
	leaves := func(p *pod) bool {
		return in.ledger.Ending[p.name()] || named[p.name()] || p.deleted() || p.exit() != ""
	}
	var c census
	for _, unit := range unitsOf(g, pods) {
		if !slices.ContainsFunc(unit, func(p *pod) bool { return !leaves(p) }) {
			for _, p := range unit {
				// A deleted Pod's name would hold up the operator. But one that picks its own victims counts every Pod
				// that is not named against `replicas`, and would delete another.
				if !p.deleted() || !in.cluster.Spec.EnableInTreeAutoscaling {
					c.leaving = append(c.leaving, p.name())
				}
				if p.stuck(in.wait.unschedulable, in.now) {
					c.stuck = p.name()
				}
			}
			continue
		}
		size := len(unit)
		if unit[0].Metadata.Labels.Replica != "" {
			size = g.hosts()
		}
		c.places, c.unclaimed = c.places+size, c.unclaimed+size
		for _, p := range unit {
			if _, kept := in.ledger.Kept[p.name()]; kept || leaves(p) {
				c.unclaimed--
			}
			if in.ledger.Ending[p.name()] && !p.deleted() {
				d.cannotEnd[p.name()] = errReplicaStays
			}
		}
	}
	c.unclaimed = max(0, c.unclaimed)
	return c
}

// unitsOf sorts Pods into the sets that the operator deletes together.
func unitsOf(g group, pods []*pod) (units [][]*pod) {
	indexOf := map[string]int{}
	for _, p := range pods {
		replica := p.Metadata.Labels.Replica
		if i, ok := indexOf[replica]; ok && replica != "" && g.hosts() > 1 {
			units[i] = append(units[i], p)
		} else {
			indexOf[replica], units = len(units), append(units, []*pod{p})
		}
	}
	return units
}

// target gives up on the requests that the group cannot serve, and returns the replicas for the rest.
func (d *decision) target(g group, c census, in input) int {
	requests := in.ledger.Requested[g.GroupName]
	requests = requests[min(c.unclaimed, len(requests)):]

	wait := in.wait.unschedulable
	class, cause := whyNoPod(in.cluster, c)
	switch {
	case c.stuck != "":
		wait = min(wait, longestOverstay)
	case class == apiv1.Failure_QUOTA && strings.Contains(cause, "-"+strings.ToLower(g.GroupName)+"-worker-"):
		wait = in.wait.quota // the condition is the whole cluster's, but names the Pod
	}
	overdue := slices.IndexFunc(requests, func(r provider.Request) bool { return r.Waited <= wait })
	if overdue < 0 {
		overdue = len(requests)
	}
	d.giveUp(requests[:overdue], class, fmt.Sprintf("the operator made no Pod within %s: %s", config.FormatDuration(wait), cause))
	requests = requests[overdue:]

	if room := max(0, g.maxReplicas()*g.hosts()-c.places); len(requests) > room {
		d.giveUp(requests[room:], apiv1.Failure_UNFILLED, fmt.Sprintf("the group is at its maxReplicas of %d", g.maxReplicas()))
		requests = requests[:room]
	}
	replicas := (c.places + len(requests) + g.hosts() - 1) / g.hosts()
	return min(max(replicas, g.MinReplicas), g.maxReplicas())
}

func whyNoPod(rc *rayCluster, c census) (apiv1.Failure_Class, string) {
	failure, failed := find(rc.Status.Conditions, "ReplicaFailure", "True")
	switch message := strings.ReplaceAll(failure.Message, "\n", ": "); {
	case c.stuck != "":
		return apiv1.Failure_STOCK_OUT, "it waits for Pod " + c.stuck + ", which is stuck terminating"
	case failed && strings.Contains(message, "exceeded quota"):
		return apiv1.Failure_QUOTA, message
	case failed && strings.Contains(message, "is invalid"):
		// The API server quotes the invalid value, which may be a secret.
		return apiv1.Failure_CONFIGURATION, "the API server finds the Pod invalid; see the RayCluster's ReplicaFailure condition"
	case failed:
		return apiv1.Failure_CONFIGURATION, message
	default:
		return apiv1.Failure_STOCK_OUT, "see the RayCluster's events, the namespace's quotas and the operator's log"
	}
}

func (d *decision) giveUp(requests []provider.Request, class apiv1.Failure_Class, message string) {
	for _, r := range requests {
		d.givenUp = append(d.givenUp, provider.Failed(r.Key, class, message))
	}
}

// propose notes a change unless the group is already so.
func (d *decision) propose(g group, want change, in input) {
	slices.Sort(want.toDelete)
	sameNames := slices.Equal(want.toDelete, slices.Sorted(slices.Values(g.ScaleStrategy.WorkersToDelete)))
	if sameNames && want.replicas < g.Replicas && !in.cluster.Spec.EnableInTreeAutoscaling {
		since, seen := in.surplusSince[g.GroupName]
		if !seen {
			since = in.now
		}
		if d.surplusSince[g.GroupName] = since; in.now.Sub(since) < surplusGrace {
			return
		}
	}
	if !sameNames || want.replicas != g.Replicas {
		d.changes = append(d.changes, want)
	}
}
