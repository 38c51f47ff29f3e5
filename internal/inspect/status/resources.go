package status

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Resources returns the first 100 resources of the cluster: devices, CPU and memory, and then the rest by name.
func Resources(snapshot *apiv1.Snapshot) []*apiv1.ResourceStatus {
	total, used, pending, waiting := Amounts{}, Amounts{}, Amounts{}, Amounts{}
	config := snapshot.GetConfig()
	for _, node := range snapshot.GetNodes() {
		switch {
		case Pending(node):
			pending.Add(Total(config, node), 1)
		case Active(node) && !node.GetMissing():
			total.Add(Total(config, node), 1)
			used.Add(Used(node), 1)
		}
	}
	for request := range waitingRequests(snapshot) {
		waiting.Add(request.GetResources(), float64(resources.Count(request)))
	}
	for _, nodeType := range config.GetNodeTypes() {
		total.Add(nodeType.GetResources(), 0)
		for _, listing := range nodeType.GetOfferings() {
			total.Add(listing.GetResources(), 0)
		}
	}
	total.Add(pending, 0)
	total.Add(waiting, 0)

	names, _ := listed(total.Names())
	list := make([]*apiv1.ResourceStatus, len(names))
	for i, name := range names {
		list[i] = &apiv1.ResourceStatus{
			Name:    name,
			Total:   proto.Float64(RoundAmount(total[name])),
			Used:    proto.Float64(RoundAmount(used[name])),
			Pending: proto.Float64(RoundAmount(pending[name])),
			Waiting: proto.Float64(RoundAmount(waiting[name])),
		}
	}
	return list
}

// Amounts is a sum of resources.
type Amounts map[string]float64

// Add adds a multiple of some resources. With a multiple of 0 it only makes their names known.
// It leaves out those that name one node, of which there are as many as nodes.
func (a Amounts) Add(amounts map[string]float64, times float64) {
	for name, amount := range amounts {
		if !policy.NamesOneNode(name) {
			a[name] += amount * times
		}
	}
}

// Names returns the resources in the order in which a person looks for them.
func (a Amounts) Names() []string {
	return slices.SortedFunc(maps.Keys(a), func(x, y string) int {
		return cmp.Or(cmp.Compare(resourceRank(x), resourceRank(y)), cmp.Compare(x, y))
	})
}

func resourceRank(name string) int {
	switch {
	case resources.IsDevice(name):
		return 0
	case name == "CPU":
		return 1
	case name == "memory":
		return 2
	case name == "object_store_memory":
		return 3
	default:
		return 4
	}
}

// FreeShares lists what is left of each device, given the used shares.
func FreeShares(used []float64) string {
	free := make([]string, len(used))
	for i, share := range used {
		free[i] = strconv.FormatFloat(RoundAmount(1-share), 'f', -1, 64)
	}
	return render.List(free, 16)
}
