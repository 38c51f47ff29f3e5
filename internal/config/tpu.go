package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// gkeGenerations maps GKE's name for a TPU to its generation.
var gkeGenerations = map[string]string{
	"tpu-v4-podslice": "v4", "tpu-v5-lite-device": "v5e", "tpu-v5-lite-podslice": "v5e", "tpu-v5p-slice": "v5p", "tpu-v6e-slice": "v6e",
}

// readGCPSlice adds what follows from a node being a whole TPU slice: the resource by which work asks for one, and
// its number of hosts.
func readGCPSlice(nodeType *apiv1.NodeType, nodeConfig field) {
	if nodeConfig.get("machineType").present() {
		return
	}
	source := nodeConfig.get("acceleratorType")
	slice := source.written()
	if slice == "" {
		if source = nodeConfig.get("acceleratorConfig"); !source.given() {
			return
		}
		generation := strings.ReplaceAll(strings.ToLower(source.get("type").required("name a generation, such as V4").text()), "_", "")
		slice = sliceName(generation, source.get("topology").required("give one such as 2x2x2"))
	}
	addSliceHead(nodeType.Resources, slice, source)
	if hosts := hostsIn(slice); hosts > 1 {
		nodeType.HostsPerNode = hosts
	}
}

// hostsIn counts the hosts of a slice such as v4-64 as Ray does. It returns 0 for a name of another form.
func hostsIn(slice string) int64 {
	_, size, _ := strings.Cut(slice, "-")
	cores, err := strconv.ParseInt(size, 10, 31)
	if err != nil {
		return 0
	}
	const coresPerHost = 8 // 4 chips of two cores, or 8 chips of one
	return cores / coresPerHost
}

// addGKESliceHead adds the resource by which work asks for a whole slice to a group of Pods.
func addGKESliceHead(resources map[string]float64, nodeSelector field) {
	accelerator, topology := nodeSelector.get("cloud.google.com/gke-tpu-accelerator"), nodeSelector.get("cloud.google.com/gke-tpu-topology")
	if accelerator.written() == "" || topology.written() == "" {
		return
	}
	generation, known := gkeGenerations[accelerator.written()]
	if !known {
		accelerator.warnf("Ray 2.54 does not know this TPU, so the group gets no TPU-...-head resource unless you list it%s",
			suggestion(accelerator.written(), slices.Sorted(maps.Keys(gkeGenerations))))
		return
	}
	addSliceHead(resources, sliceName(generation, topology), accelerator)
}

func addSliceHead(resources map[string]float64, slice string, source field) {
	if len(slice) > maxTypeName {
		source.failf("is longer than the limit of %d bytes", maxTypeName)
	}
	resources["TPU-"+slice+"-head"] = 1
}

// sliceName joins a generation and the slice's number of cores.
func sliceName(generation string, topology field) string {
	const maxCores = 1 << 30
	cores := int64(2)
	if generation == "v5e" || generation == "v5litepod" || generation == "v6e" {
		cores = 1
	}
	for side := range strings.SplitSeq(topology.written(), "x") {
		chips, err := strconv.ParseInt(side, 10, 32)
		if cores *= chips; err != nil || cores <= 0 || cores > maxCores {
			topology.failf("must be a TPU topology such as 2x2x2")
			break
		}
	}
	return fmt.Sprintf("%s-%d", generation, cores)
}
