package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
)

const (
	// memoryShare is the part of the RAM that Ray leaves to tasks; the rest is the object store's.
	memoryShare       = 0.7
	acceleratorPrefix = "accelerator_type:"
	typesInPage       = 100
)

// neuronCores has the instance types for which Ray counts neuron cores.
var neuronCores = map[string]float64{
	"trn1.2xlarge": 2, "trn1.32xlarge": 32, "trn1n.32xlarge": 32,
	"inf2.xlarge": 2, "inf2.8xlarge": 2, "inf2.24xlarge": 12, "inf2.48xlarge": 24,
}

// hardware describes instance types, by name.
type hardware map[string]types.InstanceTypeInfo

// hardware returns at least the instance types that a file names or accepts. The result must not be changed.
func (l *lookups) hardware(ctx context.Context, file *config.File) (hardware, *callError) {
	patterns := map[string]bool{}
	for name, launch := range file.Launch {
		patterns[instanceType(launch)] = true
		for _, pattern := range file.Config.GetNodeTypes()[name].GetAccepts().GetInstanceTypes() {
			// EC2's filters know only * and ?, and heed case.
			if cut := strings.IndexAny(pattern, `[\`); cut >= 0 {
				pattern = pattern[:cut] + "*"
			}
			patterns[strings.ToLower(pattern)] = true
		}
	}
	delete(patterns, "")
	return ask(l, "ec2:DescribeInstanceTypes", sortedKeys(patterns), factsLast, func() (hardware, error) {
		found := hardware{}
		for some := range slices.Chunk(sortedKeys(patterns), maxFilterValues) {
			input := &ec2.DescribeInstanceTypesInput{Filters: []types.Filter{filter("instance-type", some...)}, MaxResults: new(int32(typesInPage))}
			infos, err := collect(ctx, ec2.NewDescribeInstanceTypesPaginator(l.ec2, input),
				func(page *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return page.InstanceTypes })
			if err != nil {
				return nil, err
			}
			for _, info := range infos {
				found[string(info.InstanceType)] = info
			}
		}
		return found, nil
	})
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
	if count := sdk.ToInt32(gpuOf(info).Count); count > 0 {
		resources["GPU"] = float64(count)
	}
	if cores := neuronCores[string(info.InstanceType)]; cores > 0 {
		resources["neuron_cores"] = cores
	}
	if name := acceleratorOf(info); name != "" {
		resources[acceleratorPrefix+name] = 1
	}
	return resources
}

// gpuOf is empty for an instance type without a whole GPU.
func gpuOf(info types.InstanceTypeInfo) types.GpuDeviceInfo {
	if info.GpuInfo == nil || len(info.GpuInfo.Gpus) == 0 || sdk.ToInt32(info.GpuInfo.Gpus[0].Count) <= 0 {
		return types.GpuDeviceInfo{}
	}
	return info.GpuInfo.Gpus[0]
}

func acceleratorOf(info types.InstanceTypeInfo) string {
	if neuronCores[string(info.InstanceType)] > 0 {
		return "aws-neuron-core"
	}
	return sdk.ToString(gpuOf(info).Name)
}

func gpuMemoryOf(info types.InstanceTypeInfo) float64 {
	if memory := gpuOf(info).MemoryInfo; memory != nil {
		return float64(int64(max(0, sdk.ToInt32(memory.SizeInMiB))) << 20)
	}
	return 0
}

// resourcesOn returns a node type's resources on an instance type. The amounts of hardware in a file describe the
// instance type as written, since `ray up` fills them in. Only a 0, which keeps work away, holds for any other.
func resourcesOn(info types.InstanceTypeInfo, written map[string]float64, asWritten bool) map[string]float64 {
	resources := maps.Clone(written)
	maps.DeleteFunc(resources, func(name string, amount float64) bool { return !asWritten && amount != 0 && isHardware(name) })
	detected := detectResources(info)
	maps.Copy(detected, resources)
	return detected
}

func isHardware(resource string) bool {
	return slices.Contains([]string{"CPU", "GPU", "memory", "object_store_memory", "neuron_cores"}, resource) ||
		strings.HasPrefix(resource, acceleratorPrefix)
}
