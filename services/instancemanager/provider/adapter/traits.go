package adapter

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
)

// traits are the ways in which Ray's providers differ, as far as this package must know.
type traits struct {
	// pool is set where machines are hosts that are always there. A create takes free ones at once, silently takes fewer
	// if there are none, and a termination only gives them back, so Ray must be stopped on them first.
	pool bool
	// noUpdates is set where machines set themselves up.
	noUpdates bool
	// lanes is set where a create holds a lock that every other call needs, and the provider keeps nothing in memory.
	lanes bool
}

func traitsOf(file *config.File) traits {
	noUpdates, _ := file.Provider.Settings["disable_node_updaters"].(bool)
	return traits{pool: file.Provider.Type == "local", noUpdates: noUpdates, lanes: file.Provider.Type == "gcp"}
}

// instanceType is the cloud's name for a type's machines, which Ray shows beside their nodes.
func instanceType(launch *config.Launch) string {
	if launch == nil {
		return ""
	}
	azure, _ := launch.NodeConfig["azure_arm_parameters"].(map[string]any)
	text := func(value any) string { s, _ := value.(string); return s }
	return cmp.Or(text(launch.NodeConfig["InstanceType"]), text(launch.NodeConfig["machineType"]), text(azure["vmSize"]))
}

// refusal returns a *config.Error for what cannot work through the adapter.
func refusal(file *config.File) error {
	if file.Provider.Type == "readonly" {
		return file.Errorf(file.Provider.Line, "Ray's readonly provider cannot launch machines: use --dry-run")
	}
	for _, name := range slices.Sorted(maps.Keys(file.Launch)) {
		launch := file.Launch[name]
		if policy.MaxWorkers(file.Config, name) == 0 {
			continue
		}
		if slice := multiHostSlice(file.Config.GetNodeTypes()[name].GetResources()); slice != "" && file.Provider.Type == "gcp" {
			return file.Errorf(launch.Line, "node type %s is the multi-host TPU slice %s, which tickscale cannot launch on GCP, "+
				"since Ray gives all its hosts one id: set its max_workers to 0, or use KubeRay", name, slice)
		}
		if file.Provider.Type == config.ProviderAWS && launch.NodeConfig["SubnetIds"] == nil {
			return file.Errorf(launch.Line, "node type %s has no SubnetIds, which Ray's provider needs and `ray up` fills in: "+
				"use ~/ray_bootstrap_config.yaml from the head", name)
		}
	}
	return nil
}

var sliceHead = regexp.MustCompile(`^TPU-((\w+)-(\d+))-head$`)

// multiHostSlice counts as Ray does: a host has 8 cores, on 4 chips or, in the generations with single cores, on 8.
func multiHostSlice(resources map[string]float64) string {
	const coresOnHost = 8
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		if match := sliceHead.FindStringSubmatch(name); match != nil {
			if cores, _ := strconv.Atoi(match[3]); cores > coresOnHost {
				return match[1]
			}
		}
	}
	return ""
}
