package archive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Recorded returns the time from the first bill to the end of the last. Its length is 0 if there is none.
func (a *Archive) Recorded() (period.Period, error) {
	var ends period.Set
	for _, way := range []direction{forward, backward} {
		for r, err := range a.records(hourBills, period.All, way) {
			if err != nil {
				return period.Period{}, err
			}
			ends = ends.With(period.SetOf(r.GetBill().GetCovered())...)
			break
		}
	}
	if len(ends) == 0 {
		return period.Period{}, nil
	}
	return ends.Extent(), nil
}

// Cost sums a period in each of several ways. It reads only that period's bills.
func (a *Archive) Cost(ctx context.Context, window period.Period, ways ...bill.By) ([]*apiv1.GetCostResponse, error) {
	// What is written meanwhile lies after this, and must not look like a gap or count in part.
	recorded, err := a.Recorded()
	if err != nil {
		return nil, err
	}
	window = window.Within(recorded)
	tallies := make([]*bill.Tally, len(ways))
	for i, by := range ways {
		tallies[i] = bill.NewTally(by, window)
	}
	for r, err := range a.records(hourBills, period.Period{Since: window.Since.Truncate(time.Hour), Until: window.Until}, forward) {
		var bills []*bill.Bill
		if err == nil {
			bills, err = a.finest(bill.Of(r.GetBill()), window, tiers)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for _, b := range bills {
			for _, tally := range tallies {
				tally.Add(b)
			}
		}
	}
	reports := make([]*apiv1.GetCostResponse, len(ways))
	for i, tally := range tallies {
		reports[i] = tally.Report()
	}
	return reports, nil
}

// finest returns a bill of the first of some tiers or, if the window cuts it and its parts are still there, those.
func (a *Archive) finest(whole *bill.Bill, window period.Period, tiers []tier) ([]*bill.Bill, error) {
	inside := whole.Covered.Within(window)
	if len(tiers) == 1 || len(inside) == 0 || inside.Length() == whole.Covered.Length() {
		return []*bill.Bill{whole}, nil
	}
	var parts []*bill.Bill
	var covered period.Set
	start := whole.Covered[0].Since.Truncate(tiers[0].step)
	for r, err := range a.records(tiers[1].kind, period.Period{Since: start, Until: start.Add(tiers[0].step)}, forward) {
		if err != nil {
			return nil, err
		}
		part := bill.Of(r.GetBill())
		finer, err := a.finest(part, window, tiers[1:])
		if err != nil {
			return nil, err
		}
		parts, covered = append(parts, finer...), covered.With(part.Covered...)
	}
	if covered.Within(window).Length() < inside.Length() {
		return []*bill.Bill{whole}, nil
	}
	return parts, nil
}

// Covers says whether a time was recorded.
func (a *Archive) Covers(t time.Time) (bool, error) {
	hour, err := a.get(keyAt(hourBills, t.Truncate(time.Hour)))
	return slices.ContainsFunc(period.SetOf(hour.GetBill().GetCovered()), func(p period.Period) bool { return p.Holds(t) }), err
}
