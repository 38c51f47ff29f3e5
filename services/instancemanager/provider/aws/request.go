package aws

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

const useBootstrapFile = "tickscale does not fill it in, but `ray up` does: use ~/ray_bootstrap_config.yaml from the head"

// nodeConfig is a type's `node_config`: the parameters of RunInstances, and one key of Ray's.
type nodeConfig struct {
	ec2.RunInstancesInput
	SubnetIds []string
	// templateMarket is the launch template's, once that has been read.
	templateMarket types.MarketType
}

// check refuses a file whose workers could not be launched, or not be found again.
func check(file *config.File) error {
	if err := userdata.Check(file); err != nil {
		return err
	}
	if file.Config.GetClusterName() == "" {
		return file.Errorf(file.Provider.Line, "cluster_name is empty, but it is what marks this cluster's machines")
	}
	for _, name := range userdata.Launchable(file) {
		if _, err := readNodeConfig(file, name); err != nil {
			return err
		}
	}
	return nil
}

// readNodeConfig returns a new value each time, which the caller may change.
func readNodeConfig(file *config.File, typeName string) (*nodeConfig, error) {
	launch := file.Launch[typeName]
	if launch == nil {
		return nil, fmt.Errorf("node type %q is no longer in the config", typeName)
	}
	refuse := func(key, cause string) error {
		line, written := launch.NodeConfigLines[key]
		if !written {
			line = launch.Line
		}
		return file.Errorf(line, "available_node_types.%s.node_config.%s: %s", typeName, key, cause)
	}
	node := &nodeConfig{}
	for _, key := range slices.Sorted(maps.Keys(launch.NodeConfig)) {
		if err := node.decode(key, launch.NodeConfig[key]); err != nil {
			return nil, refuse(key, err.Error())
		}
	}
	ours := workerTags(file.Config, provider.Call{NodeType: typeName})
	merged := mergeTags(slices.Clone(ours), node.TagSpecifications)[0].Tags
	switch image := sdk.ToString(node.ImageId); {
	case node.InstanceType == "":
		return nil, refuse("InstanceType", "is missing")
	case image == "" && node.LaunchTemplate == nil, strings.EqualFold(image, "latest_dlami"):
		return nil, refuse("ImageId", "must name an AMI; "+useBootstrapFile)
	case node.isPersistentSpot():
		return nil, refuse("InstanceMarketOptions", "a persistent spot request starts a new machine for each that is ended: use SpotInstanceType one-time")
	}
	for _, key := range identityTags {
		if tagValue(merged, key) != tagValue(ours, key) {
			return nil, refuse("TagSpecifications", "the tag "+key+" is how the cluster's machines are found: remove it")
		}
	}
	return node, nil
}

// decode sets one parameter. Its error never repeats a value.
func (n *nodeConfig) decode(key string, value any) error {
	data, err := json.Marshal(map[string]any{key: value})
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(n)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("RunInstances takes %s as %s", strings.TrimPrefix(mismatch.Field, "RunInstancesInput."), mismatch.Type.Kind())
	}
	if err != nil {
		if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
			return fmt.Errorf("RunInstances has no parameter %s", name)
		}
		return errors.New("RunInstances does not take this value")
	}
	return nil
}

func (n *nodeConfig) isPersistentSpot() bool {
	market := n.InstanceMarketOptions
	return market != nil && market.SpotOptions != nil && market.SpotOptions.SpotInstanceType == types.SpotInstanceTypePersistent
}

// choice returns the parameter that says where a machine goes, and the subnets to choose from. It is "" when the
// node_config leaves no choice.
func (n *nodeConfig) choice() (parameter string, subnets []string) {
	switch {
	case len(n.NetworkInterfaces) > 0:
	case len(n.SubnetIds) > 0:
		return paramSubnet, distinct(n.SubnetIds)
	case n.SubnetId == nil && n.zone() == "":
		return paramZone, nil // in the default VPC
	}
	return "", nil
}

// placesOf returns where a call may launch, in the order to try, and the parameter that holds the choice.
// An offering never leaves its zone.
func placesOf(file *config.File, node *nodeConfig, call provider.Call) (parameter string, places []string) {
	parameter, places = node.choice()
	switch offered := listingOf(file, call).GetParameters(); {
	case call.Offering != "" && parameter == paramSubnet:
		places = distinct(strings.Split(offered[paramSubnets], ","))
	case call.Offering != "":
		parameter, places = paramZone, distinct([]string{offered[paramZone]}) // none if a subnet fixes the zone
	case parameter == paramZone:
		places = zones(file)
	}
	return parameter, places
}

// subnets returns all that the node_config may launch in.
func (n *nodeConfig) subnets() []string {
	if len(n.NetworkInterfaces) > 0 {
		return distinct([]string{sdk.ToString(n.NetworkInterfaces[0].SubnetId)}) // a machine's interfaces share a zone
	}
	if len(n.SubnetIds) > 0 {
		return distinct(n.SubnetIds)
	}
	return distinct([]string{sdk.ToString(n.SubnetId)})
}

func (n *nodeConfig) zone() string {
	return sdk.ToString(cmp.Or(n.Placement, &types.Placement{}).AvailabilityZone)
}

func (n *nodeConfig) place(parameters map[string]string) {
	if len(n.NetworkInterfaces) > 0 {
		n.SubnetId, n.SecurityGroupIds = nil, nil // each interface has its own
	} else if subnet := parameters[paramSubnet]; subnet != "" {
		n.SubnetId = &subnet
	}
	if zone := parameters[paramZone]; zone != "" {
		if n.Placement == nil {
			n.Placement = &types.Placement{}
		}
		n.Placement.AvailabilityZone = &zone
	}
}

func zones(file *config.File) []string {
	return distinct(strings.Fields(strings.ReplaceAll(file.Provider.Text("availability_zone"), ",", " ")))
}

// distinct keeps the order. A place that stood twice would be tried for ever.
func distinct(values []string) []string {
	var kept []string
	for _, value := range values {
		if value != "" && !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}
