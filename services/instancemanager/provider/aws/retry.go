package aws

import (
	"maps"
	"slices"
	"strconv"
	"strings"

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
	next := map[string]string{}
	maps.Copy(next, call.Parameters)
	if failure.Class == apiv1.Failure_STOCK_OUT {
		const longest = 1000 // parameters are stored
		next[paramSoldOut] = string([]rune(failure.Message)[:min(len([]rune(failure.Message)), longest)])
	}
	name, places := placesOf(file, node, call)
	following := slices.Index(places, call.Parameters[name]) + 1
	if call.Offering != "" && failure.Class == apiv1.Failure_STOCK_OUT {
		following = len(places) // an offering's subnets share one zone, and so its stock
	}
	size := max(1, int(file.Config.GetNodeTypes()[call.NodeType].GetGroupSize()))
	half := countOf(call) / size / 2 * size
	if call.AllOrNothing {
		half = 0
	}

	switch quota, soldOut := failure.Class == apiv1.Failure_QUOTA, next[paramSoldOut]; {
	case quota && half > 0:
		// Most quotas that refuse have no room at all, which one machine shows. Groups get no call after one that succeeds.
		if next[paramOverQuota] == "" && size == 1 {
			half = 1
		}
		next[paramCount], next[paramOverQuota] = strconv.Itoa(half), strconv.Itoa(countOf(call))
	case quota:
		return overQuota(file, call, failure, countOf(call) <= size)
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

// overQuota is a quota's last word. If it is one on vCPUs and is used up, the types that share it are named.
func overQuota(file *config.File, call provider.Call, failure *provider.Error, usedUp bool) provider.Outcome {
	outcome := call.Refuse(failure.Class, failure.Message)
	if code, _, _ := strings.Cut(failure.Message, ":"); usedUp && (code == codeOnDemandQuota || code == codeSpotQuota) {
		shared := sharingQuota(file, call)
		for _, result := range outcome.Results {
			result.GetFailure().SharedWith = shared
		}
	}
	return outcome
}

// afterPartialFill returns the parameters for the rest of a call. Under a quota it asks for half of the fewest machines
// that are known to be too many.
func afterPartialFill(call provider.Call, started int) map[string]string {
	tooMany, err := strconv.Atoi(call.Parameters[paramOverQuota])
	if err != nil {
		return call.Parameters
	}
	next := maps.Clone(call.Parameters)
	if tooMany -= started; tooMany > 0 {
		next[paramCount], next[paramOverQuota] = strconv.Itoa(max(1, tooMany/2)), strconv.Itoa(tooMany)
	} else { // the quota has gained room
		delete(next, paramCount)
		delete(next, paramOverQuota)
	}
	return next
}

// countOf is how many machines a call asks EC2 for.
func countOf(call provider.Call) int {
	if most, err := strconv.Atoi(call.Parameters[paramCount]); err == nil && most > 0 && !call.AllOrNothing {
		return min(most, len(call.Keys))
	}
	return len(call.Keys)
}
