package config

import (
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/config/tree"
)

const defaultIdleTimeout = 5 * time.Minute

// clusterKeys are the top-level keys of Ray's cluster YAML.
var clusterKeys = []string{
	"cluster_name", "max_workers", "min_workers", "upscaling_speed", "idle_timeout_minutes", "provider", "auth", "docker",
	"available_node_types", "head_node_type", "head_node", "worker_nodes", "metadata", "no_restart",
	"file_mounts", "cluster_synced_files", "file_mounts_sync_continuously", "rsync_exclude", "rsync_filter",
	"initialization_commands", "setup_commands", "head_setup_commands", "worker_setup_commands",
	"head_start_ray_commands", "worker_start_ray_commands",
}

// retiredKeys gives, for each key that Ray has dropped, what to write in its place.
var retiredKeys = map[string]string{
	"initial_workers":             "set min_workers in a node type",
	"autoscaling_mode":            "set upscaling_speed; 99999 is what aggressive was",
	"target_utilization_fraction": "set upscaling_speed, or keep room free with headroom",
	"worker_default_node_type":    "remove it, since any of available_node_types may be launched",
}

// cluster reads Ray's cluster YAML.
type cluster struct {
	*reader
	dialect
	root field
	// launch holds the launch settings that node types inherit.
	launch Launch
}

func (r *reader) readCluster(root field) {
	if !root.is(tree.Map) {
		root.failf("this is %s, but a config is a map with keys such as provider and available_node_types", kindName(root.value.Kind))
		return
	}
	checkClusterKeys(root)
	c := &cluster{reader: r, root: root, dialect: r.readProvider(root.get("provider"))}
	c.readName()
	c.readCap()
	c.readPace()
	c.readSharedLaunch()
	c.readLauncher()
	if types := root.get("available_node_types"); r.file.Provider.Type == providerLocal && !types.get(localType).present() {
		c.readLocalType()
	} else {
		c.readNodeTypes(types)
	}
	c.readOurSettings()
	c.warnOfUnpricedReservations()
}

func checkClusterKeys(root field) {
	known := slices.Concat(clusterKeys, clusterSettings)
	for _, entry := range root.entries() {
		switch {
		case slices.Contains(known, entry.key):
			continue
		case retiredKeys[entry.key] != "":
			entry.failf("Ray no longer has this key: %s", retiredKeys[entry.key])
		case entry.key == "tickscale":
			entry.failf("unknown key: move it under metadata")
		case slices.Contains(nodeTypeKeys, entry.key), slices.Contains(typeSettings, entry.key):
			entry.failf("this key belongs in a node type, under available_node_types")
		case strings.HasPrefix(entry.key, "x-"), strings.HasPrefix(entry.key, "."), strings.HasPrefix(entry.key, "_"):
			entry.failf("unknown key: a holder for anchors can stand under metadata")
		default:
			entry.failf("unknown key%s", suggestion(entry.key, known))
		}
		return
	}
}

func (c *cluster) readName() {
	name := c.root.get("cluster_name")
	c.file.Config.ClusterName = name.name()
	if name.present() || c.file.Provider.Type == "" || c.liveTypes {
		return
	}
	c.file.Config.ClusterName = "default"
	if c.ray {
		name.warnf("is missing, so the cluster is called default and owns every machine tagged so: give it a name")
	}
}

func (c *cluster) readCap() {
	limit, ours := c.root.get("max_workers"), c.ownCap()
	switch {
	case ours.present(): // node types inherit it, so it cannot wait for the rest of our settings
		limit.workerCap() // still checked
		c.file.Config.MaxWorkers = new(ours.workerCap())
	case limit.present():
		c.file.Config.MaxWorkers = new(limit.workerCap())
	case c.maxWorkers > 0:
		c.file.Config.MaxWorkers = new(c.maxWorkers)
		limit.warnf("is missing, so the whole cluster has at most %d workers, whatever its node types allow: set it at the top level", c.maxWorkers)
	case c.file.Provider.Type == providerExternal:
		limit.required("the external provider has no default for it")
	}
	if floor := c.root.get("min_workers"); floor.present() && c.file.Provider.Type != providerLocal {
		floor.warnf("is ignored at the top level: move it into a node type")
	}
}

// ownCap is the `max_workers` that overrides Ray's.
func (c *cluster) ownCap() field { return c.root.get("metadata", "tickscale", "max_workers") }

func (c *cluster) readPace() {
	config := c.file.Config
	switch idle := c.root.get("idle_timeout_minutes"); {
	case idle.written() == "Infinity": // how Python writes .inf into the head's JSON
		config.IdleTimeout = durationpb.New(Never)
	case idle.present():
		config.IdleTimeout = idleTimeout(idle.number(math.Inf(1)) * time.Minute.Seconds())
	case c.file.Provider.Type == providerExternal:
		config.IdleTimeout = durationpb.New(Never)
		idle.warnf("is missing, and the external provider has no default, so idle nodes are never ended: set it")
	default:
		config.IdleTimeout = durationpb.New(defaultIdleTimeout)
	}
	if speed := c.root.get("upscaling_speed"); speed.present() {
		config.UpscalingSpeed = upscalingSpeed(speed)
	} else if c.ray {
		config.UpscalingSpeed = new(1.0)
	}
}

func idleTimeout(seconds float64) *durationpb.Duration {
	if seconds >= Never.Seconds() {
		return durationpb.New(Never)
	}
	return durationpb.New(time.Duration(math.Round(seconds * float64(time.Second))))
}

// upscalingSpeed returns nil for no limit.
func upscalingSpeed(f field) *float64 {
	speed := f.number(math.Inf(1))
	if math.IsInf(speed, 1) {
		return nil
	}
	return &speed
}

// readOurSettings reads the keys that Ray lacks, first in place and then under metadata.tickscale.
func (c *cluster) readOurSettings() {
	metadata := c.root.get("metadata")
	metadata.warnOfMisspeltKeys([]string{"tickscale"})
	warnOfMisplacedSettings(metadata)
	section := metadata.get("tickscale")
	c.checkInPlace(c.root, section, clusterSettings)
	c.readClusterSettings(c.root)
	for _, nodeType := range c.root.get("available_node_types").atMost(maxNodeTypes).entries() {
		c.checkInPlace(nodeType, section.get("node_types", nodeType.key), typeSettings)
		c.readTypeSettings(nodeType)
	}
	c.readSection(section)
}

func (c *cluster) checkInPlace(place, section field, keys []string) {
	for _, key := range keys {
		switch setting, other := place.get(key), section.get(key); {
		case !setting.present():
		case other.present():
			setting.warnf("is overridden by %s on line %d: remove one of the two", other.path, other.line)
		case c.ray:
			setting.warnf("Ray refuses a file with this key: to use the file with Ray too, move it to %s", other.path)
		}
	}
}
