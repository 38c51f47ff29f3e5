package aws

import (
	"slices"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// Ray's tags, by which either autoscaler finds the workers of the other.
const (
	tagCluster    = "ray-cluster-name"
	tagKind       = "ray-node-type"
	tagNodeType   = "ray-user-node-type"
	tagRayRequest = "ray-launch-request"
	tagRayStatus  = "ray-node-status"
	tagName       = "Name"

	kindWorker = "worker"
	kindHead   = "head"
)

// Our own tags.
const (
	tagCall      = "tickscale-launch"
	tagDigest    = "tickscale-launch-digest"
	tagGroupSize = "tickscale-group-size"
	tagOffering  = "tickscale-offering"
)

// identityTags say whose a machine is. Were a node_config to change one, its machines would be lost.
var identityTags = []string{tagCluster, tagKind, tagNodeType, tagCall, tagGroupSize}

func workerTags(config *apiv1.Config, call provider.Call) []types.Tag {
	nodeType := config.GetNodeTypes()[call.NodeType]
	tag := func(key, value string) types.Tag { return types.Tag{Key: &key, Value: &value} }
	tags := []types.Tag{
		tag(tagCluster, config.GetClusterName()),
		tag(tagKind, kindWorker),
		tag(tagNodeType, call.NodeType),
		tag(tagName, "ray-"+config.GetClusterName()+"-worker"),
		tag(tagRayRequest, call.ID),
		tag(tagRayStatus, "up-to-date"), // the worker sets itself up, so Ray has nothing left to do
		tag(tagCall, call.ID),
		tag(tagDigest, nodeType.GetLaunchDigest()),
	}
	if call.Offering != "" {
		tags = append(tags, tag(tagOffering, call.Offering))
	}
	if nodeType.GetGroupSize() > 1 {
		tags = append(tags, tag(tagGroupSize, strconv.FormatInt(nodeType.GetGroupSize(), 10)))
	}
	return tags
}

// mergeTags lays a node_config's tags for instances over ours, and keeps those for other resources.
func mergeTags(tags []types.Tag, written []types.TagSpecification) []types.TagSpecification {
	var others []types.TagSpecification
	for _, specification := range written {
		if specification.ResourceType != types.ResourceTypeInstance {
			others = append(others, specification)
			continue
		}
		for _, tag := range specification.Tags {
			tags = append(slices.DeleteFunc(tags, func(t types.Tag) bool { return sdk.ToString(t.Key) == sdk.ToString(tag.Key) }), tag)
		}
	}
	return append([]types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: tags}}, others...)
}

func tagValue(tags []types.Tag, key string) string {
	for _, tag := range tags {
		if sdk.ToString(tag.Key) == key {
			return sdk.ToString(tag.Value)
		}
	}
	return ""
}

// is compares the tags exactly, where EC2's filters take * and ? for wildcards.
func is(kind, cluster string, instance types.Instance) bool {
	return cluster != "" && tagValue(instance.Tags, tagCluster) == cluster && tagValue(instance.Tags, tagKind) == kind
}
