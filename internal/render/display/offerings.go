package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/pkg/resources"
)

// rowsPerType is the most rows that a type gets unless all are asked for.
const rowsPerType = 20

// Offerings lays out what each type expands to. Unless all are asked for, offerings that differ only in their zone
// share a row, and the dearest rows are left out.
func Offerings(listing catalog.Listing, all bool) string {
	page := render.NewPage(0)
	if len(listing.NodeTypes) == 0 {
		page.Text(0, "The config has no node type that may be launched.")
	}
	for _, t := range listing.NodeTypes {
		page.Heading("%s: %s", t.Name, describeExpansion(t))
		var rows [][]string
		for _, alike := range groupEntries(t.Offerings, all) {
			rows = append(rows, offeringRow(alike, all))
		}
		shown := len(rows)
		if !all {
			shown = min(shown, rowsPerType)
		}
		if shown > 0 {
			page.Table([]render.Column{
				{Title: "OFFERING"}, {Title: "INSTANCE TYPE"}, {Title: "MARKET"}, {Title: "ZONE"}, number("AT MOST"), {Title: "ACCELERATOR"},
				{Title: "SIZE"}, number("PER HOUR"), {Title: "PRICED BY"},
			}, rows[:shown])
		}
		if shown < len(rows) {
			page.Text(0, "… and %s; --all lists each offering", render.Plural(len(rows)-shown, "dearer row"))
		}
	}
	return page.String()
}

func describeExpansion(t catalog.Type) string {
	switch {
	case t.AsWritten:
		return "as written"
	case len(t.Offerings) == 0:
		return "no offerings, so it is never launched"
	}
	instanceTypes := map[string]bool{}
	for _, entry := range t.Offerings {
		instanceTypes[entry.InstanceType] = true
	}
	return render.Plural(len(t.Offerings), "offering") + " of " + render.Plural(len(instanceTypes), "instance type")
}

// groupEntries keeps the order of the entries, so that a group's first is its cheapest and its last its dearest.
func groupEntries(entries []catalog.Entry, apart bool) (groups [][]catalog.Entry) {
	places := map[string]int{}
	for _, e := range entries {
		key := fmt.Sprintln(e.InstanceType, e.Market, e.Accelerator, e.GPUMemory, e.Resources, e.PriceSource, e.PriceGuessed)
		if at, known := places[key]; known && !apart && e.MaxWorkers == nil && groups[at][0].MaxWorkers == nil {
			groups[at] = append(groups[at], e)
		} else {
			places[key], groups = len(groups), append(groups, []catalog.Entry{e})
		}
	}
	return groups
}

func offeringRow(alike []catalog.Entry, named bool) []string {
	first, name, supply := alike[0], "", ""
	if named {
		name = first.Name
	}
	if first.MaxWorkers != nil {
		supply = fmt.Sprint(*first.MaxWorkers)
	}
	var zones []string
	for _, e := range alike {
		zones = append(zones, e.Zone)
	}
	slices.Sort(zones)
	zone := first.Zone
	if zones = slices.Compact(zones); len(zones) > 1 {
		zone = render.Plural(len(zones), "zone")
	}
	accelerator := first.Accelerator
	if first.GPUMemory > 0 {
		accelerator = strings.TrimSpace(accelerator + " " + resources.FormatQuantity("memory", first.GPUMemory))
	}
	return []string{
		name, first.InstanceType, first.Market, zone, supply, accelerator, describeHardware(first.Resources),
		render.MoneyRange(first.PricePerHour, alike[len(alike)-1].PricePerHour), status.DescribePriceSource(first.PriceSource, first.PriceGuessed),
	}
}

// describeHardware leaves out the resource that names the accelerator, which has a column.
func describeHardware(amounts map[string]float64) string {
	amounts = maps.Clone(amounts)
	maps.DeleteFunc(amounts, func(name string, _ float64) bool { return strings.HasPrefix(name, "accelerator_type:") })
	return resources.Describe(amounts)
}
