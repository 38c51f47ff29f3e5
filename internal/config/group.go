package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tickscale/tickscale/internal/config/tree"
)

var migDevice = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`nvidia\.com/mig-\d+g\.\d+gb$`) })

// startParams maps the start parameters that set one resource to that resource.
var startParams = [][2]string{{"num-cpus", cpu}, {"num-gpus", gpu}, {"memory", memory}}

// groupResources predicts what a node of a KubeRay group will offer. Each step fills in what the earlier ones
// left open. Where Ray's autoscaler and the operator differ, it follows the operator, which starts the node.
func groupResources(group field) map[string]float64 {
	pod := group.get("template", "spec")
	resources := declaredResources(group.get("resources"))
	addStartParams(resources, group.get("rayStartParams"), group.get("resources").filled())
	sizes := rayContainer(pod.get("containers")).get("resources")
	addCPUAndMemory(resources, sizes)
	addGPUs(resources, sizes)
	addAccelerators(resources, sizes)
	if _, ok := resources[tpu]; ok {
		addGKESliceHead(resources, pod.get("nodeSelector"))
	}
	if len(resources) > maxResources {
		group.failf("has more than the limit of %d resources", maxResources)
	}
	checkTotal(resources, group)
	return resources
}

func rayContainer(containers field) field {
	all := containers.required("describe the Ray container").items()
	if len(all) == 0 {
		containers.failf("is empty: describe the Ray container")
		containers.value = nil
		return containers
	}
	// The name says more than the image, which a sidecar often shares.
	likeness := func(container field) int {
		name, score := container.get("name").written(), 0
		if strings.Contains(name, "head") || strings.Contains(name, "worker") || name == "ray" {
			score += 2
		}
		if strings.Contains(container.get("image").written(), "ray") {
			score++
		}
		return score
	}
	if best := slices.MaxFunc(all, func(a, b field) int { return cmp.Compare(likeness(a), likeness(b)) }); likeness(best) > likeness(all[0]) {
		all[0].warnf("the first container always runs Ray and sets the node's size, but %s looks like the Ray container: list it first",
			quote(best.get("name").written()))
	}
	return all[0]
}

// declaredResources reads a group's own `resources`.
func declaredResources(declared field) map[string]float64 {
	resources := map[string]float64{}
	for _, amount := range declared.atMost(maxResources).entries() {
		name := amount.keyName(maxName)
		switch lower := strings.ToLower(name); {
		case lower == "cpu":
			name, resources[cpu] = cpu, amount.wholeQuantity()
		case lower == memory:
			name, resources[memory] = memory, amount.memoryQuantity()
		case isGPUKey(lower):
			name, resources[gpu] = gpu, amount.wholeQuantity()
		default:
			resources[name] = amount.quantity()
			warnOfMisspeltResource(amount)
			if whole := amount.wholeQuantity(); whole != resources[name] {
				amount.warnf("the node gets %s, and so does the plan, but Ray's own autoscaler expects %s: write a whole number for the two to agree",
					formatNumber(resources[name]), formatNumber(whole))
			}
		}
		if name != amount.key {
			amount.warnf("is %[1]s to the operator and to tickscale, but a custom resource to Ray's own autoscaler: write %[1]s", name)
		}
	}
	return resources
}

func isGPUKey(key string) bool { return strings.HasSuffix(key, "gpu") || migDevice().MatchString(key) }

func addStartParams(resources map[string]float64, params field, declared bool) {
	const conflict = "the operator refuses a group that also has its own resources: move this there"
	params.warnOfMisspeltKeys([]string{"num-cpus", "num-gpus", "memory", "resources"})
	for _, pair := range startParams {
		param, name := params.get(pair[0]), pair[1]
		if declared && param.given() {
			param.warnf(conflict)
		}
		if _, set := resources[name]; !set && param.given() {
			resources[name] = wholeParam(param)
		}
	}
	if custom := params.get("resources"); custom.given() && declared {
		custom.warnf("is ignored, and " + conflict)
	} else if custom.given() {
		maps.Copy(resources, customResources(custom))
	}
}

