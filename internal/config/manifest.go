package config

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/config/tree"
	"github.com/tickscale/tickscale/internal/spelling"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Annotation holds our own settings on a RayCluster, RayJob or RayService, as YAML or JSON.
const Annotation = "tickscale.io/settings"

// HeadGroup is the node type of a RayCluster's head.
const HeadGroup = "headgroup"

const rayCluster = "RayCluster"

// clusterSpecPaths says where each kind of object has its cluster.
var clusterSpecPaths = map[string][]string{
	rayCluster:   {"spec"},
	"RayJob":     {"spec", "rayClusterSpec"},
	"RayService": {"spec", "rayClusterConfig"},
	"RayCronJob": {"spec", "jobTemplate", "rayClusterSpec"},
}

func isKubernetesObject(document field) bool {
	return document.is(tree.Map) && (document.get("kind").present() || document.get("apiVersion").present())
}

func kindOf(object field) string { return object.get("kind").written() }

// readManifests reads the file's first RayCluster, or else the first object that embeds one.
func (r *reader) readManifests(documents []field) {
	var objects []field
	for _, document := range documents {
		if isKubernetesObject(document) && strings.HasSuffix(kindOf(document), "List") {
			objects = append(objects, document.get("items").items()...)
		} else {
			objects = append(objects, document)
		}
	}
	all := slices.DeleteFunc(objects, func(object field) bool { return !isKubernetesObject(object) })
	objects = slices.DeleteFunc(slices.Clone(all), func(object field) bool { return clusterSpecPaths[kindOf(object)] == nil })
	if len(objects) == 0 {
		for _, object := range all {
			kind := object.get("kind").required("write RayCluster, RayJob or RayService")
			if meant := spelling.Closest(kind.written(), slices.Sorted(maps.Keys(clusterSpecPaths))); meant != "" {
				kind.failf("%s is unknown; did you mean %s?", quote(kind.written()), meant)
			}
		}
		documents[0].failf("the file has Kubernetes objects, but no RayCluster, RayJob or RayService")
		return
	}
	chosen := max(slices.IndexFunc(objects, func(object field) bool { return kindOf(object) == rayCluster }), 0)
	for i, object := range objects {
		if i != chosen {
			object.warnf("this %s is ignored, since only the %s on line %d is read: give each cluster its own file",
				kindOf(object), kindOf(objects[chosen]), objects[chosen].line)
		}
	}
	r.readManifest(objects[chosen], kindOf(objects[chosen]))
}

func (r *reader) readManifest(object field, kind string) {
	metadata, config := object.get("metadata"), r.file.Config
	r.file.Kind = kind
	r.file.Provider = Provider{
		Type: ProviderKubeRay, HasPods: true, Namespace: metadata.get("namespace").written(),
		Settings: map[string]any{}, Line: object.line,
	}
	config.ClusterName = cmp.Or(metadata.get("name").name(), metadata.get("generateName").name())
	config.HeadNodeType = HeadGroup

	spec := object.get(clusterSpecPaths[kind]...).required("it describes the cluster; for a job on an existing cluster, give that RayCluster")
	spec.warnOfMisspeltKeys([]string{"headGroupSpec", "workerGroupSpecs", "autoscalerOptions", "enableInTreeAutoscaling"})
	r.readAutoscalerOptions(spec.get("autoscalerOptions"))
	head := spec.get("headGroupSpec").required("describe the head's Pod")
	r.readGroup(HeadGroup, head, &apiv1.NodeType{MinWorkers: new(int64(0)), MaxWorkers: new(int64(0))})
	groups := spec.get("workerGroupSpecs")
	for _, group := range groups.atMost(maxNodeTypes - 1).items() {
		r.readWorkerGroup(group)
	}
	var sum int64
	for _, nodeType := range config.GetNodeTypes() {
		sum += nodeType.GetMaxWorkers()
	}
	config.MaxWorkers = &sum
	if inTree := spec.get("enableInTreeAutoscaling"); groups.filled() && !inTree.isTrue() {
		inTree.warnf("is off, so the operator may delete busy Pods whenever replicas falls, and adds no sidecar: set it to true, " +
			"unless tickscale runs as its own Deployment (docs/kuberay.md)")
	}
	r.readAnnotation(metadata.get("annotations"))
	r.checkOperator(object, spec)
}

