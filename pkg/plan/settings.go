package plan

import (
	"math"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	defaultIdleTimeout = 5 * time.Minute
	century            = 100 * 365 * 24 * time.Hour
	never              = time.Duration(math.MaxInt64)
)

// Price returns the price per hour of one node: the stated one, or else the one that its size implies.
func Price(nodeType *apiv1.NodeType) float64 {
	if nodeType != nil && nodeType.PricePerHour != nil {
		return *nodeType.PricePerHour
	}
	has := nodeType.GetResources()
	// The conversions forbid fused multiply-adds, which would give another price on another processor.
	return float64(0.04*has["CPU"]) + float64(0.005*has["memory"])/(1<<30) + has["GPU"] + has["TPU"] + has["neuron_cores"]
}

// ClusterMaxWorkers returns the cap on all workers, or math.MaxInt64 if there is none.
func ClusterMaxWorkers(config *apiv1.Config) int64 {
	if config == nil || config.MaxWorkers == nil {
		return math.MaxInt64
	}
	return *config.MaxWorkers
}

// MaxWorkers returns the cap on the workers of one type. It is 0 for a type that the config lacks.
func MaxWorkers(config *apiv1.Config, typeName string) int64 {
	nodeType, known := config.GetNodeTypes()[typeName]
	switch {
	case nodeType != nil && nodeType.MaxWorkers != nil:
		return *nodeType.MaxWorkers
	case !known || typeName == config.GetHeadNodeType():
		return 0
	}
	return ClusterMaxWorkers(config)
}

// IdleTimeout returns how long a node of a type may be idle. For "never" it is the largest Duration.
func IdleTimeout(config *apiv1.Config, typeName string) time.Duration {
	timeout := config.GetNodeTypes()[typeName].GetIdleTimeout()
	if timeout == nil {
		timeout = config.GetIdleTimeout()
	}
	switch {
	case timeout == nil:
		return defaultIdleTimeout
	case timeout.AsDuration() >= century:
		return never
	}
	return timeout.AsDuration()
}
