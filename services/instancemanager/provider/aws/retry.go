package aws

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// afterRefusal answers a call that started nothing, and says what is left to try: the next place, or fewer machines.
// Any refusal but a quota's may be the subnet's alone. A reservation in another zone, for one, is an invalid parameter.
func afterRefusal(file *config.File, call provider.Call, failure *provider.Error) provider.Outcome {
	node, err := readNodeConfig(file, call.NodeType)
	if err != nil {
		return call.Refuse(failure.Class, failure.Message)
	}
	next := maps.Clone(call.Parameters)
	if failure.Class == apiv1.Failure_STOCK_OUT {
		const longest = 1000 // parameters are stored
		next[paramSoldOut] = string([]rune(failure.Message)[:min(len([]rune(failure.Message)), longest)])
	}
	name, places := node.places(file)
	following := slices.Index(places, call.Parameters[name]) + 1
	size := max(1, int(file.Config.GetNodeTypes()[call.NodeType].GetGroupSize()))
	half := countOf(call) / size / 2 * size

	switch quota, soldOut := failure.Class == apiv1.Failure_QUOTA, next[paramSoldOut]; {
	case quota && half > 0:
		next[paramCount] = strconv.Itoa(half)
	case quota:
		return call.Refuse(failure.Class, failure.Message)
	case following < len(places):
		delete(next, paramSubnet)
		delete(next, paramZone)
		next[name] = places[following]
	case soldOut != "" && size > 1 && half > 0:
		// Groups are asked for all or none, so fewer of them may still be had.
		next[paramCount] = strconv.Itoa(half)
		if len(places) > 0 {
			next[name] = places[0]
		}
	case soldOut != "":
		// The other subnets' complaints would hide that the one that could serve the type is sold out.
		return call.Refuse(apiv1.Failure_STOCK_OUT, soldOut)
	default:
		return call.Refuse(failure.Class, failure.Message)
	}
	class := apiv1.Failure_ZONE // one of the two classes that are tried again
	if failure.Class == apiv1.Failure_STOCK_OUT {
		class = failure.Class
	}
	outcome := call.Refuse(class, failure.Message)
	outcome.RetryParameters = next
	return outcome
}

// countOf is how many machines a call asks EC2 for.
func countOf(call provider.Call) int {
	if most, err := strconv.Atoi(call.Parameters[paramCount]); err == nil && most > 0 {
		return min(most, len(call.Keys))
	}
	return len(call.Keys)
}
