package config

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// localType is the one node type of Ray's `local` provider, for the head and the workers alike.
const localType = "local.cluster.node"

func (c *cluster) readLocalType() {
	c.checkLegacyKeys()
	if types := c.root.get("available_node_types"); types.filled() {
		types.failf("Ray's local provider has one node type of its own: remove this section")
	}
	minimum, maximum := c.localLimits()
	if minimum > maximum {
		c.root.get("max_workers").failf("is below min_workers, which is %d (the number of worker_ips unless it is set): set min_workers too", minimum)
	}
	config := c.file.Config
	config.HeadNodeType, config.MaxWorkers = localType, new(maximum)
	config.NodeTypes[localType] = &apiv1.NodeType{MinWorkers: &minimum, MaxWorkers: &maximum}
	launch := c.launch
	launch.NodeConfig, launch.Line = map[string]any{}, c.file.Provider.Line
	c.addLaunch(localType, &launch, nil)
}

func (c *cluster) localLimits() (minimum, maximum int64) {
	provider, floor, limit := c.root.get("provider"), c.root.get("min_workers"), c.root.get("max_workers")
	if provider.get("coordinator_address").present() {
		return floor.count(maxCount), limit.required("it has no default with a coordinator_address").workerCap()
	}
	const hint = "give head_ip and worker_ips, or a coordinator_address"
	provider.get("head_ip").required(hint)
	hosts := int64(len(provider.get("worker_ips").required(hint).items()))
	upToHosts := func(f field) int64 {
		if !f.present() {
			return hosts
		}
		if f.workerCap() > hosts {
			f.warnf("is above the number of worker_ips, so %d is used: lower it, or add hosts", hosts)
		}
		return min(f.workerCap(), hosts)
	}
	return upToHosts(floor), upToHosts(limit)
}

// hostSettings say what a host offers, for which Ray's file has no place.
var hostSettings = []string{"resources", "labels"}

// readHostSettings leaves the launch digest alone, since they only describe the hosts and change none.
func (r *reader) readHostSettings(f field) {
	nodeType := r.file.Config.GetNodeTypes()[f.key]
	if amounts := f.get("resources"); amounts.present() {
		nodeType.Resources = readAmounts(amounts)
		checkTotal(nodeType.GetResources(), amounts)
	}
	if labels := f.get("labels"); labels.present() {
		nodeType.Labels = readLabels(labels)
	}
}
