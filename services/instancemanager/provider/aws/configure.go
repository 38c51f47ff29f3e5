package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
)

// memoryShare is the part of the RAM that Ray leaves to tasks; the rest is the object store's.
const memoryShare = 0.7

// neuronCores has the instance types for which Ray counts neuron cores.
var neuronCores = map[string]float64{
	"trn1.2xlarge": 2, "trn1.32xlarge": 32, "trn1n.32xlarge": 32,
	"inf2.xlarge": 2, "inf2.8xlarge": 2, "inf2.24xlarge": 12, "inf2.48xlarge": 24,
}

// Configure implements provider.Configurer: it fills in resources and prices. Launch digests stay as the file has them.
// An instance type that EC2 does not describe gets a warning, and holds up no other.
func (p *Provider) Configure(ctx context.Context, file *config.File) (*config.File, error) {
	if region := file.Provider.Text("region"); region != "" && region != p.region {
		return nil, file.Errorf(file.Provider.Line, "provider.region takes a restart to change")
	}
	if err := check(file); err != nil {
		return nil, err
	}
	hardware, err := p.describeHardware(ctx, file)
	unknown := "EC2 does not offer it in " + p.region
	if hasCode(err, "UnauthorizedOperation") {
		unknown = classify(err).Message
	} else if err != nil {
		return nil, fmt.Errorf("DescribeInstanceTypes: %w", classify(err))
	}
	done := new(*file)
	done.Config, done.Warnings = proto.CloneOf(file.Config), slices.Clone(file.Warnings)
	for _, name := range slices.Sorted(maps.Keys(done.Launch)) {
		nodeType, launch := done.Config.GetNodeTypes()[name], done.Launch[name]
		info, known := hardware[instanceType(launch)]
		if !known {
			warnf(done, launch.Line, "node type %s has only the resources that the file gives it, since its InstanceType %q cannot be described: %s",
				name, instanceType(launch), unknown)
			continue
		}
		resources := detectResources(info)
		if name == done.Config.GetHeadNodeType() {
			delete(resources, "memory")
		}
		maps.Copy(resources, nodeType.GetResources())
		nodeType.Resources = resources
	}
	p.setPrices(ctx, done, hardware)
	p.readBlocks(ctx, done)
	return done, nil
}

func warnf(file *config.File, line int, format string, args ...any) {
	file.Warnings = append(file.Warnings, config.Warning{Line: line, Message: fmt.Sprintf(format, args...)})
}

func instanceType(launch *config.Launch) string {
	name, _ := launch.NodeConfig["InstanceType"].(string)
	return name
}

// describeHardware returns what is known of the file's instance types, also with an error. It asks once about each.
func (p *Provider) describeHardware(ctx context.Context, file *config.File) (map[string]types.InstanceTypeInfo, error) {
	p.mu.Lock()
	hardware := maps.Clone(p.hardware)
	p.mu.Unlock()
	missing := map[string]bool{}
	for _, launch := range file.Launch {
		if name := instanceType(launch); name != "" && hardware[name].InstanceType == "" {
			missing[name] = true
		}
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(missing)), maxFilterValues) {
		pages := ec2.NewDescribeInstanceTypesPaginator(p.ec2, &ec2.DescribeInstanceTypesInput{Filters: []types.Filter{filter("instance-type", names...)}})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return hardware, err
			}
			for _, info := range page.InstanceTypes {
				hardware[string(info.InstanceType)] = info
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hardware = hardware
	return hardware, nil
}

// detectResources follows Ray's rules for a worker.
func detectResources(info types.InstanceTypeInfo) map[string]float64 {
	resources := map[string]float64{}
	if info.VCpuInfo != nil {
		resources["CPU"] = float64(sdk.ToInt32(info.VCpuInfo.DefaultVCpus))
	}
	if info.MemoryInfo != nil {
		resources["memory"] = float64(int64(float64(sdk.ToInt64(info.MemoryInfo.SizeInMiB)<<20) * memoryShare))
	}
	if info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0 && sdk.ToInt32(info.GpuInfo.Gpus[0].Count) > 0 {
		gpus := info.GpuInfo.Gpus[0]
		resources["GPU"] = float64(*gpus.Count)
		if name := sdk.ToString(gpus.Name); name != "" {
			resources["accelerator_type:"+name] = 1
		}
	}
	if cores := neuronCores[string(info.InstanceType)]; cores > 0 {
		resources["neuron_cores"], resources["accelerator_type:aws-neuron-core"] = cores, 1
	}
	return resources
}
