package auth

import (
	"fmt"
	"slices"
	"strings"
)

// Rights is a set of things that a caller may do. No right implies another.
type Rights uint8

// The rights.
const (
	Read Rights = 1 << iota
	Report
	Operate
	Internal

	allRights = Read | Report | Operate | Internal
)

var rightNames = []string{"read", "report", "operate", "internal"}

// needs gives the right for each method, or for all methods of a service. What is not here, nobody may call.
var needs = map[string]Rights{
	"grpc.health.v1.Health":                    0,
	"grpc.reflection.v1.ServerReflection":      Read,
	"grpc.reflection.v1alpha.ServerReflection": Read,

	"/tickscale.v1.StateService/GetSnapshot":     Read,
	"/tickscale.v1.StateService/Watch":           Read,
	"/tickscale.v1.SchedulerService/Plan":        Read,
	"/tickscale.v1.MetricsService/GetStatus":     Read,
	"/tickscale.v1.InstanceService/ListMachines": Read,
	"tickscale.v1.HistoryService":                Read,

	"/tickscale.v1.StateService/Report": Report,

	"/tickscale.v1.StateService/Pause":   Operate,
	"/tickscale.v1.StateService/Protect": Operate,
	"/tickscale.v1.StateService/Retire":  Operate,

	"tickscale.internal.v1.LedgerService": Internal,
	"tickscale.v1.CatalogService":         Internal,
	"tickscale.v1.ProviderService":        Internal,
}

func rightFor(method string) (Rights, bool) {
	if right, ok := needs[method]; ok {
		return right, true
	}
	right, ok := needs[ServiceOf(method)]
	return right, ok
}

// ServiceOf returns the service of a method such as "/tickscale.v1.StateService/Watch".
func ServiceOf(method string) string {
	service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	return service
}

func (r Rights) has(other Rights) bool { return r&other == other }

// String lists the rights as an access file does.
func (r Rights) String() string {
	var names []string
	for i, name := range rightNames {
		if r.has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// parseRights never quotes its input, which may be a token in the wrong place.
func parseRights(list string) (Rights, error) {
	var rights Rights
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(rightNames, name)
		if i < 0 {
			return 0, fmt.Errorf("a line must begin with some of the rights %s", allRights)
		}
		rights |= 1 << i
	}
	return rights, nil
}
