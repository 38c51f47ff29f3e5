package config

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tickscale/tickscale/internal/config/tree"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/quantity"
	"github.com/tickscale/tickscale/internal/spelling"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var filterKeys = []string{"instance_types", "markets", "accelerators", "min_gpu_memory", "min_cpus", "max_cpus", "max_price_per_hour"}

// readOfferings reads a type's `offerings` and `max_spot_share`.
func (r *reader) readOfferings(nodeType *apiv1.NodeType, f field) {
	if offerings := f.get("offerings"); offerings.present() {
		filter := readFilter(offerings.required("name what the type may be, such as {instance_types: [g5.*, g6.*]}"))
		if r.file.Provider.ListsOfferings || r.file.Provider.Type == "" {
			nodeType.Accepts = filter
		} else {
			offerings.warnf("is ignored, and the type is launched as written, since only the aws and remote providers list offerings: " +
				"write a node type for each kind of machine")
		}
	}
	if share := f.get("max_spot_share"); share.present() {
		nodeType.MaxSpotShare = new(share.share())
		r.spotShares[f.key] = share
	}
}

// readFilter refuses an unknown key, since a filter that is ignored would let dearer machines be bought.
func readFilter(f field) *apiv1.OfferingFilter {
	if f.is(tree.Text) || f.is(tree.List) {
		return &apiv1.OfferingFilter{InstanceTypes: f.patterns()}
	}
	if share := f.get("max_spot_share"); share.present() {
		share.failf("this key belongs beside offerings, one level up")
	}
	f.atMost(maxListedItems).refuseUnknownKeys(filterKeys)
	filter := &apiv1.OfferingFilter{
		InstanceTypes: f.get("instance_types").patterns(),
		Markets:       readMarkets(f.get("markets")),
		Accelerators:  f.get("accelerators").patterns(),
		MinGpuMemory:  f.get("min_gpu_memory").gpuMemory(),
		MinCpus:       f.get("min_cpus").number(maxAmount),
	}
	if limit := f.get("max_cpus"); limit.present() {
		filter.MaxCpus = new(limit.number(maxAmount))
		if filter.GetMaxCpus() < filter.GetMinCpus() {
			limit.failf("is %s, below min_cpus of %s, so nothing could be bought", limit.written(), formatNumber(filter.GetMinCpus()))
		}
	}
	if limit := f.get("max_price_per_hour"); limit.present() {
		filter.MaxPricePerHour = new(limit.number(maxPrice))
	}
	return filter
}

// eachName visits the names of a list, of one text, or of a text with commas.
func (f field) eachName(visit func(item field, name string)) {
	items := []field{f}
	switch {
	case !f.present():
		return
	case !f.given() || f.is(tree.List) && !f.filled():
		f.failf("names nothing: give at least one name, or remove the key")
		return
	case f.is(tree.Map):
		f.expect(tree.List)
		return
	case f.is(tree.List):
		items = f.atMost(maxListedItems).items()
	}
	count := 0
	for _, item := range items {
		text := item.name()
		if strings.ContainsAny(text, "{}()|$") {
			item.failf("%s is not a name or a pattern: * stands for any text, ? for one character and [56] for one of some", quote(text))
		}
		for name := range strings.SplitSeq(text, ",") {
			if name = strings.TrimSpace(name); name == "" {
				item.failf("has an empty name")
			}
			if count++; count > maxListedItems {
				f.failf("has more than the limit of %d entries", maxListedItems)
				return
			}
			visit(item, name)
		}
	}
}

func (f field) patterns() (patterns []string) {
	f.eachName(func(item field, pattern string) {
		if _, err := path.Match(pattern, ""); err != nil {
			item.failf("%s is not a pattern: close each [ with ], and do not end with a backslash", quote(pattern))
		}
		patterns = append(patterns, pattern)
	})
	return patterns
}

var markets = []apiv1.Offering_Market{apiv1.Offering_RESERVED, apiv1.Offering_SPOT, apiv1.Offering_ON_DEMAND}

func readMarkets(f field) (named []apiv1.Offering_Market) {
	f.eachName(func(item field, word string) {
		if market, known := ParseMarket(word); !known {
			item.failf("%s is not a market%s", quote(word), suggestion(word, MarketNames(markets)))
		} else if !slices.Contains(named, market) {
			named = append(named, market)
		}
	})
	return named
}

// ParseMarket reads a market's name, in any case and with any mark or none between its words.
func ParseMarket(word string) (market apiv1.Offering_Market, known bool) {
	for _, market := range markets {
		if spelling.Fold(market.String()) == spelling.Fold(strings.ReplaceAll(word, " ", "")) {
			return market, true
		}
	}
	return apiv1.Offering_UNSPECIFIED, false
}

// MarketName is a market as a config writes it.
func MarketName(market apiv1.Offering_Market) string {
	return strings.ReplaceAll(strings.ToLower(policy.MarketOf(&apiv1.Offering{Market: market}).String()), "_", "-")
}

// MarketNames returns the MarketName of each.
func MarketNames(markets []apiv1.Offering_Market) (names []string) {
	for _, market := range markets {
		names = append(names, MarketName(market))
	}
	return names
}

// gpuMemory reads a size. It refuses one that no GPU could have, which is a number of GiB without its unit.
func (f field) gpuMemory() float64 {
	if !f.present() {
		return 0
	}
	bytes, err := quantity.CommandLine.Parse(strings.TrimSpace(f.written()))
	if err != nil || bytes > 0 && bytes < 1<<20 {
		f.failf("must be a size with its unit, such as 24Gi, but is %s", quote(f.written()))
		return 0
	}
	return f.within(bytes, maxAmount)
}

// share reads a number from 0 to 1, or a percentage.
func (f field) share() float64 {
	n := -1.0
	if digits, percent := strings.CutSuffix(f.written(), "%"); f.isNumber() {
		n = f.signed()
	} else if parsed, err := strconv.ParseFloat(strings.TrimSpace(digits), 64); percent && err == nil {
		n = parsed / 100
	}
	if !(n >= 0 && n <= 1) {
		f.failf("must be from 0 to 1, or a percentage such as 70%%, but is %s", quote(f.written()))
		return 0
	}
	return n
}

// checkSpotShares needs both places of a type's settings to have been read.
func (r *reader) checkSpotShares() {
	for _, name := range slices.Sorted(maps.Keys(r.spotShares)) {
		share, nodeType := r.spotShares[name], r.file.Config.GetNodeTypes()[name]
		markets := nodeType.GetAccepts().GetMarkets()
		switch spot := slices.Contains(markets, apiv1.Offering_SPOT); {
		case nodeType.GetMaxSpotShare() == 1:
		case !spot:
			share.warnf("needs a choice between spot and another market: give the type offerings with markets: [spot, on-demand]")
		case len(markets) == 1:
			share.warnf("is below 1, but spot is the type's only market, so it cannot grow: add on-demand to its markets")
		}
	}
}

// warnOfMisplacedFilter looks for a filter's keys beside `offerings`.
func warnOfMisplacedFilter(f field) {
	for _, key := range filterKeys {
		if setting := f.get(key); setting.present() {
			setting.warnf("is ignored here: move it under the type's offerings")
		}
	}
}
