// Package compare sets what a cluster did cost beside what the same work would have cost under tickscale. It is pure.
package compare

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/worksheet"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Input is what the history has of one period, and what to assume.
type Input struct {
	Work *worksheet.Sheet
	Cost *apiv1.GetCostResponse
	// Differences are the events in which the other autoscaler chose differently.
	Differences []*apiv1.Event
	Config      *apiv1.Config
	BootTime    time.Duration
}

// Report is the comparison. Its JSON is what `tickscale compare` prints.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Recorded is what happened. The other two are estimates.
	Recorded             Outcome      `json:"recorded"`
	WithoutConsolidation Outcome      `json:"without_consolidation"`
	WithConsolidation    Outcome      `json:"with_consolidation"`
	Differences          []Difference `json:"differences"`
	Assumptions          []string     `json:"assumptions"`
}

// Outcome is the cost and the waits under one autoscaler.
type Outcome struct {
	Cost float64 `json:"cost"`
	// Wait is nil if no piece started.
	Wait *replay.Wait `json:"wait_seconds"`
	// Unserved counts the pieces that a replay could not run.
	Unserved int64 `json:"unserved"`
	Moves    int64 `json:"moves"`
}

// Difference is one choice in which the two autoscalers differed.
type Difference struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

// Run replays the work with consolidation off and on. progress is as for replay.Run.
func Run(ctx context.Context, in Input, progress func(setup int, done float64)) (*Report, error) {
	window := in.Work.Period()
	scenario, err := scenarioOf(in)
	if err != nil {
		return nil, err
	}
	results, err := replay.Run(ctx, scenario, []replay.Setup{
		{Name: "without consolidation", Config: withMode(in.Config, apiv1.Consolidation_OFF)},
		{Name: "with consolidation", Config: withMode(in.Config, apiv1.Consolidation_MOVE)},
	}, progress)
	if err != nil {
		return nil, err
	}
	outcome := func(r replay.Result) Outcome {
		return Outcome{Cost: math.Round(r.BilledCost*1e8) / 1e8, Wait: r.Wait, Unserved: r.Unserved, Moves: r.Moved}
	}
	report := &Report{
		Since: window.Since, Until: window.Until, Differences: []Difference{}, Assumptions: assumptions(in, results[0]),
		Recorded:             Outcome{Cost: in.Cost.GetTotal(), Wait: waitOf(in.Work.Waits())},
		WithoutConsolidation: outcome(results[0]), WithConsolidation: outcome(results[1]),
	}
	for _, event := range in.Differences {
		report.Differences = append(report.Differences, Difference{event.GetTime().AsTime(), event.GetMessage()})
	}
	return report, nil
}

// scenarioOf goes by way of the CSV, so that `workload` and `simulate` give the same replay.
func scenarioOf(in Input) (replay.Scenario, error) {
	var sheet bytes.Buffer
	if err := in.Work.Write(&sheet); err != nil {
		return replay.Scenario{}, err
	}
	work, err := workload.Parse("the recorded work", sheet.Bytes(), nil)
	if err != nil {
		return replay.Scenario{}, fmt.Errorf("%w; try a shorter period", err)
	}
	window := in.Work.Period()
	start := window.Since.Truncate(time.Second)
	for i := range work.Jobs {
		work.Jobs[i].Arrival += work.Start.Sub(start)
	}
	scenario := replay.Scenario{Start: start, Jobs: work.Jobs, BootTime: in.BootTime, Placement: simworld.AsRay}
	// Both sides count the same hours: those that were recorded.
	for _, covered := range period.SetOf(in.Cost.GetGaps()).Gaps(window) {
		scenario.Billed = append(scenario.Billed, replay.Span{From: covered.Since.Sub(start), Until: covered.Until.Sub(start)})
	}
	return scenario, nil
}

func withMode(config *apiv1.Config, mode apiv1.Consolidation_Mode) *apiv1.Config {
	config = proto.CloneOf(config)
	if config.Consolidation == nil {
		config.Consolidation = &apiv1.Consolidation{}
	}
	config.Consolidation.Mode = mode
	return config
}

// waitOf takes percentiles by nearest rank, as a replay does.
func waitOf(sorted []time.Duration) *replay.Wait {
	if len(sorted) == 0 {
		return nil
	}
	var sum float64
	for _, wait := range sorted {
		sum += wait.Seconds()
	}
	rank := func(percent int) float64 { return sorted[(len(sorted)*percent+99)/100-1].Seconds() }
	return &replay.Wait{Mean: math.Round(sum/float64(len(sorted))*1e4) / 1e4, P50: rank(50), P95: rank(95), Max: rank(100)}
}

func assumptions(in Input, result replay.Result) []string {
	notes := []string{
		"The same work arrives at the same times and runs equally long, although work that starts sooner may bring on its successors sooner.",
		"Work is placed as Ray places it. Consolidation moves only what was reported as movable.",
		"Nodes take " + render.Duration(in.BootTime) + " to boot (--boot-time). The cloud always has stock, and takes no spot node back.",
		"The replays begin with no workers, so work that ran already waits for a boot. They use the newest config and its prices throughout.",
		"In a dry run, the recorded cost of a node runs from its join to its leaving. Its boot is not seen, and so is not counted.",
		"A recorded wait begins when the demand for that shape of work rose. Work that never started is in no column.",
	}
	if estimated := in.Cost.GetEstimatedCost(); estimated > 0 {
		notes = append(notes, "Some prices are estimates: "+render.List(estimatedTypes(in.Cost), 5)+". Give those types a price_per_hour.")
	}
	if gaps := period.SetOf(in.Cost.GetGaps()); len(gaps) > 0 {
		notes = append(notes, "Nothing was recorded for "+render.Duration(gaps.Length())+" of the period, and no column counts the cost of that time.")
	}
	for _, unmet := range result.Unmet[:min(len(result.Unmet), 5)] {
		notes = append(notes, fmt.Sprintf("The replays' cost leaves out %s (%d x %s), which never ran: %s", unmet.Name, unmet.Count, unmet.Needs, unmet.Reason))
	}
	return append(notes, in.Work.Notes()...)
}

func estimatedTypes(cost *apiv1.GetCostResponse) (names []string) {
	for _, row := range cost.GetRows() {
		if row.GetEstimated() {
			names = append(names, row.GetName())
		}
	}
	return names
}
