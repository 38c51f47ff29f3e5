package config

import (
	"maps"
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/config/tree"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// nodeTypeKeys are the keys of a node type in Ray.
var nodeTypeKeys = []string{
	"resources", "labels", "min_workers", "max_workers", "idle_timeout_s", "node_config",
	"initialization_commands", "worker_setup_commands", "docker",
}

func (c *cluster) readNodeTypes(types field) {
	legacy := c.checkLegacyKeys() && !types.present()
	switch {
	case types.filled():
	case !types.present() && c.liveTypes:
		return // the live RayCluster has them
	case !types.present() && c.types != "":
		types.value = c.documents([]byte(c.types), func(int) int { return types.line })[0].value
		types.fileLine = func(int) int { return c.root.line }
	default:
		types.required("describe at least one node type").failf("must describe at least one node type")
	}
	c.readHead(types)
	known := slices.Concat(nodeTypeKeys, typeSettings)
	var minimum int64
	for _, nodeType := range types.atMost(maxNodeTypes).entries() {
		nodeType.required("give its resources; is the file cut off?").refuseUnknownKeys(known)
		c.readNodeType(nodeType)
		minimum += nodeType.get("min_workers").count(maxCount)
		if limit := c.file.Config.MaxWorkers; limit != nil && minimum > *limit && !c.ownCap().present() {
			nodeType.get("min_workers").failf("brings the sum of min_workers to %d, above the cluster's max_workers of %d: raise that, or lower this", minimum, *limit)
		}
		if c.err != nil {
			return
		}
	}
	if legacy {
		c.renameLegacyTypes()
	}
}

func (c *cluster) readHead(types field) {
	head := c.root.get("head_node_type")
	name := head.name()
	if !head.present() {
		if !c.needsHead {
			return
		}
		if name = c.head; !types.get(name).present() {
			head.required("name the head's type, one of available_node_types")
		}
	}
	if !types.get(name).present() {
		var names []string
		for _, nodeType := range types.atMost(maxNodeTypes).entries() {
			names = append(names, nodeType.key)
		}
		head.failf("%s is not one of available_node_types%s", quote(name), suggestion(name, names))
	}
	c.file.Config.HeadNodeType = name
}

func (c *cluster) readNodeType(f field) {
	name := f.keyName(maxTypeName)
	nodeType := &apiv1.NodeType{Labels: readLabels(f.get("labels"))}
	c.file.Config.NodeTypes[name] = nodeType
	switch limit := f.get("max_workers"); {
	case limit.present():
		nodeType.MaxWorkers = new(limit.workerCap())
	case name == c.file.Config.GetHeadNodeType():
		nodeType.MaxWorkers = new(int64(0))
	case c.file.Config.MaxWorkers != nil:
		nodeType.MaxWorkers = new(c.file.Config.GetMaxWorkers())
	default:
		limit.warnf("is missing here and at the top level, so nothing limits the number of these workers: set one of the two")
	}
	setMinimum(nodeType, f.get("min_workers").count(maxCount), f.get("min_workers"))
	if idle := f.get("idle_timeout_s"); idle.present() {
		setIdleTimeout(nodeType, idle)
	}
	c.readTypeResources(nodeType, f)
	c.addLaunch(name, c.typeLaunch(f), nil)
}

// setMinimum needs the type's cap to be set. A minimum above it is kept as written; the planner stops at the cap.
func setMinimum(nodeType *apiv1.NodeType, minimum int64, f field) {
	if nodeType.MaxWorkers != nil && minimum > nodeType.GetMaxWorkers() {
		f.warnf("comes to %d, but the type's maximum is %d, which wins: lower this, or raise the maximum",
			minimum, nodeType.GetMaxWorkers())
	}
	nodeType.MinWorkers = &minimum
}

func setIdleTimeout(nodeType *apiv1.NodeType, f field) {
	nodeType.IdleTimeout = idleTimeout(idleSeconds(f))
}

func idleSeconds(f field) float64 {
	seconds := f.signed()
	if seconds < 0 {
		f.warnf("is negative, which ends a node as soon as it is idle and does not mean never: write 0, or a very long time")
	}
	return max(seconds, 0)
}

func (c *cluster) readTypeResources(nodeType *apiv1.NodeType, f field) {
	written := f.get("resources")
	launchable := nodeType.MaxWorkers == nil || nodeType.GetMaxWorkers() > 0
	if c.catalog == "" && (c.ray || launchable) {
		written.required("say what a node offers, such as {CPU: 4}")
	}
	nodeType.Resources = readAmounts(written)
	for _, amount := range written.entries() {
		// `ray start` takes whole numbers for its own resources, and Ray's schema for all.
		if c.ray || c.wholeBuiltIns && slices.Contains(builtInResources, amount.key) {
			amount.count(math.Inf(1))
		}
	}
	if c.readNodeConfig != nil {
		c.readNodeConfig(nodeType, f.get("node_config"))
	}
	checkTotal(nodeType.GetResources(), written)
	if launchable && len(nodeType.GetResources()) == 0 && !c.emptyResources {
		written.warnf("is empty, and is filled in on AWS only, so no task will ever launch this type: say what a node offers, such as {CPU: 4}")
	}
}

// checkLegacyKeys reports whether the file has a key from before Ray had node types.
func (c *cluster) checkLegacyKeys() (found bool) {
	for _, key := range []string{"head_node", "worker_nodes"} {
		switch legacy := c.root.get(key); {
		case legacy.filled() || legacy.is(tree.Text):
			legacy.failf("Ray no longer reads this key: move its content to the node_config of a type in available_node_types")
		case legacy.present():
			legacy.warnf("is an old key that has no effect: remove it")
			found = true
		}
	}
	return found
}

// renameLegacyTypes gives the two default types the names that they have in a file with legacy keys.
func (c *cluster) renameLegacyTypes() {
	const head, worker = "ray-legacy-head-node-type", "ray-legacy-worker-node-type"
	config := c.file.Config
	if len(config.GetNodeTypes()) != 2 {
		return
	}
	for _, old := range slices.Collect(maps.Keys(config.GetNodeTypes())) {
		name := worker
		if old == config.GetHeadNodeType() {
			name = head
		}
		config.NodeTypes[name], c.file.Launch[name] = config.GetNodeTypes()[old], c.file.Launch[old]
		delete(config.NodeTypes, old)
		delete(c.file.Launch, old)
	}
	config.HeadNodeType = head
}
