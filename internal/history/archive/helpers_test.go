package archive

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/record"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// The small history begins at 23:00, so that it crosses into a second day.
var start = time.Date(2030, time.March, 1, 23, 0, 0, 0, time.UTC)

func at(minutes float64) time.Time { return start.Add(time.Duration(minutes * float64(time.Minute))) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, limits Limits) *Archive {
	t.Helper()
	a, loss, err := Open(dir, limits)
	must(t, err)
	if loss != "" {
		t.Fatal(loss)
	}
	return a
}

// writeSmallHistory records two hours. big costs 6 an hour by the config. guess has no price, and its size makes it 2.
//
//	minutes   big, with 8 CPUs and 2 GPUs                                    guess, with 50 CPUs
//	0-10      boots
//	10-40     train holds 3 CPUs, and tune 1
//	40-60     idle
//	60-90     train holds 2 GPUs and 2 CPUs, and tune 2 CPUs                 a replica holds 10 CPUs, and 15 more are in use
//	90-100    nothing is recorded, since the recorder is down
//	100-120   the view is stale                                              gone
func writeSmallHistory(t testing.TB, a *Archive) {
	const (
		train = `"owner": {"job": "01", "job_name": "train", "metadata": {"team": "vision"}}`
		tune  = `"owner": {"job": "02", "job_name": "idle", "metadata": {"team": "speech"}}`
		big   = `"id": "big-1", "node_type": "big", "instance": {"machine_id": "i-1"}`
	)
	recorder := record.New(record.Options{})
	for _, part := range []struct {
		from, until float64
		fields      string
	}{
		{0, 10, `"nodes": [{` + big + `, "state": "ALLOCATED"}, {"id": "big-2", "node_type": "big", "state": "QUEUED"}, {"id": "head", "head": true, "node_type": "big"}]`},
		{10, 40, `"nodes": [{` + big + `, "used": {"CPU": 4}, "work": [
			{"id": "a", "resources": {"CPU": 3}, ` + train + `}, {"id": "b", "resources": {"CPU": 1}, ` + tune + `}]}]`},
		{40, 60, `"nodes": [{` + big + `}]`},
		{60, 90.01, `"nodes": [{` + big + `, "used": {"CPU": 4, "GPU": 2}, "work": [
			{"id": "c", "resources": {"CPU": 2, "GPU": 2}, ` + train + `}, {"id": "d", "resources": {"CPU": 2}, ` + tune + `}]},
			{"id": "guess-1", "node_type": "guess", "instance": {"machine_id": "i-2"}, "used": {"CPU": 25},
			 "work": [{"id": "e", "resources": {"CPU": 10}, "pool": "shop/model", "owner": {"job": "03"}}]}]`},
		{100, 120.01, `"stale": true, "nodes": [{` + big + `}]`},
	} {
		snapshot := &apiv1.Snapshot{}
		must(t, protojson.Unmarshal([]byte(`{"config": {"node_types": {
			"big": {"resources": {"CPU": 8, "GPU": 2}, "price_per_hour": 6, "price_source": "config"},
			"guess": {"resources": {"CPU": 50}}}}, `+part.fields+`}`), snapshot))
		if part.from == 100 {
			bookmark, err := a.Bookmark()
			must(t, err)
			recorder = record.New(record.Options{Bookmark: bookmark})
		}
		for now := at(part.from); now.Before(at(part.until)); now = now.Add(10 * time.Second) {
			snapshot = shallow.Copy(snapshot)
			snapshot.Time, snapshot.Tick = timestamppb.New(now), uint64(now.Sub(start).Seconds())+1
			recorder.Observe(snapshot)
			if now.Unix()%430 == 0 { // so that batches end in the middle of minutes
				must(t, a.Append(recorder.Take()))
			}
		}
		must(t, a.Append(recorder.Take()))
	}
}

func cost(t testing.TB, a *Archive, window period.Period, by bill.By) *apiv1.GetCostResponse {
	t.Helper()
	reports, err := a.Cost(t.Context(), window, by)
	must(t, err)
	return reports[0]
}

// expectCost names a row by its kind and name, after a tilde if it is an estimate.
func expectCost(t *testing.T, a *Archive, window period.Period, by bill.By, total float64, want map[string]float64) {
	t.Helper()
	report := cost(t, a, window, by)
	got := map[string]float64{"total": report.GetTotal()}
	for _, row := range report.GetRows() {
		if row.GetCost() > 0 {
			got[fmt.Sprintf("%s%s %s", map[bool]string{true: "~"}[row.GetEstimated()], row.GetKind(), row.GetName())] = row.GetCost()
		}
	}
	want["total"] = total
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Errorf("by %s: %s", by, diff)
	}
}

func events(t testing.TB, a *Archive, window period.Period) (messages []string) {
	t.Helper()
	must(t, a.Events(t.Context(), window, &Cursor{}, func(events []*apiv1.Event) error {
		for _, event := range events {
			messages = append(messages, event.GetMessage())
		}
		return nil
	}))
	return messages
}
