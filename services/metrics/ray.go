package metrics

import (
	"github.com/tickscale/tickscale/internal/inspect/status"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// ray sends the gauges of Ray's own autoscaler, with Ray's meanings: the head is an active node, and "failed" is TERMINATING.
func (s scrape) ray(types []*apiv1.TypeStatus) {
	session, version := s.snapshot.GetFramework().GetSessionName(), s.snapshot.GetFramework().GetVersion()
	nodes := func(autoscalerName, clusterName, help string, count func(*apiv1.TypeStatus) int64) {
		autoscaler := s.gauge(autoscalerName, help, "SessionName", "NodeType")
		cluster := s.gauge(clusterName, help, "SessionName", "Version", "node_type")
		for _, t := range types {
			autoscaler(float64(count(t)), session, t.GetName())
			cluster(float64(count(t)), session, version, t.GetName())
		}
	}
	nodes("autoscaler_active_nodes", "ray_cluster_active_nodes", "Nodes in RUNNING, REPLACING, STOP_REQUESTED or STOPPING.",
		func(t *apiv1.TypeStatus) int64 { return t.GetActive() + t.GetHeads() })
	nodes("autoscaler_pending_nodes", "ray_cluster_pending_nodes", "Nodes in QUEUED, REQUESTED, ALLOCATED or INSTALLING.",
		(*apiv1.TypeStatus).GetPending)
	nodes("autoscaler_recently_failed_nodes", "ray_cluster_failed_nodes", "Nodes in TERMINATING, whether or not they failed.",
		func(t *apiv1.TypeStatus) int64 { return t.GetStates()[apiv1.Node_TERMINATING.String()] })

	active, pending := s.configuredResources(types)
	activeResources := s.gauge("autoscaler_cluster_resources", "The types' resources, summed over active nodes.", "SessionName", "resource")
	pendingResources := s.gauge("autoscaler_pending_resources", "The types' resources, summed over pending nodes.", "SessionName", "resource")
	for name := range active {
		activeResources(status.RoundAmount(active[name]), session, name)
		pendingResources(status.RoundAmount(pending[name]), session, name)
	}
}

// configuredResources sums the sizes that the config gives. A node that it does not size counts with what it reported.
func (s scrape) configuredResources(types []*apiv1.TypeStatus) (active, pending status.Amounts) {
	active, pending = status.Amounts{}, status.Amounts{}
	for _, t := range types {
		active.Add(t.GetResources(), 0)
	}
	config := s.snapshot.GetConfig()
	for _, node := range s.snapshot.GetNodes() {
		size := status.OfferingOf(config, node).Resources(config)
		switch {
		case node.GetUnmanaged() && !node.GetHead():
		case status.Pending(node):
			pending.Add(size, 1)
			active.Add(size, 0)
		case !status.Active(node):
		case len(size) == 0:
			active.Add(node.GetTotal(), 1)
		default:
			active.Add(size, 1)
		}
	}
	return active, pending
}
