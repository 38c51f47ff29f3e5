package policy

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Offering names what is bought: a node type and, if that has offerings, one of them. A type without offerings is its
// own only offering, with an empty Name. Price, size and availability belong to the offering, and limits to the type.
type Offering struct{ Type, Name string }

// OfferingOf returns what a node was bought as.
func OfferingOf(node *apiv1.Node) Offering {
	return Offering{node.GetNodeType(), node.GetInstance().GetOffering()}
}

// OfferingIn returns what a launch buys.
func OfferingIn(launch *apiv1.Launch) Offering {
	return Offering{launch.GetNodeType(), launch.GetOffering()}
}

// String is the offering's name in sentences, and its key in a snapshot's availability and type states.
func (o Offering) String() string {
	if o.Name == "" {
		return o.Type
	}
	return o.Type + "@" + o.Name
}

// HasOfferings says whether a type is bought only through its offerings, of which there may be none.
func HasOfferings(nodeType *apiv1.NodeType) bool {
	return nodeType.GetOfferingsListed() || len(nodeType.GetOfferings()) > 0
}

// OfferingsOf lists what may be bought of a type, by name.
func OfferingsOf(config *apiv1.Config, typeName string) (offerings []Offering) {
	nodeType, known := config.GetNodeTypes()[typeName]
	if known && !HasOfferings(nodeType) {
		return []Offering{{Type: typeName}}
	}
	names := slices.AppendSeq(make([]string, 0, len(nodeType.GetOfferings())), maps.Keys(nodeType.GetOfferings()))
	slices.Sort(names)
	offerings = slices.Grow(offerings, len(names))
	for _, name := range names {
		offerings = append(offerings, Offering{typeName, name})
	}
	return offerings
}

// Offerings lists all that may be bought, by type and name.
func Offerings(config *apiv1.Config) (offerings []Offering) {
	for _, name := range slices.Sorted(maps.Keys(config.GetNodeTypes())) {
		offerings = append(offerings, OfferingsOf(config, name)...)
	}
	return offerings
}

// Listing returns what the config says of the offering itself, or nil if it has no name or is no longer listed.
func (o Offering) Listing(config *apiv1.Config) *apiv1.Offering {
	if o.Name == "" {
		return nil
	}
	return config.GetNodeTypes()[o.Type].GetOfferings()[o.Name]
}

// ListingOf returns what the config says, or last said, of a node's offering, or nil.
func ListingOf(config *apiv1.Config, node *apiv1.Node) *apiv1.Offering {
	return cmp.Or(OfferingOf(node).Listing(config), node.GetInstance().GetDelisted())
}

// OnSale says whether a config allows the offering to be launched.
func (o Offering) OnSale(config *apiv1.Config) bool {
	nodeType, known := config.GetNodeTypes()[o.Type]
	_, listed := nodeType.GetOfferings()[o.Name]
	return listed || known && o.Name == "" && !HasOfferings(nodeType)
}

// Spec returns the node type with the offering's size, labels and price in place of its own. For an offering that is
// not listed it returns the type as written, and nil if the config lacks that too. The result must not be changed.
func (o Offering) Spec(config *apiv1.Config) *apiv1.NodeType {
	t, listing := config.GetNodeTypes()[o.Type], o.Listing(config)
	if listing == nil {
		return t
	}
	return &apiv1.NodeType{
		Resources: resourcesOf(t, listing), Labels: overlay(t.GetLabels(), listing.GetLabels()),
		PricePerHour: statedPrice(listing), PriceSource: listing.GetPriceSource(), PriceGuessed: listing.GetPriceGuessed(),
		MinWorkers: t.MinWorkers, MaxWorkers: t.MaxWorkers, IdleTimeout: t.GetIdleTimeout(), Priority: t.GetPriority(),
		GroupSize: t.GroupSize, LaunchDigest: t.GetLaunchDigest(), HostsPerNode: t.GetHostsPerNode(),
		MaxSpotShare: t.MaxSpotShare, AllOrNothing: t.GetAllOrNothing(),
	}
}

// LastingLabels returns the labels that a successor should share: the type's, and the offering's accelerator. Its
// market and zone are what a successor is meant to leave. The result must not be changed.
func LastingLabels(nodeType *apiv1.NodeType, listing *apiv1.Offering) map[string]string {
	labels := nodeType.GetLabels()
	if model, has := listing.GetLabels()[acceleratorLabel]; has {
		return overlay(labels, map[string]string{acceleratorLabel: model})
	}
	return labels
}

// Resources returns Spec's resources, without making the rest.
func (o Offering) Resources(config *apiv1.Config) map[string]float64 {
	return resourcesOf(config.GetNodeTypes()[o.Type], o.Listing(config))
}

// ListedSize returns the resources that the config gives, or last gave, to a node's offering.
func ListedSize(config *apiv1.Config, node *apiv1.Node) map[string]float64 {
	return resourcesOf(config.GetNodeTypes()[node.GetNodeType()], ListingOf(config, node))
}

func resourcesOf(nodeType *apiv1.NodeType, listing *apiv1.Offering) map[string]float64 {
	if own := listing.GetResources(); len(own) > 0 {
		return own
	}
	return nodeType.GetResources()
}

// IsSpot says whether the cloud may take an offering's machines back.
func IsSpot(listing *apiv1.Offering) bool { return listing.GetMarket() == apiv1.Offering_SPOT }

// IsReserved says whether an offering's machines are paid for whether or not they run.
func IsReserved(listing *apiv1.Offering) bool { return listing.GetMarket() == apiv1.Offering_RESERVED }
