package config

import (
	"go/version"
	"path"
	"slices"
	"strings"
)

const (
	v2Variable = "RAY_enable_autoscaler_v2"
	// rejection follows the cause. An operator that rejects a spec leaves the Pods as they are.
	rejection = ", and then makes no Pod, not even a new head"
)

// operatorCheck warns of what KubeRay 1.7 does with a manifest: as it stands, and once it has the lines that
// make tickscale its sidecar.
type operatorCheck struct {
	object, spec, options, head field
	kind                        string
	inTree                      bool
	// switched is true once the sidecar is tickscale, and beside when tickscale runs with in-tree autoscaling off.
	switched, beside bool
	// applied is true for an object that came from the API server.
	applied bool
}

func (r *reader) checkOperator(object, spec field) {
	c := operatorCheck{
		object: object, spec: spec, options: spec.get("autoscalerOptions"), head: spec.get("headGroupSpec"), kind: r.file.Kind,
		inTree: spec.get("enableInTreeAutoscaling").isTrue(), applied: r.live || object.get("metadata", "uid").given(),
	}
	c.switched = c.inTree && slices.ContainsFunc(c.options.get("command").items(), func(word field) bool {
		return path.Base(word.written()) == "tickscale"
	})
	c.beside = !c.inTree && c.head.get("rayStartParams", "no-monitor").written() == "true"
	c.checkV2()
	c.checkGroups()
	c.checkSidecar()
	c.checkAuth()
	c.checkUpgrade()
	c.checkUnserved()
}

// headVariable returns the entry of a variable of the head's Ray container.
func (c operatorCheck) headVariable(name string) (field, bool) {
	for i, container := range c.head.get("template", "spec", "containers").items() {
		for _, variable := range container.get("env").items() {
			if i == 0 && variable.get("name").written() == name {
				return variable, true
			}
		}
	}
	return field{}, false
}

func isOn(variable field) bool {
	return slices.Contains([]string{"1", "true"}, variable.get("value").written())
}

func (c operatorCheck) checkV2() {
	const afterSwitch = "autoscalerOptions.version: v2, which the switch to tickscale sets"
	chosen := c.options.get("version").written()
	switch variable, set := c.headVariable(v2Variable); {
	case !set:
	case c.inTree && chosen != "":
		variable.warnf("the operator rejects %s beside autoscalerOptions.version%s: remove the variable", v2Variable, rejection)
	case !c.inTree && isOn(variable):
		variable.warnf("the operator rejects %s while enableInTreeAutoscaling is off%s: remove the variable", v2Variable, rejection)
	case !c.switched && !c.beside:
		variable.warnf("the operator rejects %s beside %s%s: remove the variable in the same edit", v2Variable, afterSwitch, rejection)
	}
	for _, group := range append([]field{c.head}, c.spec.get("workerGroupSpecs").items()...) {
		switch policy := group.get("template", "spec", "restartPolicy"); {
		case policy.written() == "" || policy.written() == "Never":
		case c.inTree && chosen == "v2":
			policy.warnf("the operator rejects any but Never beside autoscalerOptions.version: v2%s: remove it", rejection)
		case !c.switched && !c.beside:
			policy.warnf("the operator rejects any but Never beside %s%s: remove it in the same edit", afterSwitch, rejection)
		}
	}
}

func (c operatorCheck) checkGroups() {
	variable, set := c.headVariable(v2Variable)
	v2 := c.options.get("version").written() == "v2" || set && isOn(variable)
	for _, group := range c.spec.get("workerGroupSpecs").items() {
		if idle := group.get("idleTimeoutSeconds"); idle.given() && !v2 {
			idle.warnf("the operator rejects it without autoscalerOptions.version: v2%s: set that", rejection)
		}
	}
}

func (c operatorCheck) checkSidecar() {
	if !c.switched {
		return
	}
	args := c.options.get("args")
	if !args.filled() {
		args.warnf("is missing, so tickscale gets Ray's start line as its argument, and exits: write [up]")
	}
	namesRay := slices.ContainsFunc(args.items(), func(arg field) bool { return strings.HasPrefix(arg.written()+"=", "--ray=") }) ||
		slices.ContainsFunc(c.options.get("env").items(), func(variable field) bool { return variable.get("name").written() == "TICKSCALE_RAY" })
	if port := c.head.get("rayStartParams", "port"); port.given() && port.written() != "6379" && !namesRay {
		port.warnf("is not where the sidecar looks for the GCS: add --ray=127.0.0.1:PORT to autoscalerOptions.args")
	}
}

func (c operatorCheck) checkAuth() {
	auth, least := c.spec.get("authOptions"), "2.52"
	if auth.get("mode").written() != "token" {
		return
	}
	if auth.get("enableK8sTokenAuth").isTrue() {
		least = "2.55"
	}
	// A version may have a suffix, such as that of an image.
	rayVersion := c.spec.get("rayVersion")
	numbers := strings.SplitN(strings.TrimPrefix(rayVersion.written(), "v"), ".", 3)
	if version.Compare("go"+strings.Join(numbers[:min(len(numbers), 2)], "."), "go"+least) < 0 {
		auth.warnf("the operator rejects this unless rayVersion is %s.0 or later%s: set rayVersion", least, rejection)
	}
}

// checkUpgrade says what applying an edit does. A file may hold the switch and be yet to be applied.
func (c operatorCheck) checkUpgrade() {
	pending := !c.beside && (!c.switched || !c.applied)
	strategy, settings := c.object.get("spec", "upgradeStrategy", "type"), c.object.get("metadata", "annotations", Annotation)
	switch {
	case !pending:
	case c.kind == rayCluster && strategy.written() == "Recreate":
		strategy.warnf("on the switch to tickscale, the operator deletes every Pod at once to recreate it, busy or not: " +
			"set it to None for the switch, or switch between jobs")
	case c.kind == "RayService" && strategy.written() == "None":
		strategy.warnf("keeps the switch to tickscale from reaching a running RayService's cluster: patch that RayCluster as well")
	case c.kind == "RayService":
		c.spec.warnf("on a running RayService, the switch to tickscale starts a second whole cluster, and ends the first once that serves: " +
			"have the room for both")
	}
	if settings.given() && (c.kind == "RayService" || c.kind == "RayJob" && c.applied) {
		settings.warnf("is copied to the %s's RayCluster when that is made, and an edit here does not reach a running one: "+
			"annotate that RayCluster as well", c.kind)
	}
}

// checkUnserved names the settings that later Rays' autoscalers act on, and tickscale does not.
func (c operatorCheck) checkUnserved() {
	if idle := c.spec.get("idleTerminationOptions"); idle.given() {
		idle.warnf("idle-cluster termination is the work of Ray's own autoscaler, and tickscale does not do it: " +
			"the workers go when idle, but the head stays until you delete the cluster")
	}
	if resize := c.object.get("metadata", "annotations", "ray.io/ippr"); resize.given() {
		resize.warnf("tickscale does not resize Pods in place, so work that needs more than a group's own size waits: " +
			"add a group of the larger size")
	}
}
