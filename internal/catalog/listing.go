package catalog

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
)

// Listing is what each type expands to. Its JSON is what `tickscale offerings` prints.
type Listing struct {
	NodeTypes []Type           `json:"node_types"`
	Warnings  []config.Warning `json:"warnings"`
}

// Type is a node type that may be launched.
type Type struct {
	Name string `json:"name"`
	// AsWritten is set for a type without offerings. It has one entry, which has no name.
	AsWritten    bool `json:"as_written"`
	AllOrNothing bool `json:"all_or_nothing"`
	// Offerings has the cheapest first.
	Offerings []Entry `json:"offerings"`
}

// Entry is one offering, with all that it inherits from its type.
type Entry struct {
	Name         string             `json:"name,omitempty"`
	InstanceType string             `json:"instance_type,omitempty"`
	Market       string             `json:"market,omitempty"`
	Zone         string             `json:"zone,omitempty"`
	Accelerator  string             `json:"accelerator,omitempty"`
	GPUMemory    float64            `json:"gpu_memory,omitempty"`
	Resources    map[string]float64 `json:"resources,omitempty"`
	Labels       map[string]string  `json:"labels,omitempty"`
	PricePerHour float64            `json:"price_per_hour"`
	PriceSource  string             `json:"price_source"`
	PriceGuessed bool               `json:"price_guessed"`
	MaxWorkers   *int64             `json:"max_workers,omitempty"`
}

// List returns the listing of a complete config. It leaves out the types that are never launched, such as the head's.
func List(file *config.File) Listing {
	listing := Listing{NodeTypes: []Type{}, Warnings: append([]config.Warning{}, WithGuessWarnings(file).Warnings...)}
	for _, name := range slices.Sorted(maps.Keys(file.Config.GetNodeTypes())) {
		if policy.MaxWorkers(file.Config, name) == 0 {
			continue
		}
		nodeType := file.Config.GetNodeTypes()[name]
		t := Type{Name: name, AsWritten: !policy.HasOfferings(nodeType), AllOrNothing: nodeType.GetAllOrNothing(), Offerings: []Entry{}}
		for _, offering := range CheapestFirst(file.Config, name) {
			t.Offerings = append(t.Offerings, entryOf(file, offering))
		}
		listing.NodeTypes = append(listing.NodeTypes, t)
	}
	return listing
}

func entryOf(file *config.File, offering policy.Offering) Entry {
	spec, listed := offering.Spec(file.Config), offering.Listing(file.Config)
	entry := Entry{
		Name: offering.Name, InstanceType: cmp.Or(listed.GetInstanceType(), file.InstanceType(offering.Type)), Zone: listed.GetZone(),
		Accelerator: offering.Accelerator(file.Config), GPUMemory: listed.GetGpuMemory(), Resources: spec.GetResources(), Labels: spec.GetLabels(),
		PricePerHour: math.Round(policy.Price(spec)*1e6) / 1e6, PriceSource: config.PriceSource(spec), PriceGuessed: policy.PriceIsGuessed(spec),
	}
	if listed != nil {
		entry.Market, entry.MaxWorkers = config.MarketName(listed.GetMarket()), listed.MaxWorkers
	}
	return entry
}
