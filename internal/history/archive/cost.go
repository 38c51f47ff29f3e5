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
			bills, err = a.finest(bill.Of(r.GetBill()), window)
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

// finest returns an hour's bill or, if the window cuts the hour and its minutes are still there, theirs.
func (a *Archive) finest(hour *bill.Bill, window period.Period) ([]*bill.Bill, error) {
	inside := hour.Covered.Within(window)
	if len(inside) == 0 || inside.Length() == hour.Covered.Length() {
		return []*bill.Bill{hour}, nil
	}
	var minutes []*bill.Bill
	var covered period.Set
	start := inside[0].Since.Truncate(time.Hour)
	for r, err := range a.records(minuteBills, period.Period{Since: start, Until: start.Add(time.Hour)}, forward) {
		if err != nil {
			return nil, err
		}
		minute := bill.Of(r.GetBill())
		minutes, covered = append(minutes, minute), covered.With(minute.Covered...)
	}
	if covered.Within(window).Length() < inside.Length() {
		return []*bill.Bill{hour}, nil
	}
	return minutes, nil
}

// Covers says whether a time was recorded.
func (a *Archive) Covers(t time.Time) (bool, error) {
	hour, err := a.get(keyAt(hourBills, t.Truncate(time.Hour)))
	return slices.ContainsFunc(period.SetOf(hour.GetBill().GetCovered()), func(p period.Period) bool { return p.Holds(t) }), err
}
