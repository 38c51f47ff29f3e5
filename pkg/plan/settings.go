package plan

import (
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Price returns the price per hour of one node: the stated one, or else the one that its size implies.
func Price(nodeType *apiv1.NodeType) float64 { return policy.Price(nodeType) }

// ClusterMaxWorkers returns the cap on all workers, or math.MaxInt64 if there is none.
func ClusterMaxWorkers(config *apiv1.Config) int64 { return policy.ClusterMaxWorkers(config) }

// MaxWorkers returns the cap on the workers of one type. It is 0 for a type that the config lacks.
func MaxWorkers(config *apiv1.Config, typeName string) int64 {
	return policy.MaxWorkers(config, typeName)
}

// IdleTimeout returns how long a node of a type may be idle. For "never" it is the largest Duration.
func IdleTimeout(config *apiv1.Config, typeName string) time.Duration {
	return policy.IdleTimeout(config, typeName)
}