func (r *reader) readAutoscalerOptions(options field) {
	const unlimitedSpeed = 1000.0
	config := r.file.Config
	options.warnOfMisspeltKeys([]string{"idleTimeoutSeconds", "upscalingMode"})
	config.IdleTimeout = durationpb.New(time.Minute)
	if idle := options.get("idleTimeoutSeconds"); idle.given() {
		config.IdleTimeout = idleTimeout(idleSeconds(idle))
	}
	config.UpscalingSpeed = new(unlimitedSpeed)
	switch mode := options.get("upscalingMode"); mode.written() {
	case "Conservative":
		config.UpscalingSpeed = new(1.0)
	case "", "Default", "Aggressive":
	default:
		mode.warnf("is unknown, and read as Default%s", suggestion(mode.written(), []string{"Conservative", "Default", "Aggressive"}))
	}
}

func (r *reader) readWorkerGroup(group field) {
	group.warnOfMisspeltKeys([]string{"groupName", "replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds", "rayStartParams", "resources", "labels"})
	nameField := group.get("groupName").required("name the group")
	name := nameField.text()
	if name == "" || len(name) > maxTypeName {
		nameField.failf("must have 1 to %d bytes", maxTypeName)
	}
	if earlier := r.file.Launch[name]; earlier != nil {
		nameField.warnf("%s is also the node type of the group on line %d, which this group replaces: rename it", quote(name), earlier.Line)
	}
	orDefault := func(f field, limit float64, absent int64) int64 {
		if !f.given() {
			return absent
		}
		return f.count(limit)
	}
	hosts := max(orDefault(group.get("numOfHosts"), maxGroupSize, 1), 1)
	nodeType := &apiv1.NodeType{MaxWorkers: new(hosts * orDefault(group.get("maxReplicas"), math.MaxInt32, math.MaxInt32))}
	floor := group.get("minReplicas")
	setMinimum(nodeType, hosts*orDefault(floor, maxCount/maxGroupSize, 0), floor)
	if hosts > 1 {
		nodeType.GroupSize = &hosts
	}
	if idle := group.get("idleTimeoutSeconds"); idle.given() {
		setIdleTimeout(nodeType, idle)
	}
	if suspend := group.get("suspend"); suspend.isTrue() {
		suspend.warnf("does not change the group's limits, and with enableInTreeAutoscaling the operator stops scaling every group: " +
			"set minReplicas and maxReplicas to 0 in its place")
	}
	if priority := group.get("priority"); priority.given() && priority.written() != "0" {
		priority.warnf("is ignored, as in Ray 2.54: set node_types.%s.priority in the annotation %s", name, Annotation)
	}
	r.readGroup(name, group, nodeType)
}

func (r *reader) readGroup(name string, group field, nodeType *apiv1.NodeType) {
	if r.err != nil {
		return
	}
	nodeType.Labels = readLabels(group.get("labels"))
	if labels := group.get("rayStartParams", "labels"); labels.written() != "" {
		labels.warnf("is ignored, and the operator refuses it: move the labels to the group's own labels")
	}
	nodeType.Resources = groupResources(group)
	if r.live && r.err != nil {
		r.warn(r.err.Line, r.err.Message+"; until then, no work launches the group "+name)
		r.err, nodeType.Resources, nodeType.Labels = nil, nil, nil
	}
	r.file.Config.NodeTypes[name] = nodeType
	r.addLaunch(name, &Launch{NodeConfig: map[string]any{}, Line: group.line}, map[string]any{
		"template":       group.get("template").plainMap(),
		"rayStartParams": group.get("rayStartParams").plainMap(),
		"numOfHosts":     max(nodeType.GetGroupSize(), 1),
	})
}

func (r *reader) readAnnotation(annotations field) {
	for _, other := range annotations.entries() {
		// The provider keeps a note of its own in tickscale.io/tick.
		ours := strings.HasPrefix(other.key, "tickscale") && other.key != "tickscale.io/tick"
		if other.key != Annotation && (ours || spelling.Closest(other.key, []string{Annotation}) != "") {
			other.warnf("unknown annotation; did you mean %s?", Annotation)
		}
	}
	annotation := annotations.get(Annotation)
	if !annotation.given() {
		return
	}
	if annotation.is(tree.Map) {
		annotation.failf("an annotation is text: put a | after the colon")
	}
	sections := r.documents([]byte(annotation.text()), func(line int) int {
		if annotation.value.Block {
			return annotation.value.Line + line
		}
		return annotation.line
	})
	if len(sections) > 1 {
		sections[1].failf("%s holds one document: remove the --- above", Annotation)
	} else if len(sections) == 1 {
		sections[0].path = Annotation
		r.readSection(sections[0])
	}
}