func wholeParam(param field) float64 {
	if param.isNumber() {
		param.warnf("Kubernetes refuses a start parameter without quotes: write %s", quote(param.written()))
		return float64(param.count(maxAmount))
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(param.text()), "_", ""), 10, 64)
	if err != nil {
		param.failf("is %s, but must be a whole number with no unit or variable; leave it out to use the container's limit", quote(param.written()))
		return 0
	}
	return param.within(float64(n), maxAmount)
}

// customResources reads the start parameter `resources`: JSON in a further pair of quotes, which are for the shell.
func customResources(param field) map[string]float64 {
	const example = `'"{\"name\": 1}"'`
	if param.is(tree.Map) {
		param.failf("must be JSON in two pairs of quotes, such as %s", example)
	}
	text := strings.TrimSpace(param.text())
	if strings.HasPrefix(text, "{") {
		param.warnf("lacks the inner pair of quotes, without which the shell breaks it up and Ray cannot read it: write it like %s", example)
	} else if len(text) >= 2 {
		text = text[1 : len(text)-1]
	}
	var resources map[string]float64
	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, `\`, "")), &resources); err != nil {
		param.failf("must be JSON that maps names to numbers, in two pairs of quotes, such as %s", example)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		amount := param.child(tree.Entry{Key: name})
		amount.keyName(maxName)
		if n := amount.within(resources[name], maxAmount); n != float64(int64(n)) {
			amount.warnf("the node gets %s, and so does the plan, but Ray's own autoscaler fails on a fraction: write a whole number", formatNumber(n))
		}
		meant := cmp.Or(MeantResource(name), name)
		switch i := slices.IndexFunc(startParams, func(pair [2]string) bool { return pair[1] == meant }); {
		case i < 0:
			warnOfMisspeltResource(amount)
		case meant == name:
			amount.warnf("overrides the container's size, but ray start does not take it here: use %s", startParams[i][0])
		default:
			amount.warnf("is a custom resource, which no ordinary task asks for: use %s", startParams[i][0])
		}
	}
	return resources
}

// size returns a container's limit of something, or else its request.
func size(sizes field, key string) field {
	if limit := sizes.get("limits", key); limit.given() {
		return limit
	}
	return sizes.get("requests", key)
}

func addCPUAndMemory(resources map[string]float64, sizes field) {
	if _, set := resources[cpu]; !set {
		if !size(sizes, "cpu").given() {
			sizes.failf("the number of CPUs is not given: set limits.cpu here, or num-cpus in rayStartParams")
			return
		}
		resources[cpu] = size(sizes, "cpu").wholeQuantity()
	}
	amount := size(sizes, memory)
	if _, set := resources[memory]; set || !amount.given() {
		return
	}
	resources[memory] = amount.memoryQuantity()
	if !sizes.get("limits", memory).given() {
		amount.warnf("is what the plan counts on, but with no limit the node reports whatever memory it detects: set limits.memory")
	}
}

func addGPUs(resources map[string]float64, sizes field) {
	if _, set := resources[gpu]; set {
		return
	}
	for _, section := range []string{"limits", "requests"} {
		amounts := sizes.get(section).entries()
		slices.SortFunc(amounts, func(a, b field) int { return cmp.Compare(a.key, b.key) }) // the order in which the operator looks
		for _, amount := range amounts {
			if !isGPUKey(amount.key) || !amount.given() || amount.quantity() == 0 {
				continue
			}
			resources[gpu] = amount.wholeQuantity()
			if migDevice().MatchString(amount.key) {
				amount.warnf("is a GPU to the operator and to tickscale, but nothing to Ray's own autoscaler: set num-gpus in rayStartParams for all to agree")
			}
			return
		}
	}
}

func addAccelerators(resources map[string]float64, sizes field) {
	_, hasTPU := resources[tpu]
	_, hasNeuron := resources[neuronCores]
	if cores := sizes.get("limits", "aws.amazon.com/neuroncore"); !hasTPU && !hasNeuron && cores.given() && cores.quantity() > 0 {
		resources[neuronCores] = cores.wholeQuantity()
		cores.warnf("is %[1]s to the operator and to tickscale, but nothing to Ray's own autoscaler: list %[1]s among the group's resources for all to agree", neuronCores)
	}
	for _, section := range []string{"requests", "limits"} {
		if chips := sizes.get(section, "google.com/tpu"); !hasTPU && chips.given() && chips.quantity() > 0 {
			resources[tpu] = chips.wholeQuantity()
		}
	}
}
