package policy

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// PriceIsGuessed says whether nobody has quoted or written an offering's price, or the config no longer has it.
func (o Offering) PriceIsGuessed(config *apiv1.Config) bool {
	if listing := o.Listing(config); listing != nil {
		return priceIsGuessed(listing)
	}
	return o.Name != "" || PriceIsGuessed(config.GetNodeTypes()[o.Type])
}

func priceIsGuessed(listing *apiv1.Offering) bool {
	return listing.PricePerHour == nil || listing.GetPriceGuessed()
}

// Accelerator returns the model of an offering's accelerators, or "" if it has none or the config does not say.
func (o Offering) Accelerator(config *apiv1.Config) string {
	if model := o.Listing(config).GetAccelerator(); model != "" {
		return model
	}
	return Stated(o.Type, o.Spec(config)).Labels[acceleratorLabel]
}

// Guess is a decision that rests on guessed prices.
type Guess struct {
	// Types are the node types with such a price, sorted.
	Types []string
	// Either the prices choose between these Models of a Device, or they are held against a Limit.
	Device string
	Models []string
	Limit  PriceLimitKind
}

// PriceLimitKind says whose `max_price_per_hour` a guess meets.
type PriceLimitKind string

// The places of a `max_price_per_hour`.
const (
	ClusterPriceLimit  PriceLimitKind = "the cluster's"
	SchedulePriceLimit PriceLimitKind = "a schedule's"
	FilterPriceLimit   PriceLimitKind = "its offerings'"
)

// Guesses returns the decisions that a guess is too rough for. A guess from size ranks the sizes of one model fairly,
// but it takes all accelerators to cost the same, and it is no sum of money. For a type that does not name its
// accelerator, hardware returns a name that it shares with the types that have the same one, or "".
func Guesses(config *apiv1.Config, hardware func(nodeType string) string) []Guess {
	launchable := slices.DeleteFunc(Offerings(config), func(o Offering) bool { return MaxWorkers(config, o.Type) == 0 })
	return append(guessedChoices(config, launchable, hardware), guessedLimits(config, launchable)...)
}

func guessedChoices(config *apiv1.Config, launchable []Offering, hardware func(string) string) (guesses []Guess) {
	// Only offerings of one priority compete by price, and only for work that needs the same kind of device.
	type contest struct {
		priority int64
		device   string
	}
	type field struct{ models, guessed map[string]bool }
	contests := map[contest]field{}
	for _, o := range launchable {
		for device, amount := range o.Resources(config) {
			if amount <= 0 || !resources.IsDevice(device) {
				continue
			}
			c := contest{config.GetNodeTypes()[o.Type].GetPriority(), device}
			if contests[c].models == nil {
				contests[c] = field{map[string]bool{}, map[string]bool{}}
			}
			contests[c].models[cmp.Or(o.Accelerator(config), o.Listing(config).GetInstanceType(), hardware(o.Type), o.String())] = true
			if o.PriceIsGuessed(config) {
				contests[c].guessed[o.Type] = true
			}
		}
	}
	for _, c := range slices.SortedFunc(maps.Keys(contests), func(a, b contest) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.device, b.device))
	}) {
		if f := contests[c]; len(f.models) > 1 && len(f.guessed) > 0 {
			guesses = append(guesses, Guess{Types: slices.Sorted(maps.Keys(f.guessed)), Device: c.device, Models: slices.Sorted(maps.Keys(f.models))})
		}
	}
	return guesses
}

func guessedLimits(config *apiv1.Config, launchable []Offering) (guesses []Guess) {
	var guessed []string
	for _, o := range launchable {
		if o.PriceIsGuessed(config) {
			guessed = append(guessed, o.Type)
		}
	}
	switch guessed = slices.Compact(guessed); {
	case len(guessed) == 0:
	case config.MaxPricePerHour != nil:
		guesses = append(guesses, Guess{Types: guessed, Limit: ClusterPriceLimit})
	case slices.ContainsFunc(config.GetSchedules(), func(s *apiv1.Schedule) bool { return s.MaxPricePerHour != nil }):
		guesses = append(guesses, Guess{Types: guessed, Limit: SchedulePriceLimit})
	}
	for _, name := range guessed {
		nodeType := config.GetNodeTypes()[name]
		if filter := nodeType.GetAccepts(); HasOfferings(nodeType) && filter != nil && filter.MaxPricePerHour != nil {
			guesses = append(guesses, Guess{Types: []string{name}, Limit: FilterPriceLimit})
		}
	}
	return guesses
}
